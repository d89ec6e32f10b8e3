"""Length-bucketed batches, in an order that depends only on the seed and the step."""

import dataclasses

import numpy as np
import tensorflow as tf

from tf_debleu.decoding.contracts import Batch
from tf_debleu.tensors.special_ids import SpecialIds


@dataclasses.dataclass(frozen=True)
class Examples:
    source_ids: tf.RaggedTensor
    target_ids: tf.RaggedTensor
    labels: tf.Tensor
    special: SpecialIds
    # For each row, the other rows with the same source. Their targets are extra references.
    other_rows: tf.RaggedTensor | None = None

    def lengths(self) -> np.ndarray:
        """The tokens of each example's longer side."""
        return np.maximum(self.source_ids.row_lengths(), self.target_ids.row_lengths())


class Batches:
    """An endless series of batches of similar length, each of at most `batch_tokens` on each side.

    Every epoch sorts the examples by length, breaking ties at random, cuts them at the same places
    and shuffles the batches. So all epochs have as many steps, and a run can resume at any step.
    Examples that are empty or longer than `max_length` on either side are left out.

    With a `length_multiple`, both sides are padded to one, so that XLA has few shapes to compile.

    Rows are sorted by target length, or with `by_source` by source length. BLEU objectives need the
    latter: a batch of long targets would always get the brevity penalty, and short ones never.
    """

    def __init__(
        self,
        examples: Examples,
        batch_tokens: int,
        max_length: int,
        seed: int,
        length_multiple: int | None = None,
        by_source: bool = False,
    ) -> None:
        self._examples, self._seed, self._multiple = examples, seed, length_multiple
        sides = (examples.source_ids, examples.target_ids)
        source, target = (side.row_lengths().numpy() for side in sides)
        usable = (np.minimum(source, target) > 0) & (np.maximum(source, target) <= max_length)
        self.longest_source = int(source[usable].max(initial=0))
        self._rows = np.flatnonzero(usable).astype(np.int32)
        source, target = source[usable] + 1, target[usable] + 1
        if length_multiple:
            source = target = -(-np.maximum(source, target) // length_multiple) * length_multiple
        if by_source:
            # A batch's targets differ by epoch, so use their mean length for each source length.
            source = sides[0].row_lengths().numpy()[usable] + 1
            keys = source
            target = np.ceil(np.bincount(source, target)[source] / np.bincount(source)[source])
        else:
            # Source lengths ascend within one target length and descend within the next. So a
            # batch that spans two target lengths needs little padding.
            span = int(source.max(initial=0)) + 1
            keys = target * span + np.where(target % 2, source, span - source)
        self._keys = keys.astype(np.int32)
        widths = np.maximum(source, target)[np.argsort(self._keys)]
        others = examples.other_rows
        self._most_others = 0 if others is None else int(others.bounding_shape(1))
        self._cuts = _cut(widths, batch_tokens)
        self.steps_per_epoch = len(self._cuts) - 1

    def dataset(
        self, first_step: int, context: tf.distribute.InputContext, parts: int = 1
    ) -> tf.data.Dataset:
        """This worker's shards of each batch from `first_step` on. A batch has `parts` parts."""
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        first_replica, shards = context.input_pipeline_id * local, parts * replicas
        own = np.arange(shards).reshape(parts, replicas)[:, first_replica : first_replica + local]
        first_epoch, skipped = divmod(first_step, self.steps_per_epoch)

        def split(step: tf.Tensor, rows: tf.Tensor) -> tf.data.Dataset:
            whole = (*self._padded(rows), tf.gather(self._examples.labels, rows))

            def shard(index: tf.Tensor) -> Batch:
                seed = tf.stack([tf.constant(self._seed, tf.int64), step * shards + index])
                return Batch._make([*(x[index::shards] for x in whole), seed])

            return tf.data.Dataset.from_tensor_slices(own.ravel()).map(shard)

        rows = tf.data.Dataset.counter(first_epoch).flat_map(self._epoch).skip(skipped)
        options = tf.data.Options()
        # Autotuning gains nothing here, and can make closing an iterator take a minute.
        options.autotune.enabled = False
        # tf.data's graph optimizations would make a copy of all the ids.
        options.experimental_optimization.apply_default_optimizations = False
        return rows.enumerate(first_step).flat_map(split).prefetch(2 * local).with_options(options)

    def _padded(self, rows: tf.Tensor) -> list[tf.Tensor]:
        examples, special = self._examples, self._examples.special
        sides = (examples.source_ids, examples.target_ids)
        parts = [
            *(special.as_sentences(_gather(s, rows)) for s in sides),
            self._other_references(rows),
        ]
        if not self._multiple:
            return parts
        longest = tf.reduce_max([tf.shape(part)[-1] for part in parts])
        width = -(-longest // self._multiple) * self._multiple
        return [special.widened(part, width) for part in parts]

    def _other_references(self, rows: tf.Tensor) -> tf.Tensor:
        examples, special = self._examples, self._examples.special
        if not self._most_others:
            return tf.zeros([tf.size(rows), 0, 0], tf.int32)
        others = _gather(examples.other_rows, rows)
        ids = others.with_values(special.as_sentences(_gather(examples.target_ids, others.values)))
        count = self._most_others if self._multiple else None
        return ids.to_tensor(special.pad, shape=[None, count, None])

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
