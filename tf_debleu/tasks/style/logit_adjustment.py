"""Training a classifier on styles of very unequal size."""

import numpy as np

# No adjustment is made unless the largest style is more than this many times the smallest.
_MAX_IMBALANCE = 2


def logit_adjustment(labels: np.ndarray, styles: int) -> np.ndarray:
    """`[styles]`: what to add to a classifier's logits while it trains (Menon et al. 2021).

    These log-priors explain the imbalance, so the classifier must learn each style from its words.
    Without them it predicts the common style for nearly any text, and a copy passes as a rewrite.
    """
    counts = np.bincount(labels, minlength=styles)
    if counts.max() <= _MAX_IMBALANCE * counts[counts > 0].min():
        return np.zeros(styles, np.float32)
    return np.log(np.maximum(counts, 1) / counts.max()).astype(np.float32)
