"""The Keras side of every sequence loss: arguments, input checks, replicas and saving."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tf_debleu.errors import InputError
from tf_debleu.losses import checks, gather, ngrams
from tf_debleu.losses.answers import split_answers, with_reference_length
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.checks import dtype_of
from tf_debleu.losses.log_domain import LOG_ZERO, as_float
from tf_debleu.losses.narrowing import score_answers
from tf_debleu.losses.pooling import global_ratio, relative_weights, replica_share
from tf_debleu.losses.targets import Targets, lengths, read_rows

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
        temperature: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        max_order = checks.checked_max_order(max_order)
        weights = self.default_weights(max_order) if weights is None else list(map(float, weights))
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
        if not 0.01 <= temperature <= 100:
            raise InputError(f"temperature is {temperature}. Give a number from 0.01 to 100.")
        self.max_order = max_order
        self.weights = tuple(weights)
        self.from_logits = from_logits
        self.pad_id = None if pad_id is None else int(pad_id)
        self.epsilon = float(epsilon)
        self.pooling = pooling
        self.eos_id = None if eos_id is None else int(eos_id)
        self.cross_entropy_weight = float(cross_entropy_weight)
        self.temperature = float(temperature)

    @staticmethod
    def default_weights(max_order: int) -> list[float]:
        return [1 / max_order] * max_order

    def score(self, comparison: ngrams.Comparison) -> Tensor:
        """Calls the loss's pure function, which gives its value on the global batch."""
        raise NotImplementedError

    @backend.entry_point
    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        # Keras's own `__call__` would cast the ids to floats, and weight a loss already pooled.
        with keras.name_scope("sequence_loss"):
            return self.call(y_true, y_pred, sample_weight)

    def call(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        checks.require_own_backend(y_pred)
        y_pred = checks.as_dense_tensor(y_pred, "y_pred")
        if len(y_pred.shape) != 3 or not keras.backend.is_float_dtype(y_pred.dtype):
            raise InputError(
                f"y_pred is {dtype_of(y_pred)} of shape {tuple(y_pred.shape)}, not float [B, T, V]."
                " If the arguments are swapped, pass token ids first and predictions second."
            )
        rows = read_rows(y_true, y_pred, sample_weight, own_length=self.eos_id is not None)
        targets = split_answers(rows, self.pad_id, self.eos_id)
        if self.eos_id is None:
            targets = with_reference_length(targets)
        if sample_weight is not None:
            targets = targets._replace(weights=relative_weights(targets.weights))
        temperatures = [self.temperature]
        if self.cross_entropy_weight and self.temperature != 1:
            temperatures.append(1.0)
        scores, are_logits = gather.scores_to_read(y_pred, self.from_logits, temperatures)

        def on_answers(scores: Tensor, targets: Targets) -> Tensor:
            ids = ngrams.ids_to_score(targets, self.eos_id)
            tables, valid = gather.log_probs_at(
                scores, ids, targets.step_mask, are_logits, temperatures
            )
            loss = self.score(ngrams.compare(targets, tables[0], self.eos_id))
            if self.cross_entropy_weight:
                loss = loss + self.cross_entropy_weight * _cross_entropy(targets, tables[-1])
            return as_float(ops.where(targets.valid & valid, loss, math.nan))

        return replica_share(score_answers(on_answers, scores, targets))

    def get_config(self) -> dict[str, Any]:
        arguments = list(inspect.signature(SequenceLoss).parameters)
        return {name: getattr(self, name) for name in arguments} | {"weights": list(self.weights)}


class BigramLoss(SequenceLoss):
    """A loss whose defaults are orders up to 2 and sentence pooling, as its authors had them."""

    def __init__(
        self,
        max_order: int = 2,
        weights: Sequence[float] | None = None,
        *,
        pooling: str = "sentence",
        **options: Any,
    ) -> None:
        super().__init__(max_order, weights, pooling=pooling, **options)


def _cross_entropy(targets: Targets, table: Tensor) -> Tensor:
    """The mean over the first reference's tokens, whose columns come first in `[B, T, K]`."""
    assert targets.answers is not None
    places = targets.answers.label_places
    mask = (places >= 0) & targets.step_mask
    is_label = places[..., None] == ops.arange(ops.shape(table)[2], dtype="int32")
    log_probs = ops.sum(ops.where(is_label, table, 0), 2)
    log_probs = ops.where(log_probs <= LOG_ZERO, _LOG_PROB_OF_ZERO, log_probs)
    costs = -ops.sum(targets.steps_by_answer(ops.where(mask, log_probs, 0)), 1)
    counts = lengths(targets.steps_by_answer(mask))
    return global_ratio(ops.sum(targets.weights * costs), ops.sum(targets.weights * counts))
