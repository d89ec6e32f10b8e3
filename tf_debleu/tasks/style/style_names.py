"""The names of styles, looked up inside an export."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

import tensorflow as tf

from tf_debleu.corpora.attributes import JOINER
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.patterns import SPACE, find_all, stripped, valid_text
from tf_debleu.text.rows import joined


class StyleNames(tf.Module):
    """With several attributes, labels past the styles' are for names that give only some of them.

    `fitting_styles` `[labels, styles]` then says which styles each name allows.
    """

    def __init__(self, config: RunConfig) -> None:
        super().__init__()
        labels = config.style_labels
        # A name such as "n/a" is escaped for use in file names. The export takes both forms.
        names = {unquote(name): label for name, label in labels.items()} | dict(labels)
        names = {_fold(name): label for name, label in names.items()}
        self._labels = _table(names, -1)
        # Names were normalised as they were read, for which TensorFlow has no op. So this spells
        # out each character that can be part of one, such as "é" or the Thai "ำ".
        alphabet = set("".join(names))
        others = filter(unicodedata.decomposition, map(chr, range(0x10000)))
        folded = {c: _fold(c) for c in [*others, *"".join(labels)] if {*_fold(c)} <= alphabet}
        self._folded = _table(folded, "")
        self.unknown_style = f"Unknown style. Use one of: {', '.join(labels)}."
        self.fitting_styles = None
        if len(config.attributes) > 1:
            values = [set(name.split(JOINER)) for name in sorted(labels, key=labels.__getitem__)]
            styles = values[: len(config.styles)]
            self.fitting_styles = tf.constant([[v <= style for style in styles] for v in values])

    def whole_styles(self, labels: tf.Tensor, own_styles: Callable[[], tf.Tensor]) -> tf.Tensor:
        """An attribute that a name leaves out stays as `own_styles` `[B, styles]` have it."""
        if self.fitting_styles is None:
            return labels
        scores = tf.where(tf.gather(self.fitting_styles, labels), own_styles(), tf.float32.min)
        return tf.argmax(scores, axis=1, output_type=tf.int32)

    def labels(self, names: tf.Tensor) -> tf.Tensor:
        """-1 for a name that is unknown."""
        names = tf.strings.regex_replace(stripped(valid_text(names)), f"{SPACE}+", "_")
        typed = find_all(tf.strings.lower(names, "utf-8"), "(?s).")
        folded = self._folded.lookup(typed.values)
        letters = typed.with_values(tf.where(folded == "", typed.values, folded))
        return self._labels.lookup(joined(letters))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKD", name).lower()


def _table(entries: Mapping[str, Any], default: Any) -> tf.lookup.StaticHashTable:
    initializer = tf.lookup.KeyValueTensorInitializer([*entries], [*entries.values()])
    return tf.lookup.StaticHashTable(initializer, default)
