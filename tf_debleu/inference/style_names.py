"""The names of styles, looked up inside an export."""

from collections.abc import Callable
from urllib.parse import unquote

import tensorflow as tf

from tf_debleu.corpora.attributes import JOINER
from tf_debleu.settings.run_config import RunConfig


class StyleNames(tf.Module):
    """With several attributes, labels past the styles' are for names that give only some of them.

    `fitting_styles` `[labels, styles]` then says which styles each name allows.
    """

    def __init__(self, config: RunConfig) -> None:
        super().__init__()
        labels = config.style_labels
        # A name such as "n/a" is escaped for use in file names. The export takes both forms.
        names = {unquote(name): label for name, label in labels.items()} | dict(labels)
        entries = tf.lookup.KeyValueTensorInitializer([*names], [*names.values()])
        self._labels = tf.lookup.StaticHashTable(entries, -1)
        self._unknown_style = f"Unknown style. Use one of: {', '.join(labels)}."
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
        names = tf.strings.lower(tf.strings.strip(names), "utf-8")
        labels = self._labels.lookup(tf.strings.regex_replace(names, r"\s+", "_"))
        known = tf.Assert(tf.reduce_all(labels >= 0), [self._unknown_style])
        with tf.control_dependencies([known]):
            return tf.identity(labels)
