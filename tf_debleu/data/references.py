"""Finding the training rows that share a source, whose targets are each other's references."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import tensorflow as tf

# For one source. The cost of a BLEU objective grows with the square of the references.
MOST_REFERENCES = 8
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def other_rows(
    sources: Sequence[str], targets: Sequence[str], usable: np.ndarray
) -> tf.RaggedTensor | None:
    """For each row, the first `usable` rows that have its source and other targets.

    Texts are compared by their 64-bit hashes, since a corpus need not fit in memory.
    """
    source_keys = _hashes(sources)
    in_order = np.sort(source_keys)
    repeated = np.unique(in_order[1:][in_order[1:] == in_order[:-1]])
    rows = np.flatnonzero(np.isin(source_keys, repeated) & usable)
    if not len(rows):
        return None
    pairs = np.stack([source_keys[rows], _hashes(targets)[rows]], axis=1)
    # The first row of each distinct pair, sorted by source and then by row.
    firsts = np.unique(pairs, axis=0, return_index=True)[1]
    firsts = firsts[np.lexsort((firsts, pairs[firsts, 0]))]
    begins, ends = (np.searchsorted(pairs[firsts, 0], pairs[:, 0], s) for s in _SIDES)
    places = begins[:, None] + np.arange(MOST_REFERENCES)
    candidates = firsts[np.minimum(places, len(firsts) - 1)]
    kept = (places < ends[:, None]) & (pairs[candidates, 1] != pairs[:, 1:])
    kept &= kept.cumsum(axis=1) < MOST_REFERENCES
    if not kept.any():
        return None
    counts = np.zeros(len(source_keys), np.int64)
    counts[rows] = kept.sum(axis=1)
    return tf.RaggedTensor.from_row_lengths(rows[candidates[kept]].astype(np.int32), counts)


def _hashes(lines: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, lines), np.int64, len(lines))
