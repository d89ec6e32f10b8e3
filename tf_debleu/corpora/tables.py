"""Named columns out of CSV, TSV and JSON Lines files, and out of rows in memory."""

import contextlib
import csv
import dataclasses
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tf_debleu.corpora.files import Reader, clean
from tf_debleu.corpora.folders import safe_name
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.splits import SPLIT_NAMES
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.errors import InputError

_DELIMITERS = "\t,;|"
_HEAD_LINES = 100
PREVIEW_ROWS = 2000
# Between the texts of a list. No cleaned text holds it.
LIST_SEPARATOR = "\t"


class Table:
    """A table whose header is the row with most of the `expected` column names."""

    def __init__(self, path: Path | Records, reader: Reader, expected: Collection[str]) -> None:
        self.path, self.has_lists = path, False
        # The file is opened several times; a note on its encoding is wanted once.
        self._reader = dataclasses.replace(reader, notify=lambda _: None)
        self._is_json = True
        if isinstance(path, Records):
            self._header = _keys(itertools.islice(self._all_records(), _HEAD_LINES))
        else:
            self._read_head(path, reader, expected)
        self.columns = [name for name in self._header if name]

    def _read_head(self, path: Path, reader: Reader, expected: Collection[str]) -> None:
        head = list(itertools.islice(reader.lines(path), _HEAD_LINES))
        first = next((line.strip() for line in head if line.strip()), None)
        if first is None:
            raise InputError(f"{path} is empty. Give a table with a header and rows.")
        self._is_json = first.startswith("{") or ".json" in "".join(path.suffixes).lower()
        if self._is_json:
            self._header = _keys(self._records(head))
        else:
            self._header_line, self._delimiter, self._header = self._find_header(head, expected)

    def read(
        self, names: Sequence[str], split: str | None, may_list: str | None = None
    ) -> dict[str, list[SpooledLines]]:
        """Split -> the named columns. With no `split`, a column of that name says; else train.

        A cell of the column `may_list` can be a list of texts.
        """
        if repeated := [name for name in names if self.columns.count(name) > 1]:
            raise InputError(f"{self.path} has two columns named {repeated[0]}. Rename one.")
        if self._is_json:
            return self._collect(self._all_records(), names, split, may_list)
        try:
            return self._collect(self._rows(quoted=True), names, split)
        except csv.Error as error:
            if self._delimiter != "\t":
                raise InputError(
                    f"{self.path}, {error}, has a quote that is not closed or not doubled. "
                    'Inside a quoted cell, write " as "".'
                ) from error
        # Spreadsheets quote the cells of a TSV file; scripts mostly leave quotes as they are.
        return self._collect(self._rows(quoted=False), names, split)

    def first_values(self, name: str) -> set[str]:
        """The values of one column near the top, to judge it before a long read."""
        rows = self._all_records() if self._is_json else self._rows(quoted=True)
        values = set()
        with contextlib.suppress(csv.Error):  # `read` deals with quotes.
            for row in itertools.islice(rows, PREVIEW_ROWS):
                values.add(self._text(row.get(name), name))
        return values - {""}

    def _collect(
        self,
        rows: Iterator[dict[str, Any]],
        names: Sequence[str],
        split: str | None,
        may_list: str | None = None,
    ) -> dict[str, list[SpooledLines]]:
        splits: dict[str, list[SpooledLines]] = {}
        for row in rows:
            its_split = split or self._split_of(row)
            if its_split not in splits:
                splits[its_split] = [SpooledLines() for _ in names]
            for column, name in zip(splits[its_split], names, strict=True):
                column.append(self._text(row.get(name), name, may_list))
        return splits or {split or "train": [SpooledLines() for _ in names]}

    def _split_of(self, row: dict[str, Any]) -> str:
        value = self._text(row.get("split", "train"), "split").lower()
        if value not in SPLIT_NAMES:
            raise InputError(
                f"{self.path} has {value[:40]!r} in its split column. "
                "Use train, dev or test there, or rename the column."
            )
        return SPLIT_NAMES[value]

    def _text(self, cell: Any, name: str, may_list: str | None = None) -> str:
        if isinstance(cell, list):
            if name == may_list and not any(isinstance(item, list | dict) for item in cell):
                self.has_lists = True
                return LIST_SEPARATOR.join(filter(None, (self._text(item, name) for item in cell)))
            raise InputError(f"{self.path} has a list under {name}. Give one value per line.")
        return "" if cell is None else clean(str(cell).replace("\0", ""))

    def _find_header(
        self, head: list[str], expected: Collection[str]
    ) -> tuple[int, str, list[str]]:
        candidates = []
        for delimiter in _DELIMITERS:
            rows = [_cells(line, delimiter) for line in head]
            for number, row in enumerate(rows):
                header = [safe_name(cell) for cell in row]
                if sum(map(bool, header)) > 1:
                    known = len(set(header) & set(expected))
                    rows_alike = sum(len(other) == len(row) for other in rows[number:])
                    candidates.append(((known, rows_alike), (number, delimiter, header)))
        if not candidates:
            raise InputError(
                f"{self.path} is not a table: no line has two columns. "
                "Give a CSV, TSV or JSON Lines file, or the folder that holds your text files."
            )
        return max(candidates, key=lambda candidate: candidate[0])[1]

    def _rows(self, *, quoted: bool) -> Iterator[dict[str, Any]]:
        lines = itertools.islice(self._lines(), self._header_line + 1, None)
        rows = csv.reader(
            (line.rstrip().replace("\r", " ") + "\n" for line in lines),
            delimiter=self._delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        width = len(self._header)
        number = self._header_line + 2
        try:
            for row in rows:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"{self.path}, line {number}, has {len(row)} cells but the header has "
                        f"{width}. Put quotes around text that holds {self._delimiter!r}."
                    )
                cells = [cell.strip().lower() for cell in row]
                if any(cells) and cells != self._header:
                    yield dict(zip(self._header, row, strict=False))
                number = self._header_line + 2 + rows.line_num
        except csv.Error as error:
            raise csv.Error(f"line {number}") from error

    def _lines(self) -> Iterator[str]:
        assert isinstance(self.path, Path)
        return self._reader.lines(self.path)

    def _all_records(self) -> Iterator[dict[str, Any]]:
        if isinstance(self.path, Records):
            return map(_flatten, self.path.rows)
        return self._records(self._lines())

    def _records(self, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = _flatten(json.loads(line, strict=False))
                # JSON can spell half of a surrogate pair, which is not text.
                "".join(map(str, record.values())).encode()
            except (ValueError, AttributeError, RecursionError) as error:
                raise InputError(
                    f"{self.path}, line {number}, is not a valid JSON object. "
                    "Write one whole object on each line."
                ) from error
            yield record


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\r\n").replace("\r", " ")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    """Lifts inner fields, as in {"translation": {"de": ..., "en": ...}}; outer ones win."""
    inner: dict[str, Any] = {}
    outer = {}
    for key, value in record.items():
        if isinstance(value, dict):
            inner |= _flatten(value)
        else:
            outer[safe_name(key)] = value
    return inner | outer
