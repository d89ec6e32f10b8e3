"""The header and rows of a CSV or TSV file, or of a workbook's sheet.

Python's `csv` parses the rows, but the delimiter is chosen here. Libraries that detect it go by
how regular the rows look, and silently cut sentences at their commas. We know the column names.
"""

import csv
import itertools
import re
from collections.abc import Collection, Iterator

from tf_debleu.corpora.files import File, Reader
from tf_debleu.corpora.names import safe_name
from tf_debleu.corpora.rows import HEAD_ROWS, Row
from tf_debleu.corpora.workbooks import Sheet
from tf_debleu.errors import InputError

_DELIMITERS = "\t,;|"
_MAX_TITLE_ROWS = 3
# Up to three words, and perhaps one in brackets, as in "Source text (en)".
_COLUMN_NAME = re.compile(r"[^\W\d]\w*([ ./-]\w+){0,2}( ?\(\w+\))?")


class UnquotedTsvError(Exception):
    """The quotes in a TSV file are part of its text, so it must be read with `quoted=False`."""


class Delimited:
    """A table whose header, if it has one, is the row with most of the `expected` names."""

    def __init__(self, path: File | Sheet, reader: Reader, expected: Collection[str]) -> None:
        self._path = path
        head = list(itertools.islice(self._lines(reader.quiet()), HEAD_ROWS))
        delimiters = "\t" if isinstance(path, Sheet) else _DELIMITERS
        parsed = {delimiter: _parse_each(head, delimiter) for delimiter in delimiters}
        scores = {
            (delimiter, number): score
            for delimiter, rows in parsed.items()
            for number, line in enumerate(head)
            if (score := _score_as_first_row(rows, number, line, delimiter, expected))
        }
        if not scores:
            raise InputError(
                f"{path} is not a table: its lines do not have two columns. "
                "Give a CSV, TSV or JSON Lines file, or the folder that holds your text files."
            )
        self._delimiter, number = max(scores, key=scores.__getitem__)
        has_expected_names = scores[self._delimiter, number][0] > 0
        first, *below = parsed[self._delimiter][number:]
        self.has_header = has_expected_names or _looks_like_header(first, below)
        self._lines_above = number + 1 if self.has_header else 0
        self._header = first if self.has_header else []
        self.keys = [
            (safe_name(cell) if self.has_header else str(place), str(place))
            for place, cell in enumerate(first, 1)
        ]
        if self.has_header and (not has_expected_names or any(map(str.strip, head[:number]))):
            reader.notify(f"Taking line {number + 1} of {path} as its header.")

    def rows(self, reader: Reader, quoted: bool = True) -> Iterator[Row]:
        """Skips empty rows, and the repeated headers of files that were joined with `cat`."""
        path, delimiter, width = self._path, self._delimiter, len(self.keys)
        number, warned = self._lines_above + 1, False
        header, names = "".join(self._header).lower().strip(), _names(self._header)
        row_lines: list[str] = []  # the lines that the current row was parsed from

        def lines() -> Iterator[str]:
            for line in itertools.islice(self._lines(reader), self._lines_above, None):
                row_lines.append(line)
                yield line.rstrip().replace("\r", " ") + "\n"

        quote = '"' if quoted else None
        try:
            for row in csv.reader(
                lines(), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True
            ):
                if (len(row_lines) > 1 or len(row) != width) and self._joins_rows(row, row_lines):
                    tabs = max(line.rstrip().count("\t") for line in row_lines)
                    if delimiter == "\t" and tabs < width:  # Each line fits as a row of its own.
                        raise csv.Error
                    if not warned:
                        warned = True
                        reader.notify(
                            f"{path}, line {number}, opens a quote that makes one cell of "
                            "what looks like several rows. If it should not, remove the quote."
                        )
                if len(row) > width and "".join(row[width:]).strip():
                    raise InputError(
                        f"{path}, line {number}, has {len(row)} cells but the table has "
                        f"{width} columns. Put quotes around text that holds {delimiter!r}."
                    )
                if row and row[0].strip().lower() in names and _is_reordered(row, self._header):
                    raise InputError(
                        f"{path}, line {number}, has the header's names in another order. "
                        "Put the columns below it in the header's order, and remove that line."
                    )
                if "".join(row).lower().strip() not in ("", header):
                    yield dict(zip(self.keys, row, strict=False))
                number += len(row_lines)
                row_lines.clear()
        except csv.Error as error:
            problem = f"{path}, line {number}, has a quote that is not closed or not doubled"
            # Spreadsheets quote the cells of a TSV file, but scripts mostly do not.
            if delimiter == "\t":
                raise UnquotedTsvError(problem) from error
            raise InputError(f'{problem}. Inside a quoted cell, write " as "".') from error

    def _lines(self, reader: Reader) -> Iterator[str]:
        return iter(self._path.lines) if isinstance(self._path, Sheet) else reader.lines(self._path)

    def _joins_rows(self, row: list[str], lines: list[str]) -> bool:
        """Whether a quoted cell spans delimiters of lines that mostly look like whole rows."""
        counts = [_count_delimiters(line.lstrip(), self._delimiter) for line in lines]
        mostly_whole = 2 * counts.count(len(self.keys) - 1) > sum(map(bool, map(str.strip, lines)))
        return mostly_whole and any(self._delimiter in cell for cell in row)


