"""Reads files of references, and groups the references that share a source."""

import itertools
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tf_debleu.corpora.files import File, Reader, clean
from tf_debleu.corpora.names import NUMBER, safe_name
from tf_debleu.errors import InputError


class Segments(NamedTuple):
    """The distinct sources of some rows, each with the references of all its rows."""

    sources: list[str]
    references: list[list[str]]
    of_rows: list[int]  # the segment of each row
    # A reference that several people wrote weighs more in TER, SARI and GLEU.
    with_repeats: list[list[str]]

    def by_row(self, values: Sequence[str]) -> list[str]:
        """Expands one value per segment into one value per row."""
        return [values[segment] for segment in self.of_rows]


def read_references(
    path: File, sources: Sequence[str], reader: Reader, styles: Collection[str] = ()
) -> list[str]:
    """One reference for each line of the file.

    Published files may have more between tabs: Li et al. (2018) put the source first, and others
    add ids and labels. The column of references is then picked out.
    """
    lines = list(reader.lines(path))
    if 2 * sum("\t" in line.strip() for line in lines) <= sum(bool(line.strip()) for line in lines):
        return [clean(line) for line in lines]
    rows = (map(clean, line.split("\t")) for line in lines)
    columns = [list(column) for column in itertools.zip_longest(*rows, fillvalue="")]

    def is_text(column: list[str]) -> bool:
        values = set(filter(None, column))
        is_label = len(values) <= 2 and sum(map(bool, column)) > 10 and " " not in "".join(values)
        return not is_label and any(
            not NUMBER.fullmatch(value) and safe_name(value) not in styles for value in values
        )

    texts = [place for place, column in enumerate(columns) if is_text(column)]
    if len(texts) > 2 or (not texts and len(columns) > 2):
        raise InputError(
            f"{path} has {len(columns)} columns between tabs, and no clear reference among them. "
            "Give each line one reference, alone or after its source and a tab."
        )
    # Of two columns of text, take the one that matches fewer sources, or on a tie the second.
    matches = [sum(map(operator.eq, column, sources)) for column in columns]
    chosen = min(reversed(texts or range(len(columns))), key=matches.__getitem__)
    if not any(matches):
        reader.notify(f"{path} has tabs. Its column {chosen + 1} is read as the reference.")
    return columns[chosen]


def group_by_source(sources: Sequence[str], references: Iterable[Sequence[str]]) -> Segments:
    """`references` has those of each row. Blank ones are left out."""
    numbers: dict[str | int, int] = {}
    # Rows with a blank source are unrelated, so each is a segment by itself.
    of_rows = [numbers.setdefault(text or row, len(numbers)) for row, text in enumerate(sources)]
    pools: list[list[str]] = [[] for _ in numbers]
    for segment, texts in zip(of_rows, references, strict=True):
        pools[segment].extend(filter(None, texts))
    pools = [pool or [""] for pool in pools]
    distinct = dict(zip(of_rows, sources, strict=True)).values()
    return Segments(list(distinct), [list(dict.fromkeys(pool)) for pool in pools], of_rows, pools)
