"""A soft longest common subsequence."""

from typing import Any

import keras
from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.log_domain import as_float, largest
from tf_debleu.losses.pooling import Pooling
from tf_debleu.losses.targets import lengths


def lcs(comparison: ngrams.Comparison, epsilon: float = 1e-9, pooling: str = "sentence") -> Tensor:
    """`LCSLoss`, as a function of the log-probabilities of the references' words."""
    pool = Pooling.of(comparison.targets, pooling)
    targets = comparison.targets
    probs = ops.exp(ngrams.started_log_probs(comparison))
    common = _soft_lcs(probs, targets.step_mask, targets.word_mask)  # [B, R]
    sizes = lengths(targets.word_mask) + ngrams.hypothesis_lengths(comparison)[:, None]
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


def _soft_lcs(probs: Tensor, step_mask: Tensor, word_mask: Tensor) -> Tensor:
    """Returns the table's last cell, `[B, R]`, for `probs` `[B, T, R, J]`.

    Each antidiagonal needs only the two before it, so `T + J` iterations fill the table.
    """
    size, steps, references, positions = ops.shape(probs)
    # Padding each row by T + 1 and reading rows one shorter moves cell (t, j) to (t, t + j).
    width = positions + steps + 1
    rows = ops.pad(ops.transpose(probs, [0, 2, 1, 3]), [[0, 0], [0, 0], [0, 0], [0, steps + 2]])
    flat = ops.reshape(rows, [size, references, steps * (width + 1)])[..., : steps * width]
    diagonals = ops.transpose(ops.reshape(flat, [size, references, steps, width]), [3, 0, 1, 2])

    def one_step_earlier(cells: Tensor) -> Tensor:
        return ops.pad(cells, [[0, 0], [0, 0], [1, 0]])[..., :-1]

    def fill(last: tuple[Tensor, Tensor], match: Tensor) -> tuple[Tensor, Tensor]:
        left, corner = last  # [B, R, T]
        above = one_step_earlier(left)
        skip = backend.maximum(above, left)
        return skip + match * (corner + 1 - skip), above

    empty = ops.zeros_like(diagonals[0])
    table, _ = backend.scan(fill, (empty, empty), diagonals)  # [width, B, R, T]

    # Read the last unpadded cell. Later cells are equal, but their ties could misroute gradients.
    last_step, last_word = _last_true(step_mask)[:, None], _last_true(word_mask)
    on_diagonal = _positions(width)[:, None, None] == last_step + last_word  # [width, B, R]
    at_cell = on_diagonal[..., None] & (_positions(steps) == last_step[..., None])
    return ops.sum(table * as_float(at_cell), (0, 3))


def _last_true(mask: Tensor) -> Tensor:
    return largest(ops.where(mask, _positions(ops.shape(mask)[-1]), 0), -1, 0)


def _positions(count: Tensor) -> Tensor:
    return ops.arange(count, dtype="int32")
