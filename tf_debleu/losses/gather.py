"""Reads each step's score for a few ids. A loss needs nothing else of `[B, T, V]`."""

from keras import ops

from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.checks import dtype_of, require
from tf_debleu.losses.log_domain import LOG_ZERO, safe_log

_ROUNDING = 0.05  # How far bfloat16 may take a sum of probabilities from 1.
_FIX_FOR_LOGITS = "Pass from_logits=True, or end the model with a softmax."


def scores_to_read(
    y_pred: Tensor, from_logits: bool, temperatures: list[float]
) -> tuple[Tensor, bool]:
    """Returns the tensor to give `log_probs_at`, and whether it holds logits."""
    if from_logits:
        return y_pred, True
    # Keras's softmax keeps its logits where it can. They are quicker to sharpen, and still have
    # the small probabilities that half precision rounds to 0.
    logits = getattr(y_pred, "_keras_logits", None)
    if logits is not None and (temperatures != [1] or dtype_of(y_pred) in ("float16", "bfloat16")):
        return logits, True
    backend.warn_if_unchecked(
        y_pred,
        "y_pred is taken for probabilities, but it does not come from a softmax. If it holds "
        f"logits the loss will be NaN, since XLA cannot raise. {_FIX_FOR_LOGITS}",
    )
    return y_pred, False


def log_probs_at(
    y_pred: Tensor, ids: Tensor, step_mask: Tensor, from_logits: bool, temperatures: list[float]
) -> tuple[list[Tensor], Tensor]:
    """Returns float32 `[B, T, K]` of `ids` `[B, K]` at each temperature, and whether checks held.

    Steps outside `step_mask` give `LOG_ZERO` and get no gradient, whatever they hold.
    """
    known = (ids >= 0) & (ids < ops.shape(y_pred)[2])
    valid = require(
        known,
        f"y_true or eos_id has an id outside the vocabulary of y_pred (last axis: "
        f"{y_pred.shape[2]}). Widen the model's output, or set pad_id if that id is padding.",
    )
    ids = ops.where(known, ids, 0)
    real = step_mask[..., None]
    if from_logits:
        tables = backend.log_softmax_at(y_pred, ids, step_mask, temperatures)
        return [ops.where(real, table, LOG_ZERO) for table in tables], valid

    def sharpened(temperature: float) -> Tensor:
        log_probs = safe_log(ops.where(real, ops.cast(y_pred, "float32"), 0))
        (table,) = backend.log_softmax_at(log_probs, ids, step_mask, [temperature])
        return ops.where(probs == 0, LOG_ZERO, table)

    probs = ops.where(real, backend.probs_at(y_pred, ids), 0)
    tables = [safe_log(probs) if t == 1 else sharpened(t) for t in temperatures]
    return tables, valid & _require_probabilities(y_pred, probs, step_mask)


def _require_probabilities(probs: Tensor, chosen: Tensor, step_mask: Tensor) -> Tensor:
    """Checks only the first step and the `chosen` values, to save a pass over all of `probs`."""
    first_sums = ops.sum(ops.cast(ops.stop_gradient(probs)[:, :1], "float32"), -1)  # [B, 1]
    # NaN passes these checks: it means that the model diverged, not that it gave logits.
    bad_sum = (ops.abs(first_sums - 1) > _ROUNDING) & step_mask[:, :1]
    bad_value = ops.abs(chosen - 0.5) > 0.5 + _ROUNDING
    return require(
        ~(ops.any(bad_sum) | ops.any(bad_value)),
        "y_pred does not hold probabilities that sum to 1; it looks like logits. "
        + _FIX_FOR_LOGITS,
    )
