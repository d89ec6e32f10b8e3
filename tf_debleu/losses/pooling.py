"""From sentences to one number for the global batch, however it is split over replicas."""

from typing import NamedTuple

import tensorflow as tf

from tf_debleu.losses.log_domain import log_sum, safe_log
from tf_debleu.losses.targets import Targets


class Pooling(NamedTuple):
    """Sums counts `[B, ...]` into groups `[G, ...]` that are each scored as a corpus.

    The groups are the sentences themselves, or one group that is the global batch. A sentence
    of weight 2 counts as two copies of it.
    """

    weights: tf.Tensor  # [B]
    by_sentence: bool

    @classmethod
    def of(cls, targets: Targets, name: str) -> "Pooling":
        return cls(targets.weights, by_sentence=name == "sentence")

    def sum(self, counts: tf.Tensor) -> tf.Tensor:
        if self.by_sentence:
            return counts
        return global_sum(tf.tensordot(self.weights, counts, 1))[None]

    def log_sum(self, log_counts: tf.Tensor) -> tf.Tensor:
        """As `sum`, for the logs of counts `[B, N]`."""
        if self.by_sentence:
            return log_counts
        local = log_sum(log_counts + safe_log(self.weights)[:, None], 0)
        return log_sum(_from_every_replica(local), 0)[None]

    def mean(self, losses: tf.Tensor) -> tf.Tensor:
        """Averages the groups' losses `[G]`. A batch of padding gives 0."""
        if self.by_sentence:
            return global_ratio(tf.reduce_sum(self.weights * losses), tf.reduce_sum(self.weights))
        return tf.where(global_sum(tf.reduce_sum(self.weights)) > 0, losses[0], 0.0)


def global_sum(value: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(_from_every_replica(value), 0)


def global_ratio(total: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    sums = global_sum(tf.stack([total, count]))
    return tf.math.divide_no_nan(sums[0], sums[1])


def replica_share(loss: tf.Tensor) -> tf.Tensor:
    """Divides the global loss among replicas. Its gradient is this replica's part already."""
    replicas = _replica_count()
    if replicas == 1:
        return loss
    constant = tf.stop_gradient(loss)
    return constant / replicas + (loss - constant)


def _from_every_replica(value: tf.Tensor) -> tf.Tensor:
    """Stacks the replicas' values. Only this replica's has a gradient, so backward is local."""
    if _replica_count() == 1:
        return value[None]
    context = tf.distribute.get_replica_context()
    mine = tf.one_hot(context.replica_id_in_sync_group, context.num_replicas_in_sync)
    rows = tf.reshape(mine, [-1] + [1] * value.shape.rank) * value
    constant = tf.stop_gradient(rows)
    return tf.stop_gradient(context.all_reduce("SUM", constant)) + (rows - constant)


def _replica_count() -> int:
    # Under a strategy, `fit` first calls the loss outside any replica, to build it.
    context = tf.distribute.get_replica_context()
    return 1 if context is None else context.num_replicas_in_sync
