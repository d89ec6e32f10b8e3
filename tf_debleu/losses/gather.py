"""Reads each step's score for a few ids. A loss needs nothing else of `[B, T, V]`."""

from keras import ops

from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.checks import dtype_of, require
from tf_debleu.losses.log_domain import LOG_ZERO, safe_log

_ROUNDING = 0.05  # How far bfloat16 may take a sum of probabilities from 1.
_FIX_FOR_LOGITS = "Pass from_logits=True, or end the model with a softmax."


def log_probs_at(
    y_pred: Tensor, ids: Tensor, step_mask: Tensor, from_logits: bool
) -> tuple[Tensor, Tensor]:
    """Returns float32 `[B, T, K]` for `ids` `[B, K]`, and whether every check held.

    Steps outside `step_mask` give `LOG_ZERO` and get no gradient, whatever they hold.
    """
    known = (ids >= 0) & (ids < ops.shape(y_pred)[2])
    valid = require(
        known,
        f"y_true or eos_id has an id outside the vocabulary of y_pred (last axis: "
        f"{y_pred.shape[2]}). Widen the model's output, or set pad_id if that id is padding.",
    )
    ids = ops.where(known, ids, 0)
    logits = y_pred if from_logits else _logits_of_half_precision_softmax(y_pred)
    if logits is not None:
        log_probs = backend.log_softmax_at(logits, ids, step_mask)
        return ops.where(step_mask[..., None], log_probs, LOG_ZERO), valid
    probs = ops.where(step_mask[..., None], backend.probs_at(y_pred, ids), 0.0)
    return safe_log(probs), valid & _require_probabilities(y_pred, probs, step_mask)


def _logits_of_half_precision_softmax(probs: Tensor) -> Tensor | None:
    """A half-precision softmax rounds small probabilities to 0, so use its logits if known."""
    if dtype_of(probs) in ("float16", "bfloat16"):
        return getattr(probs, "_keras_logits", None)
    return None


def _require_probabilities(probs: Tensor, chosen: Tensor, step_mask: Tensor) -> Tensor:
    """Checks only the first step and the `chosen` values, to save a pass over all of `probs`."""
    backend.warn_if_unchecked(
        probs,
        "y_pred is taken for probabilities, but it does not come from a softmax. If it holds "
        f"logits the loss will be NaN, since XLA cannot raise. {_FIX_FOR_LOGITS}",
    )
    first_sums = ops.sum(ops.cast(ops.stop_gradient(probs)[:, :1], "float32"), -1)  # [B, 1]
    # NaN passes these checks: it means that the model diverged, not that it gave logits.
    bad_sum = (ops.abs(first_sums - 1) > _ROUNDING) & step_mask[:, :1]
    bad_value = ops.abs(chosen - 0.5) > 0.5 + _ROUNDING
    return require(
        ~(ops.any(bad_sum) | ops.any(bad_value)),
        "y_pred does not hold probabilities that sum to 1; it looks like logits. "
        + _FIX_FOR_LOGITS,
    )
