"""A soft longest common subsequence."""

from typing import Any

import keras
from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.log_domain import as_float
from tf_debleu.losses.pooling import Pooling
from tf_debleu.losses.targets import Targets, count_so_far


def lcs(comparison: ngrams.Comparison, epsilon: float = 1e-9, pooling: str = "sentence") -> Tensor:
    """`LCSLoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    targets = comparison.targets
    probs = ops.exp(ngrams.started_log_probs(comparison))
    common = _soft_lcs(probs, targets)  # [A, R]
    sizes = ngrams.reference_lengths(targets) + ngrams.hypothesis_lengths(comparison)[:, None]
    best = ngrams.best_reference(targets, -ops.divide_no_nan(common, sizes))
    pooled = pool.sum(ngrams.of_reference(ops.stack([common, sizes], 1), best))  # [G, 2]
    f1 = 2 * pooled[:, 0] / ops.maximum(pooled[:, 1], 1e-9)
    return pool.mean(-ops.log(f1 + max(epsilon, 1e-20)))


@keras.saving.register_keras_serializable("tf_debleu")
class LCSLoss(SequenceLoss):
    """The negative log of a soft ROUGE-L F1. With `p` the chance that step t is word j:

        L[t, j] = p * (L[t-1, j-1] + 1) + (1 - p) * max(L[t-1, j], L[t, j-1])
        loss    = -log(2 L / (hypothesis length + reference length) + epsilon)

    Of several references the best counts. Arguments are the keywords of `DEBLEULoss` without
    `max_order` and `weights`; pooling is by sentence unless set.

    The idea is that of CaLcs (Yavuz et al., 2018). The formula is ours, not theirs.
    """

    def __init__(self, *, pooling: str = "sentence", **options: Any) -> None:
        super().__init__(1, None, pooling=pooling, **options)

    def score(self, comparison: ngrams.Comparison) -> Tensor:
        return lcs(comparison, self.epsilon, self.pooling)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["max_order"], config["weights"]
        return config


def _soft_lcs(probs: Tensor, targets: Targets) -> Tensor:
    """Returns the last cell of each answer's table, `[A, R]`, for `probs` `[B, T, R, J]`.

    Each antidiagonal needs only the two before it, so `T + J` iterations fill the table.
    """
    # Read the last unpadded cell. Later cells are equal, but their ties could misroute gradients.
    last_step = targets.summed_by_row(_last_true(targets.steps_by_answer(targets.step_mask)))
    last_word = targets.summed_by_row(_last_true(targets.tokens_by_answer(targets.word_mask)))
    is_last = targets.within_answers(last_step[:, :, None, None] * last_word[:, None] > 0)
    if targets.answers is not None:
        # Cells between answers are marked with -1 and held at 0, so each table starts afresh.
        words = ops.broadcast_to(targets.word_mask[:, None], ops.shape(probs))
        probs = ops.where(targets.within_answers(words), probs, -1.0)

    def one_step_earlier(cells: Tensor) -> Tensor:
        return backend.pad(cells, [[0, 0], [0, 0], [1, 0]])[..., :-1]

    def fill(last: tuple[Tensor, Tensor], match: Tensor) -> tuple[Tensor, Tensor]:
        left, corner = last  # [B, R, T]
        above = one_step_earlier(left)
        skip = backend.maximum(above, left)
        return ops.where(match < 0, 0, skip + match * (corner + 1 - skip)), above

    diagonals = _antidiagonals(probs)
    empty = ops.zeros_like(diagonals[0])
    table, _ = backend.scan(fill, (empty, empty), diagonals)
    last_cells = ops.sum(table * _antidiagonals(as_float(is_last)), 0)  # [B, R, T]
    return ops.sum(targets.steps_by_answer(last_cells), 2)


def _antidiagonals(cells: Tensor) -> Tensor:
    """From `[B, T, R, J]` to `[T + J + 1, B, R, T]`."""
    size, steps, references, positions = ops.shape(cells)
    # Padding each row by T + 1 and reading rows one shorter moves cell (t, j) to (t, t + j).
    width = positions + steps + 1
    rows = backend.pad(ops.transpose(cells, [0, 2, 1, 3]), [[0, 0], [0, 0], [0, 0], [0, steps + 2]])
    flat = ops.reshape(rows, [size, references, steps * (width + 1)])[..., : steps * width]
    return ops.transpose(ops.reshape(flat, [size, references, steps, width]), [3, 0, 1, 2])


def _last_true(mask: Tensor) -> Tensor:
    """1.0 at each row's last true place, and 0.0 elsewhere."""
    counts = count_so_far(mask)
    return as_float(mask & (counts == counts[..., -1:]))
