"""The header and rows of a CSV or TSV file."""

import csv
import itertools
import re
from collections.abc import Collection, Iterator

from tf_debleu.corpora.files import File, Reader
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.records import HEAD_ROWS, Key, Row
from tf_debleu.errors import InputError

_DELIMITERS = "\t,;|"
_TITLE_ROWS = 3
_NAME = re.compile(r"[^\W\d]\w*([ ./-]\w+){0,2}( ?\(\w+\))?")


class Delimited:
    """A table whose header is the row with most of the `expected` names. It may have none."""

    def __init__(self, path: File, reader: Reader, expected: Collection[str]) -> None:
        self._path = path
        head = list(itertools.islice(reader.quiet().lines(path), HEAD_ROWS))
        readings = {
            delimiter: [_cells(line, delimiter) for line in head] for delimiter in _DELIMITERS
        }
        candidates = [
            (rank, delimiter, number)
            for delimiter, rows in readings.items()
            for number in range(len(rows))
            if (
                rank := _rank_as_header(rows, number, expected, _plainness(head[number], delimiter))
            )
        ]
        if not candidates:
            raise InputError(
                f"{path} is not a table: its lines do not have two columns. "
                "Give a CSV, TSV or JSON Lines file, or the folder that holds your text files."
            )
        (known, *_), self.delimiter, number = max(candidates, key=lambda candidate: candidate[0])
        header, *below = readings[self.delimiter][number:]
        self.has_header = bool(known) or _looks_like_header(header, below)
        self._first_line = number + 2 if self.has_header else 1
        self._header = "".join(header).lower().strip() if self.has_header else ""
        self.keys: list[Key] = [
            (safe_name(cell) if self.has_header else str(place), str(place))
            for place, cell in enumerate(header, 1)
        ]
        if self.has_header and (not known or any(map(str.strip, head[:number]))):
            reader.notify(f"Taking line {number + 1} of {path} as its header.")

    def rows(self, reader: Reader, quoted: bool = True) -> Iterator[Row]:
        """With `quoted`, raises `csv.Error` with the line of a quote that is out of place."""
        number, width, warned = self._first_line, len(self.keys), False
        lines: list[str] = []  # those of the row at hand

        def feed() -> Iterator[str]:
            for line in itertools.islice(reader.lines(self._path), self._first_line - 1, None):
                lines.append(line)
                yield line.rstrip().replace("\r", " ") + "\n"

        quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        dialect = {"delimiter": self.delimiter, "skipinitialspace": True, "strict": True}
        try:
            for row in csv.reader(feed(), quoting=quoting, **dialect):  # type: ignore[arg-type]
                if (len(lines) > 1 or len(row) != width) and self._swallows(row, lines):
                    if self.delimiter == "\t":
                        raise csv.Error
                    if not warned:
                        warned = True
                        reader.notify(
                            f"{self._path}, line {number}, opens a quote that makes one cell of "
                            "what looks like several rows. If it should not, remove the quote."
                        )
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{self._path}, line {number}, has {len(row)} cells but the table has "
                        f"{width} columns. Put quotes around text that holds {self.delimiter!r}."
                    )
                # Files joined with `cat` repeat their header.
                if "".join(row).lower().strip() not in ("", self._header):
                    yield dict(zip(self.keys, row, strict=False))
                number += len(lines)
                lines.clear()
        except csv.Error as error:
            raise csv.Error(f"{self._path}, line {number},") from error

    def _swallows(self, row: list[str], lines: list[str]) -> bool:
        """Whether quotes have joined cells of lines that would be whole rows without them."""
        whole = sum(_count(line.lstrip(), self.delimiter) == len(self.keys) - 1 for line in lines)
        filled = sum(bool(line.strip()) for line in lines)
        return 2 * whole > filled and any(self.delimiter in cell for cell in row)


def _count(line: str, delimiter: str) -> int:
    """How often `delimiter` is no punctuation, which a space would follow."""
    return line.count(delimiter) - (delimiter != "\t") * line.count(f"{delimiter} ")


def _plainness(line: str, delimiter: str) -> int:
    """For a table whose names do not tell its delimiter. A tab is never anything else."""
    return 2 if delimiter == "\t" else bool(_count(line, delimiter))


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\r\n").replace("\r", " ")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _rank_as_header(
    rows: list[list[str]], number: int, expected: Collection[str], plainness: int
) -> tuple[int, ...] | None:
    """Higher for more known names, then for more rows like it. None if it cannot begin a table."""
    names = list(filter(None, map(safe_name, rows[number])))
    if len(rows[number]) < 2 or not names:
        return None
    alike = [len(row) == len(rows[number]) and sum(map(bool, row)) > 1 for row in rows]
    # A number is a name only in the header 0,1,2 of a data frame, and a word far down is text.
    is_numbered = names == [str(place) for place in range(len(names))]
    known = len(
        {name for name in names if name in expected and (is_numbered or not name.isdigit())}
    )
    if known < 2 and sum(alike[:number]) > _TITLE_ROWS:
        return None
    if not known and 2 * sum(len(row) > 1 for row in rows[number:]) <= sum(map(any, rows)):
        return None
    like_it = sum(len(row) == len(rows[number]) for row in rows[number:])
    return known, len(names) > 1, 0 if known else plainness, like_it


def _looks_like_header(first: list[str], below: list[list[str]]) -> bool:
    """Whether a row holds names, none of which comes again, above rows that mostly do not."""

    def holds_names(row: list[str]) -> bool:
        return all(_NAME.fullmatch(cell.strip()) for cell in row if cell)

    pairs = (pair for row in below if row != first for pair in zip(first, row, strict=False))
    recurs = any(name and name == cell for name, cell in pairs)
    rows = list(filter(any, below))
    return holds_names(first) and not recurs and 2 * sum(map(holds_names, rows)) <= len(rows)