def _names(row: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in row]


def _is_reordered(row: list[str], header: list[str]) -> bool:
    """Whether `row` holds the names of `header`, but some of them in other columns."""
    new, old = ({name: n for n, name in enumerate(_names(r)) if name} for r in (row, header))
    return new.keys() == old.keys() and new != old


def _count_delimiters(line: str, delimiter: str) -> int:
    """A comma, semicolon or bar before a space is not counted: it is probably punctuation."""
    return line.count(delimiter) - (0 if delimiter == "\t" else line.count(f"{delimiter} "))


def _parse_each(lines: list[str], delimiter: str) -> list[list[str]]:
    """Parses each line by itself, so that a quote in a title cannot swallow the header."""
    bare = (line.rstrip("\r\n").replace("\r", " ") for line in lines)
    return [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in bare]


def _score_as_first_row(
    rows: list[list[str]], number: int, line: str, delimiter: str, expected: Collection[str]
) -> tuple[int, ...] | None:
    """How well `rows[number]`, parsed from `line`, begins a table. None if it cannot.

    Scores are compared by the count of expected names, then by having two filled cells, then by
    how unlike punctuation the delimiter is, and last by the count of later rows of that width.
    """
    width, names = len(rows[number]), list(filter(None, map(safe_name, rows[number])))
    if width < 2 or not names:
        return None
    # `--source=1` means a position, unless the header is 0,1,2,... as a data frame writes it.
    is_numbered = names == [str(place) for place in range(len(names))]
    known = sum(name in expected and (is_numbered or not name.isdigit()) for name in set(names))
    # Below several rows of data, one expected name is more likely a word of the text.
    data_above = sum(len(row) == width and sum(map(bool, row)) > 1 for row in rows[:number])
    if known < 2 and data_above > _MAX_TITLE_ROWS:
        return None
    # With no expected name, the delimiter must at least split most of the lines.
    if not known and 2 * sum(len(row) > 1 for row in rows[number:]) <= sum(map(any, rows)):
        return None
    unlike_punctuation = 2 if delimiter == "\t" else _count_delimiters(line, delimiter) > 0
    same_width = sum(len(row) == width for row in rows[number:])
    return known, len(names) > 1, 0 if known else unlike_punctuation, same_width


def _looks_like_header(first: list[str], below: list[list[str]]) -> bool:
    """Whether `first` holds short names that do not recur, and most rows below hold more."""

    def holds_names(row: list[str]) -> bool:
        return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in row if cell)

    data = [row for row in below if sorted(row) != sorted(first)]  # without repeated headers
    recurs = any(a and a == b for row in data for a, b in zip(first, row, strict=False))
    rows = list(filter(any, below))
    return holds_names(first) and not recurs and 2 * sum(map(holds_names, rows)) <= len(rows)
