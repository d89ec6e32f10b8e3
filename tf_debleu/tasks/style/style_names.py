"""The names of styles, looked up inside an export."""

import unicodedata
from collections.abc import Callable
from urllib.parse import unquote

import tensorflow as tf

from tf_debleu.corpora.attributes import JOINER
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.patterns import SPACE, find_all, stripped, valid_text
from tf_debleu.text.rows import joined
from tf_debleu.text.tokenizer import lookup_table


class StyleNames(tf.Module):
    """Maps names to labels.

    With several attributes, a name may give only some of them. Such names have the labels after the
    last style's, and `fitting_styles` `[labels, styles]` says which styles each name allows.
    """

    def __init__(self, config: RunConfig) -> None:
        super().__init__()
        labels = config.style_labels
        # A name such as "n/a" is escaped for use in file names. The export takes both forms.
        names = {unquote(name): label for name, label in labels.items()} | dict(labels)
        names = {_fold(name): label for name, label in names.items()}
        self._labels = lookup_table(names, -1)
        # TensorFlow has no op for Unicode normalisation. So a table holds the normal form of each
        # character that could occur in a name, such as "é" or the Thai "ำ".
        alphabet = set("".join(names))
        others = filter(unicodedata.decomposition, map(chr, range(0x10000)))
        folded = {c: _fold(c) for c in [*others, *"".join(labels)] if {*_fold(c)} <= alphabet}
        self._folded = lookup_table(folded, "")
        self.unknown_style = f"Unknown style. Use one of: {', '.join(labels)}."
        self.fitting_styles = None
        if len(config.attributes) > 1:
            values = [set(name.split(JOINER)) for name in sorted(labels, key=labels.__getitem__)]
            styles = values[: len(config.styles)]
            self.fitting_styles = tf.constant([[v <= style for style in styles] for v in values])

    def whole_styles(self, labels: tf.Tensor, source_styles: Callable[[], tf.Tensor]) -> tf.Tensor:
        """Fills in attributes that a name leaves out, from the source's scores `[B, styles]`."""
        if self.fitting_styles is None:
            return labels
        scores = tf.where(tf.gather(self.fitting_styles, labels), source_styles(), tf.float32.min)
        return tf.argmax(scores, axis=1, output_type=tf.int32)

    def labels(self, names: tf.Tensor) -> tf.Tensor:
        """The label of each name, or -1 if it is unknown."""
        names = tf.strings.regex_replace(stripped(valid_text(names)), f"{SPACE}+", "_")
        typed = find_all(tf.strings.lower(names, "utf-8"), "(?s).")
        folded = self._folded.lookup(typed.values)
        letters = typed.with_values(tf.where(folded == "", typed.values, folded))
        return self._labels.lookup(joined(letters))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKD", name).lower()
