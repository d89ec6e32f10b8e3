"""Counts of each style's n-grams of up to three tokens, which guide the beam search.

The critic sees a whole sentence, so one changed word can convince it that all of it has changed.
N-gram counts are local, so they notice the phrases that are still in the old style.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from tf_debleu.tensors.special_ids import SpecialIds

_ORDER = 3
_TABLE_SIZE = 2**23
_PRIME, _MULTIPLIER = 2**31 - 1, 1_000_003
_CHUNK_TOKENS = 200_000
# An n-gram's own counts outweigh those of its shorter form once it has been seen this often.
_PRIOR_COUNT = 5.0
# Log-odds against a style up to this are ignored: they mark a topic as often as a style.
_IGNORED_LOG_ODDS = 0.7
# Witten-Bell smoothing needs the distinct tokens after a context: about its count to this power.
_HEAPS_EXPONENT = 0.7


class NgramPenalty(NamedTuple):
    """In nats, and never above 0."""

    style: tf.Tensor  # the token's log-odds of the wanted style, where they are against it
    context: tf.Tensor  # the log of its probability in this context over its overall frequency


class NgramCounts:
    """Counts, with a row for each hash of an n-gram and a column for each attribute value."""

    def __init__(self, attribute_sizes: Sequence[int], special: SpecialIds) -> None:
        self._attributes, self._special = len(attribute_sizes), special
        shape = (_TABLE_SIZE // sum(attribute_sizes), sum(attribute_sizes))
        self.table = keras.Variable("zeros", shape, "float32", trainable=False, autocast=False)

    def count(self, sentences: tf.RaggedTensor, traits: tf.Tensor) -> None:
        """Fills the table from `sentences`, ids without end tokens. `traits` is `[B, values]`."""
        # Two pads are the first word's context. With a third, that context gets counted too.
        edge = tf.fill([sentences.nrows(), _ORDER], -1)
        text = tf.concat([edge, sentences, tf.fill([sentences.nrows(), 1], self._special.end)], 1)
        ids, rows = text.values, text.value_rowids()
        places = tf.ragged.range(text.row_starts() + _ORDER - 1, text.row_limits()).values
        table = tf.zeros(self.table.shape)
        for start in range(0, len(places), _CHUNK_TOKENS):
            last = places[start : start + _CHUNK_TOKENS]
            buckets = self._buckets([tf.gather(ids, last - back) for back in range(_ORDER)])
            ones = tf.gather(traits, tf.gather(rows, last))
            for of_order in buckets:
                table = tf.tensor_scatter_nd_add(table, of_order[:, None], ones)
        self.table.assign(table)

    def of_sentences(self, ids: tf.Tensor, traits: tf.Tensor) -> NgramPenalty:
        """The summed penalties `[B]` of the sentences `ids` `[B, T]`."""
        earlier = tf.pad(ids, [[0, 0], [2, 0]], constant_values=-1)
        penalty = self.of_tokens(ids, earlier[:, 1:-1], earlier[:, :-2], traits[:, None])
        mask = self._special.token_mask(ids)
        return NgramPenalty(*(tf.reduce_sum(tf.where(mask, x, 0.0), axis=1) for x in penalty))

    def of_tokens(
        self, tokens: tf.Tensor, previous: tf.Tensor, before_that: tf.Tensor, traits: tf.Tensor
    ) -> NgramPenalty:
        """The penalty of `tokens` after the two previous ids, which are -1 before a sentence.

        All three broadcast with `traits` without its last axis.
        """
        everything, *ngrams = self._counts([tokens, previous, before_that])
        contexts = self._counts([previous, before_that])
        usual = shares = (everything + 1) / (self._total(everything) + 2)
        frequency = probability = (self._total(ngrams[0]) + 1) / (self._total(everything) + 1)
        shorter = everything
        for order, (counts, context) in enumerate(zip(ngrams, contexts, strict=True)):
            # Hash collisions inflate counts, but an n-gram cannot be commoner than its parts.
            counts = shorter = tf.minimum(tf.minimum(counts, shorter), context)
            total = tf.maximum(self._total(counts), tf.reduce_max(counts, -1, keepdims=True))
            shares = (counts + _PRIOR_COUNT * shares) / (total + _PRIOR_COUNT)
            if order:
                seen = self._total(context)
                new = 1 + seen**_HEAPS_EXPONENT
                probability = (total + new * probability) / (seen + new)
        log_odds = tf.reduce_sum(traits * (_logit(shares) - _logit(usual)), axis=-1)
        fit = tf.math.log(probability / frequency)[..., 0]
        return NgramPenalty(tf.minimum(log_odds + _IGNORED_LOG_ODDS, 0), tf.minimum(fit, 0))

    def shortening(self, traits: tf.Tensor) -> tf.Tensor:
        """`[B]`: by what share the wanted style's sentences are shorter than the others', or 0."""
        tokens, ends = self._counts([tf.constant(self._special.end)])
        own, others = (
            tf.math.divide_no_nan(*(tf.reduce_sum(share * x, -1) for x in (tokens, ends)))
            for share in (traits, 1 - traits)
        )
        return tf.nn.relu(tf.math.divide_no_nan(others - own, others))

    def _counts(self, backwards: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.gather(self.table.value, buckets) for buckets in self._buckets(backwards)]

    def _total(self, counts: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(counts, axis=-1, keepdims=True) / self._attributes

    def _buckets(self, backwards: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """The table rows of the 0-gram, the 1-gram and so on. `backwards` has the last id first."""
        keys = [tf.ones_like(backwards[0], tf.int64)]
        for ids in backwards:
            key = (keys[-1] * _MULTIPLIER + tf.cast(ids, tf.int64) + 2) % _PRIME
            keys.append(key * key % _PRIME)
        return [key % self.table.shape[0] for key in keys]


def _logit(shares: tf.Tensor) -> tf.Tensor:
    shares = tf.clip_by_value(shares, 1e-6, 1 - 1e-6)
    return tf.math.log(shares / (1 - shares))
