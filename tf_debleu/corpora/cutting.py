"""Chooses the rows that a missing dev or test split takes from train."""

import random
from collections.abc import Container, Sequence

import numpy as np
import xxhash

from tf_debleu.corpora.spool import encoded

_MAX_HELD_OUT = 1000
_HELD_OUT_ONE_IN = 20
_CANDIDATES = 100_000

NO_HASHES = np.zeros(0, np.uint64)

# How many distinct texts there were to choose from, and the rows of each split.
Choice = tuple[int, dict[str, Sequence[int]]]


def line_hashes(lines: Sequence[str]) -> np.ndarray:
    """64 bits for each line. Splits follow from them and runs store them: never change this."""
    blocks = (
        np.fromiter(map(xxhash.xxh3_64_intdigest, block.split(b"\n")[:-1]), np.uint64)
        for block in encoded(lines)
    )
    return np.concatenate([NO_HASHES, *blocks])


def among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` without sorting `hashes`, of which there may be millions."""
    if not len(others):
        return np.zeros(len(hashes), bool)
    others = np.sort(others)
    return others.take(others.searchsorted(hashes), mode="clip") == hashes


def by_hash(
    hashes: np.ndarray, missing: Sequence[str], taken: np.ndarray, seen: np.ndarray
) -> Choice:
    """Test takes the lowest hashes and dev the highest, so an edit moves only rows at a border.

    No row is chosen whose hash is `taken`. One that an earlier run has `seen` goes to dev only
    for want of others, and never to test. Adding the rows that stay in train to `seen` changes
    nothing, so a run can repeat its split from its own record.
    """
    distinct, rows = np.unique(hashes, return_index=True)
    is_free = ~among(distinct, taken)
    unseen, rows = rows[is_free & ~among(distinct, seen)], rows[is_free]
    size = _size(len(rows))
    tested = min(size, -(-len(unseen) // len(missing))) if "test" in missing else 0
    test, rest = unseen[:tested], unseen[tested:]
    dev = (rest if len(rest) else rows[~np.isin(rows, test)])[-size:]
    return len(rows), {"dev": dev.tolist(), "test": test.tolist()}


def by_position(texts: Sequence[str], missing: Sequence[str], taken: Container[str]) -> Choice:
    """Shuffles the positions with a fixed seed. No row is chosen whose text is `taken`."""
    drawn = random.Random(0).sample(range(len(texts)), min(len(texts), _CANDIDATES))
    read = {row: texts[row] for row in sorted(drawn)}  # A file on disk is quick only in order.
    rows = list({read[row]: row for row in drawn if read[row] not in taken}.values())
    size = _size(len(rows))
    return len(rows), {split: rows[n * size : (n + 1) * size] for n, split in enumerate(missing)}


def _size(count: int) -> int:
    return min(_MAX_HELD_OUT, max(1, count // _HELD_OUT_ONE_IN))
