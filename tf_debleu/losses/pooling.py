"""From sentences to one number for the global batch, however it is split over replicas."""

from typing import NamedTuple

from keras import ops

from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.log_domain import largest, log_sum, safe_log
from tf_debleu.losses.targets import Targets


class Pooling(NamedTuple):
    """Sums counts `[A, N]` into groups `[G, N]` that are each scored as a corpus.

    The groups are the sentences themselves, or one group that is the global batch. A sentence
    of weight 2 counts as two copies of it.
    """

    weights: Tensor  # [A]
    by_sentence: bool

    @classmethod
    def of(cls, targets: Targets, name: str) -> "Pooling":
        return cls(targets.weights, by_sentence=name == "sentence")

    def sum(self, counts: Tensor) -> Tensor:
        if self.by_sentence:
            return counts
        return global_sum(ops.sum(self.weights[:, None] * counts, 0))[None]

    def log_sum(self, log_counts: Tensor) -> Tensor:
        """As `sum`, for the logs of counts."""
        if self.by_sentence:
            return log_counts
        local = log_sum(log_counts + safe_log(self.weights)[:, None], 0)
        return log_sum(backend.from_every_replica(local), 0)[None]

    def mean(self, losses: Tensor) -> Tensor:
        """Averages the groups' losses `[G]`. A batch of padding gives 0."""
        if self.by_sentence:
            return global_ratio(ops.sum(self.weights * losses), ops.sum(self.weights))
        return ops.where(global_sum(ops.sum(self.weights)) > 0, losses[0], 0)


def relative_weights(weights: Tensor) -> Tensor:
    """Scales the global batch's largest weight to 1, so that counts neither under- nor overflow."""
    most = largest(backend.from_every_replica(largest(weights, 0, 0)), 0, 0)
    return ops.divide_no_nan(weights, most)


def global_sum(value: Tensor) -> Tensor:
    return ops.sum(backend.from_every_replica(value), 0)


def global_ratio(total: Tensor, count: Tensor) -> Tensor:
    sums = global_sum(ops.stack([total, count]))
    return ops.divide_no_nan(sums[0], sums[1])


def replica_share(loss: Tensor) -> Tensor:
    """Divides the global loss's value among the replicas. The gradient is already a share."""
    replicas = backend.replica_count()
    if replicas == 1:
        return loss
    constant = ops.stop_gradient(loss)
    return constant / replicas + (loss - constant)
