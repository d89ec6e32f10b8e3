"""Length-bucketed batches, in an order that depends only on the seed and the step."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import tensorflow as tf

from tf_debleu.contracts import EOS_ID, PAD_ID, Batch

_CHUNK_LINES = 10_000
_REMEMBERED_IDS = 4_000_000


class Tokenizer(Protocol):
    def split(self, text: tf.Tensor) -> tf.RaggedTensor: ...

    def ids(self, tokens: tf.RaggedTensor, /) -> tf.RaggedTensor: ...


def encode_lines(tokenizer: Tokenizer, lines: Sequence[str]) -> tf.RaggedTensor:
    """The ids of each line, without EOS.

    Tokenizers are slow and no token crosses a space, so each stretch of text between spaces is
    tokenised once and remembered.
    """
    encode = tf.function(
        lambda text: tokenizer.ids(tokenizer.split(text)),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    rows: dict[str, int] = collections.defaultdict(lambda: len(rows))  # stretch -> row of `known`
    known = nothing = encode(tf.constant([], tf.string))
    # A tensor is a copy of these bytes, so they are narrow until a larger id turns up.
    ids = bytearray()
    dtype: type[np.integer] = np.uint16
    splits = [np.zeros(1, np.int64)]
    remaining = iter(lines)
    while chunk := list(itertools.islice(remaining, _CHUNK_LINES)):
        # Text without spaces never repeats, and would fill the memory.
        if len(known.values) > _REMEMBERED_IDS:
            rows.clear()
            known = nothing
        stretches = itertools.chain.from_iterable(line.split(" ") for line in chunk)
        found = np.fromiter(map(rows.__getitem__, stretches), np.int32)
        new = list(itertools.islice(reversed(rows), len(rows) - int(known.nrows())))
        known = tf.concat([known, encode(tf.constant(new[::-1], tf.string))], axis=0)
        encoded = tf.gather(known, found)
        line_ends = np.cumsum([line.count(" ") + 1 for line in chunk])
        splits.append(splits[-1][-1] + encoded.row_splits.numpy()[line_ends])
        values = encoded.values.numpy()
        if values.max(initial=0) > np.iinfo(dtype).max:
            ids, dtype = bytearray(np.frombuffer(ids, dtype).astype(np.int32)), np.int32
        ids += values.astype(dtype).data
    rows.clear()
    narrow = tf.constant(np.frombuffer(ids, dtype))
    del ids
    return tf.RaggedTensor.from_row_splits(
        tf.cast(narrow, tf.int32), np.concatenate(splits), validate=False
    )


def pad_with_eos(ids: tf.RaggedTensor) -> tf.Tensor:
    padded = tf.pad(ids.to_tensor(PAD_ID), [[0, 0], [0, 1]])
    return padded + tf.one_hot(ids.row_lengths(), tf.shape(padded)[1], EOS_ID, 0)


@dataclasses.dataclass(frozen=True)
class Examples:
    source_ids: tf.RaggedTensor
    target_ids: tf.RaggedTensor
    labels: tf.Tensor


class Batches:
    """An endless series of batches of similar length, each of at most `batch_tokens` a side.

    Every epoch sorts the examples by length, breaking ties at random, cuts them at the same places
    and shuffles the batches. So epochs have equal steps, and any step can be reached directly.
    Examples that are empty or longer than `max_length` on either side are left out.

    With a `length_multiple`, both sides are padded to one, so that XLA has few shapes to compile.
    """

    def __init__(
        self,
        examples: Examples,
        batch_tokens: int,
        max_length: int,
        seed: int,
        length_multiple: int | None = None,
    ) -> None:
        self._examples, self._seed, self._multiple = examples, seed, length_multiple
        sides = (examples.source_ids, examples.target_ids)
        source, target = (side.row_lengths().numpy() for side in sides)
        usable = (np.minimum(source, target) > 0) & (np.maximum(source, target) <= max_length)
        self.dropped = int((~usable).sum())
        self.longest_source = int(source[usable].max(initial=0))
        self._rows = np.flatnonzero(usable).astype(np.int32)
        source, target = source[usable] + 1, target[usable] + 1
        if length_multiple:
            source = target = -(-np.maximum(source, target) // length_multiple) * length_multiple
        # Sources run up and down in turn, so that a batch across two target lengths pads little.
        span = int(source.max(initial=0)) + 1
        self._keys = (target * span + np.where(target % 2, source, span - source)).astype(np.int32)
        widths = np.maximum(source, target)[np.argsort(self._keys)]
        self._cuts = _cut(widths, batch_tokens)
        self.steps_per_epoch = len(self._cuts) - 1

    def dataset(
        self, first_step: int, context: tf.distribute.InputContext, parts: int = 1
    ) -> tf.data.Dataset:
        """Batches from `first_step` on: this worker's shares of each of their `parts`."""
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        first_replica, shares = context.input_pipeline_id * local, parts * replicas
        own = np.arange(shares).reshape(parts, replicas)[:, first_replica : first_replica + local]
        first_epoch, skipped = divmod(first_step, self.steps_per_epoch)

        def split(step: tf.Tensor, rows: tf.Tensor) -> tf.data.Dataset:
            whole = (*self._padded(rows), tf.gather(self._examples.labels, rows))

            def share(index: tf.Tensor) -> Batch:
                seed = tf.stack([tf.constant(self._seed, tf.int64), step * shares + index])
                source_ids, target_ids, labels = (x[index::shares] for x in whole)
                return Batch(source_ids, target_ids, labels, seed)

            return tf.data.Dataset.from_tensor_slices(own.ravel()).map(share)

        rows = tf.data.Dataset.counter(first_epoch).flat_map(self._epoch).skip(skipped)
        options = tf.data.Options()
        # Nothing here needs tuning, and closing an iterator can wait a minute for the tuner.
        options.autotune.enabled = False
        # Rewriting the pipeline would copy all the ids.
        options.experimental_optimization.apply_default_optimizations = False
        return rows.enumerate(first_step).flat_map(split).prefetch(2 * local).with_options(options)

    def _padded(self, rows: tf.Tensor) -> list[tf.Tensor]:
        examples = self._examples
        sides = [pad_with_eos(_gather(s, rows)) for s in (examples.source_ids, examples.target_ids)]
        if not self._multiple:
            return sides
        longest = tf.maximum(*(tf.shape(side)[1] for side in sides))
        width = -(-longest // self._multiple) * self._multiple
        return [tf.pad(side, [[0, 0], [0, width - tf.shape(side)[1]]]) for side in sides]

    def _epoch(self, epoch: tf.Tensor) -> tf.data.Dataset:
        def permutation(size: int, purpose: int) -> tf.Tensor:
            seed = tf.stack([tf.constant(-1 - self._seed, tf.int64), 2 * epoch + purpose])
            return tf.argsort(tf.random.stateless_uniform([size], seed))

        shuffled = permutation(len(self._rows), 0)
        order = tf.gather(shuffled, tf.argsort(tf.gather(self._keys, shuffled), stable=True))
        rows, cuts = tf.gather(self._rows, order), tf.constant(self._cuts)
        batches = tf.data.Dataset.from_tensor_slices(permutation(self.steps_per_epoch, 1))
        return batches.map(lambda batch: rows[cuts[batch] : cuts[batch + 1]])


def _gather(ids: tf.RaggedTensor, rows: tf.Tensor) -> tf.RaggedTensor:
    starts, limits = tf.gather(ids.row_splits, rows), tf.gather(ids.row_splits, rows + 1)
    return tf.gather(ids.values, tf.ragged.range(starts, limits))


def _cut(widths: np.ndarray, batch_tokens: int) -> list[int]:
    """Where batches begin and end, so that rows times the widest row stays within the budget."""
    cuts = [0]
    while cuts[-1] < len(widths):
        widest = np.maximum.accumulate(widths[cuts[-1] : cuts[-1] + batch_tokens])
        fitting = int((widest * np.arange(1, len(widest) + 1) <= batch_tokens).sum())
        cuts.append(cuts[-1] + max(1, fitting))
    return cuts
