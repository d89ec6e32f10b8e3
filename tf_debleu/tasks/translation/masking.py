"""Giving the spans of training pairs their stand-ins, at little cost for pairs that have none."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.protection import Protector
from tf_debleu.text.spans import may_hold_spans

_SCANNED_LINES = 20_000
_MASKED_PAIRS = 2000


def rows_with_spans(lines: Sequence[str]) -> np.ndarray:
    """The rows that may hold a span."""
    remaining, flags = iter(lines), [np.zeros(0, bool)]
    while chunk := list(itertools.islice(remaining, _SCANNED_LINES)):
        flags.append(may_hold_spans(tf.constant(chunk)).numpy())
    return np.flatnonzero(np.concatenate(flags))


def masked_pairs(
    sources: Sequence[str], targets: Sequence[str], config: RunConfig
) -> list[Sequence[str]]:
    """The pairs as the model trains on them."""
    if config.reads_raw_spans:
        return [sources, targets]
    rows = rows_with_spans(sources)
    if config.settings.pretrained_model:
        # It copies stand-ins already. Its weights can be exported to libraries that have none, so
        # two pairs in three are left to teach it raw spans.
        rows = rows[::3]
    protector, masked = Protector(config), (SpooledLines(), SpooledLines())
    for start in range(0, len(rows), _MASKED_PAIRS):
        chosen = rows[start : start + _MASKED_PAIRS].tolist()
        raw = [tf.constant([side[row] for row in chosen]) for side in (sources, targets)]
        source, target = protector.masked_pairs(*raw)
        # A pair of nothing but hidden spans would be empty, and be counted as left out.
        is_empty = (source == "") | (target == "")
        for lines, before, after in zip(masked, raw, (source, target), strict=True):
            lines.extend(map(bytes.decode, tf.where(is_empty, before, after).numpy()))
    return [_Patched(*pair, rows) for pair in zip((sources, targets), masked, strict=True)]


class _Patched(Sequence[str]):
    """`lines`, with `patches` in place of its `rows`. A large corpus is not copied."""

    def __init__(self, lines: Sequence[str], patches: Sequence[str], rows: np.ndarray) -> None:
        self._lines, self._patches, self._rows = lines, patches, rows

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, row: Any) -> Any:
        place = int(self._rows.searchsorted(row))
        is_patched = place < len(self._rows) and self._rows[place] == row
        return self._patches[place] if is_patched else self._lines[row]

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self._stretches())

    def _stretches(self) -> Iterator[Iterator[str] | list[str]]:
        lines, gaps = iter(self._lines), np.diff(self._rows, prepend=-1) - 1
        for gap, patch in zip(gaps, self._patches, strict=True):
            yield itertools.islice(lines, gap)
            next(lines)
            yield [patch]
        yield lines
