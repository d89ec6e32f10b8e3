"""Styles as combinations of attributes."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.words import Spelling
from tf_debleu.text.casing import Casing


def attribute_sizes_of(config: RunConfig) -> list[int]:
    return [len(values) for values in config.attributes.values()] or [len(config.styles)]


def spelling_of(config: RunConfig) -> Spelling:
    return Spelling(config.script_aware_words, Casing(config.turkic_case), config.keeps_endings)


class HasStyles:
    """A mixin for style models. A style is one value of each attribute, such as positive + past.

    Labels number the styles in `itertools.product` order. A style's code and logit are sums over
    its values, so a model can write a combination that it has never seen.
    """

    def set_styles(self, attribute_sizes: Sequence[int]) -> None:
        """`attribute_sizes` has the number of values of each attribute."""
        self.values_of_styles = np.array(
            [*itertools.product(*map(range, attribute_sizes))], "int32"
        )
        self.styles = len(self.values_of_styles)
        columns = zip(attribute_sizes, self.values_of_styles.T, strict=True)
        self._traits = np.hstack([np.eye(size, dtype="float32")[c] for size, c in columns])

    def traits(self, labels: tf.Tensor, strengths: tf.Tensor | None = None) -> tf.Tensor:
        """The multi-hot encoding `[B, values]` of styles: 1 for each attribute value that one has.

        `strengths` `[B]` scale each row's distance from the mean of all styles.
        """
        traits, neutral = tf.gather(self._traits, labels), self._traits.mean(axis=0)
        return traits if strengths is None else neutral + strengths[:, None] * (traits - neutral)

    def by_style(self, logits: tf.Tensor) -> tf.Tensor:
        """Sums a classifier's logits `[..., values]` into logits `[..., styles]`."""
        return logits @ self._traits.T

    def other_styles(self, labels: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """A random different style for each row."""
        shifts = tf.random.stateless_uniform(tf.shape(labels), seed, 1, self.styles, tf.int32)
        return (labels + shifts) % self.styles
