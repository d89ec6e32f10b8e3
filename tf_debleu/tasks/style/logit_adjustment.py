"""Training a classifier on styles of very unequal size."""

import numpy as np

_EVEN_ENOUGH = 2


def logit_adjustment(labels: np.ndarray, styles: int) -> np.ndarray:
    """`[styles]`: what to add to a classifier's logits while it trains (Menon et al. 2021).

    The common style then wins unaided, and the rare one has to be learned from its words. Left to
    itself, a judge calls nearly everything the common style, and a copy passes for a rewrite.
    """
    counts = np.bincount(labels, minlength=styles)
    if counts.max() <= _EVEN_ENOUGH * counts[counts > 0].min():
        return np.zeros(styles, np.float32)
    return np.log(np.maximum(counts, 1) / counts.max()).astype(np.float32)
