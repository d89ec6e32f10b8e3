"""The loss terms of the fluent preset."""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.data.batching import Examples
from tf_debleu.decoding import feeds
from tf_debleu.decoding.contracts import Batch, Encoded, ScheduleValues
from tf_debleu.decoding.unroll import token_log_probs
from tf_debleu.objectives.one_pass import forced_debleu
from tf_debleu.objectives.shares import share_of_mean
from tf_debleu.tasks.fluent.model import FluentModel, Verdict
from tf_debleu.tasks.style.logit_adjustment import logit_adjustment

_MAX_SENTENCES_PER_STYLE = 100_000
_JUDGE_ROWS = 256
# Corpus sentences drawn for the critic are up to this many tokens shorter than the batch's.
_LENGTH_SPREAD = 3
_DRAW, _SPLICE, _JUDGE = range(3)


class Writer(enum.IntEnum):
    """Who wrote a sentence. A pair's `labels` are its target's style and each side's writer."""

    PERSON = 0
    EDITOR = 1  # Our word edits or splices, applied to a person's sentence.
    MODEL = 2


class Pool:
    """Corpus sentences for the critic and judge. The training pairs are a biased sample."""

    def __init__(self, examples: Examples, max_length: int, seed: int) -> None:
        lengths, labels = examples.source_ids.row_lengths().numpy(), examples.labels.numpy()
        usable = np.random.default_rng(seed).permutation(np.flatnonzero(lengths <= max_length))
        by_style = [usable[labels[usable] == style] for style in {*labels}]
        rows = np.concatenate([part[:_MAX_SENTENCES_PER_STYLE] for part in by_style])
        rows = rows[np.argsort(lengths[rows], kind="stable")]
        self._ids = examples.special.as_sentences(tf.gather(examples.source_ids, rows))
        self.labels = labels[rows]
        self._labels = tf.constant(self.labels)
        self._widths = tf.constant(lengths[rows] + 1, tf.int32)

    def draw(self, count: Any, seed: tf.Tensor, width: Any = None) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids and labels of random sentences, about `width` tokens long if that is given."""
        first, end = 0, tf.size(self._labels)
        if width is not None:
            bounds = tf.searchsorted(self._widths, [width - _LENGTH_SPREAD, width], "right")
            end = tf.maximum(bounds[1], 1)
            first = tf.minimum(bounds[0], end - 1)
        rows = tf.random.stateless_uniform([count], seed, first, end, tf.int32)
        return tf.gather(self._ids, rows)[:, : self._widths[end - 1]], tf.gather(self._labels, rows)


class _CriticBatch(NamedTuple):
    """Sentences for the critic, with the labels that it should predict."""

    ids: tf.Tensor  # [N, T]
    token_labels: tf.Tensor  # [N, T]; -1 where the style is not known
    writers: tf.Tensor  # [N]


class FluentTerms:
    """The terms of one batch, which share one pass of the encoder. Call it with a term's name."""

    def __init__(
        self, model: FluentModel, pool: Pool, schedule_values: ScheduleValues, batch: Batch
    ) -> None:
        self._model, self._pool, self._batch = model, pool, batch
        self._special = model.source.special
        self._labels, self._source_writers, self._target_writers = tf.unstack(batch.labels, 3, 1)

    def __call__(self, name: str) -> tf.Tensor:
        return getattr(self, name)()

    def rewrite(self) -> tf.Tensor:
        """Cross-entropy. An edited source counts less if the edits left its style as it was."""
        ids, rows = self._batch.target_ids, tf.size(self._labels)
        log_probs = token_log_probs(self._model.decoder, self._sources(), ids, training=True)
        unchanged = tf.exp(tf.gather(self._verdict.styles()[:rows], self._labels, batch_dims=1))
        edited = tf.equal(self._source_writers, Writer.EDITOR)
        weights = tf.stop_gradient(tf.where(edited, 1 - unchanged, 1.0))
        return share_of_mean(-weights[:, None] * log_probs, self._special.token_mask(ids))

    def debleu_forced(self) -> tf.Tensor:
        """A source's best few rewrites are its references. The settings are translation's."""
        return forced_debleu(
            self._model.decoder,
            self._sources(),
            self._batch,
            temperature=0.5,
            order_weights=SoftDecodeConfig.order_weights,
            cross_entropy_weight=0.3,
        )

    def style(self) -> tf.Tensor:
        labels, verdict = self._critic_batch.token_labels, self._verdict
        log_probs = tf.gather(verdict.token_styles, tf.maximum(labels, 0), batch_dims=2)
        return share_of_mean(-log_probs, verdict.mask & (labels >= 0))

    def naturalness(self) -> tf.Tensor:
        """People's sentences against edited and spliced ones, each kind with half the weight."""
        writers, odds = self._critic_batch.writers, self._verdict.naturalness
        real = share_of_mean(tf.nn.softplus(-odds), tf.equal(writers, Writer.PERSON))
        return (real + share_of_mean(tf.nn.softplus(odds), tf.equal(writers, Writer.EDITOR))) / 2

    def judge(self) -> tf.Tensor:
        ids, labels = self._pool.draw(_JUDGE_ROWS, self._seed(_JUDGE))
        logits = self._model.by_style(self._model.judge(ids))
        logits += logit_adjustment(self._pool.labels, self._model.styles)
        return share_of_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    def _sources(self) -> Encoded:
        """What the decoder reads. The sources come first among the critic's sentences."""
        sources = Encoded(*(part[: tf.size(self._labels)] for part in self._encoded))
        return self._model.in_style(sources, self._labels)

    def _seed(self, purpose: int) -> tf.Tensor:
        return feeds.derive_seed(self._batch.seed, purpose)

    @functools.cached_property
    def _drawn(self) -> tuple[tf.Tensor, tf.Tensor]:
        rows, width = tf.unstack(tf.shape(self._batch.target_ids), 2)
        return self._pool.draw(rows // 2 + 1, self._seed(_DRAW), width)

    @functools.cached_property
    def _critic_batch(self) -> _CriticBatch:
        """The sources, a third of the targets, and the pool's sentences."""
        batch, third = self._batch, slice(None, None, 3)
        by_person = tf.equal(self._target_writers, Writer.PERSON)
        target_labels = tf.where(by_person, self._labels, -1)[third, None]
        parts = [
            _CriticBatch(batch.source_ids, -1, self._source_writers),
            _CriticBatch(batch.target_ids[third], target_labels, self._target_writers[third]),
            self._half_spliced(*self._drawn),
        ]
        width = tf.reduce_max([tf.shape(part.ids)[1] for part in parts])
        ids = [self._special.widened(part.ids, width) for part in parts]
        labels = [
            self._special.widened(tf.broadcast_to(part.token_labels, tf.shape(part.ids)), width)
            for part in parts
        ]
        writers = [part.writers for part in parts]
        return _CriticBatch(*(tf.concat(x, 0) for x in (ids, labels, writers)))

    def _half_spliced(self, ids: tf.Tensor, labels: tf.Tensor) -> _CriticBatch:
        """Gives every other sentence its neighbour's ending. Tokens keep their own style label."""
        others, other_labels = tf.roll(ids, 1, 0), tf.roll(labels, 1, 0)
        room = tf.minimum(*map(self._special.token_count, (ids, others))) - 3
        shares = tf.random.stateless_uniform(tf.shape(labels), self._seed(_SPLICE))
        cuts = 1 + tf.cast(shares * tf.cast(room, tf.float32), tf.int32)
        spliced = (room > 0) & tf.equal(tf.range(tf.size(labels)) % 2, 1)
        own = (tf.range(tf.shape(ids)[1]) < cuts[:, None]) | ~spliced[:, None]
        return _CriticBatch(
            tf.where(own, ids, others),
            tf.where(own, labels[:, None], other_labels[:, None]),
            tf.where(spliced, int(Writer.EDITOR), int(Writer.PERSON)),
        )

    @functools.cached_property
    def _encoded(self) -> Encoded:
        return self._model.encode(self._critic_batch.ids, training=True)

    @functools.cached_property
    def _verdict(self) -> Verdict:
        return self._model.criticise(self._encoded)
