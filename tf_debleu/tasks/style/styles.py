"""Styles as combinations of attributes."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_debleu.runs.config import RunConfig
from tf_debleu.text.casing import Casing
from tf_debleu.text.words import Spelling


def attribute_sizes_of(config: RunConfig) -> list[int]:
    return [len(values) for values in config.attributes.values()] or [len(config.styles)]


def spelling_of(config: RunConfig) -> Spelling:
    return Spelling(config.word_rules, Casing(config.turkic_case), config.keeps_endings)


class HasStyles:
    """A style is one value of each attribute. Labels count as `itertools.product` does.

    Codes and logits are sums over a style's values, so even an unseen style can be written.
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
        """`[B, values]`: 1 for each value that a style has.

        `strengths` `[B]` scale each row's distance from the mean of all styles.
        """
        traits, neutral = tf.gather(self._traits, labels), self._traits.mean(axis=0)
        return traits if strengths is None else neutral + strengths[:, None] * (traits - neutral)

    def by_style(self, logits: tf.Tensor) -> tf.Tensor:
        """A classifier's logits for each value, to `[..., styles]`."""
        return logits @ self._traits.T

    def other_styles(self, labels: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        shifts = tf.random.stateless_uniform(tf.shape(labels), seed, 1, self.styles, tf.int32)
        return (labels + shifts) % self.styles
