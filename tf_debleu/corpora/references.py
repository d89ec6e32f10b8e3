"""Several references for one source."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple


class Segments(NamedTuple):
    """The distinct sources of some rows, each with the references of all its rows."""

    sources: list[str]
    references: list[list[str]]
    of_rows: list[int]  # the segment of each row

    def by_row(self, values: Sequence[str]) -> list[str]:
        """One value for each segment to one for each row."""
        return [values[segment] for segment in self.of_rows]


def group_by_source(sources: Sequence[str], references: Iterable[Sequence[str]]) -> Segments:
    """`references` has those of each row. Blank and repeated ones are left out."""
    # Blank sources have nothing in common, so each is a segment by itself.
    of_rows = number_distinct(source or row for row, source in enumerate(sources))
    pools: list[dict[str, None]] = [{} for _ in set(of_rows)]
    for segment, texts in zip(of_rows, references, strict=True):
        pools[segment].update(dict.fromkeys(filter(None, texts)))
    distinct = dict(zip(of_rows, sources, strict=True)).values()
    return Segments(list(distinct), [list(pool) or [""] for pool in pools], of_rows)


def number_distinct(values: Iterable[Hashable]) -> list[int]:
    """Equal values get one number, in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]
