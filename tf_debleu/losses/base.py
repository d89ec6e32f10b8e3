"""The Keras side of every sequence loss: arguments, input checks, replicas and saving."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.losses import gather, ngrams
from tf_debleu.losses.checks import require, require_probabilities
from tf_debleu.losses.log_domain import LOG_ZERO, safe_log
from tf_debleu.losses.pooling import global_ratio, replica_share
from tf_debleu.losses.targets import Targets, lengths, read_targets

# As in Keras's cross-entropy, a probability of zero costs a bounded amount.
_LOG_PROB_OF_ZERO = math.log(1e-30)


class SequenceLoss(keras.losses.Loss):
    """A loss on whole sentences. `DEBLEULoss` explains the arguments."""

    def __init__(
        self,
        max_order: int = 4,
        weights: Sequence[float] | None = None,
        from_logits: bool = False,
        pad_id: int | None = 0,
        epsilon: float = 1e-9,
        pooling: str = "corpus",
        eos_id: int | None = None,
        *,
        cross_entropy_weight: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        if max_order < 1 or max_order % 1:
            raise InputError(f"max_order is {max_order!r}. Give a whole number of 1 or more.")
        max_order = int(max_order)
        weights = [1 / max_order] * max_order if weights is None else [float(w) for w in weights]
        if len(weights) != max_order:
            raise InputError(
                f"weights has {len(weights)} entries but max_order is {max_order}. "
                "Give one weight for each order."
            )
        if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
            raise InputError(f"weights is {weights}. Give weights of 0 or more, not all 0.")
        if not 0 <= epsilon < 1:
            raise InputError(f"epsilon is {epsilon}. Give a number from 0 to below 1.")
        if pooling not in ("corpus", "sentence"):
            raise InputError(f"pooling is {pooling!r}. Give 'corpus' or 'sentence'.")
        if not 0 <= cross_entropy_weight < math.inf:
            raise InputError(f"cross_entropy_weight is {cross_entropy_weight}. Give 0 or more.")
        self.max_order = max_order
        self.weights = tuple(weights)
        self.from_logits = from_logits
        self.pad_id = None if pad_id is None else int(pad_id)
        self.epsilon = float(epsilon)
        self.pooling = pooling
        self.eos_id = None if eos_id is None else int(eos_id)
        self.cross_entropy_weight = float(cross_entropy_weight)

    def score(self, comparison: ngrams.Comparison) -> tf.Tensor:
        """Calls the loss's pure function, which gives its value on the global batch."""
        raise NotImplementedError

    @tf.autograph.experimental.do_not_convert  # No Python branch here depends on a tensor.
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        # Keras's own `__call__` would cast the ids to floats, and weight a loss already pooled.
        with tf.name_scope("sequence_loss"):
            return self.call(y_true, y_pred, sample_weight)

    def call(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        y_pred = tf.convert_to_tensor(y_pred)
        if y_pred.shape.rank != 3 or not y_pred.dtype.is_floating:
            raise InputError(
                f"y_pred is {y_pred.dtype.name} of shape {y_pred.shape}, not float [B, T, V]. "
                "If the arguments are swapped, pass token ids first and predictions second."
            )
        targets = read_targets(
            y_true,
            y_pred,
            sample_weight,
            pad_id=self.pad_id,
            eos_id=self.eos_id,
            own_length=self.eos_id is not None,
        )
        checks = [targets.valid]
        look_up = functools.partial(self._log_probs_at, y_pred, targets.step_mask, checks)
        comparison = ngrams.compare_with(targets, look_up, self.eos_id)
        loss = self.score(comparison)
        if self.cross_entropy_weight:
            loss += self.cross_entropy_weight * _cross_entropy(targets, comparison.token_log_probs)
        return tf.where(tf.reduce_all(checks), replica_share(loss), math.nan)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "max_order": self.max_order,
            "weights": list(self.weights),
            "from_logits": self.from_logits,
            "pad_id": self.pad_id,
            "epsilon": self.epsilon,
            "pooling": self.pooling,
            "eos_id": self.eos_id,
            "cross_entropy_weight": self.cross_entropy_weight,
        }

    def _log_probs_at(
        self, y_pred: tf.Tensor, step_mask: tf.Tensor, checks: list[tf.Tensor], ids: tf.Tensor
    ) -> tf.Tensor:
        """`[B, T, N]` for `ids` `[B, N]`. It adds to `checks` whether its own held."""
        known = (ids >= 0) & (ids < tf.shape(y_pred)[2])
        message = (
            f"y_true or eos_id has an id outside the vocabulary of y_pred (last axis: "
            f"{y_pred.shape[2]}). Widen the model's output, or set pad_id if that id is padding."
        )
        checks.append(require(known, message))
        ids = tf.where(known, ids, 0)
        if self.from_logits:
            return gather.log_softmax_at(y_pred, ids)
        if y_pred.dtype.size < 4 and hasattr(y_pred, "_keras_logits"):
            # A half-precision softmax has lost its small probabilities, but Keras kept its input.
            return gather.log_softmax_at(y_pred._keras_logits, ids)
        probs = gather.probs_at(y_pred, ids)
        checks.append(require_probabilities(y_pred, probs, step_mask))
        return safe_log(probs)


def _cross_entropy(targets: Targets, log_probs: tf.Tensor) -> tf.Tensor:
    """The mean over the first reference's tokens, read off the diagonal of `log_probs`."""
    size, steps, references, positions = tf.unstack(tf.shape(log_probs))
    aligned = tf.minimum(steps, positions)
    mask = targets.token_mask[:, 0, :aligned] & targets.step_mask[:, :aligned]
    table = tf.reshape(log_probs, [size, steps, references * positions])
    on_diagonal = tf.range(steps)[:, None] == tf.range(references * positions)
    diagonal = tf.reduce_sum(tf.where(on_diagonal, table, 0.0), 2)[:, :aligned]
    diagonal = tf.where(diagonal <= LOG_ZERO, _LOG_PROB_OF_ZERO, diagonal)
    costs = -tf.reduce_sum(tf.where(mask, diagonal, 0.0), 1)
    return global_ratio(
        tf.reduce_sum(targets.weights * costs), tf.reduce_sum(targets.weights * lengths(mask))
    )
