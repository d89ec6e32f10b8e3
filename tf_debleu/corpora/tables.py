"""Reads chosen columns from a table of any format, or from rows in memory."""

import collections
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from tf_debleu.corpora.delimited import Delimited, UnquotedTsvError
from tf_debleu.corpora.files import MAX_LINE_LENGTH, File, Notify, Reader, clean, too_long
from tf_debleu.corpora.formats import FORMATS, HEAD_ROWS, Key, Row, flatten, format_of
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.splits import LIST_SEPARATOR, SPLIT_NAMES
from tf_debleu.corpora.spool import SpooledLines, in_blocks
from tf_debleu.errors import InputError

# How many rows are read to judge a column before the whole table is read.
PREVIEW_ROWS = 2000
_MAYBE_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "nan", "\\N"}

# Each table comes with the split that its file name gives, or None.
Tables = Sequence[tuple[str | None, File | Records]]
# Split -> the chosen columns.
Columns = dict[str, list[SpooledLines]]


class Table:
    """A table whose columns are known, and whose rows are read on demand.

    Attributes:
        columns: each column's short name, or its unique one if two share the short one.
        hint: a sentence for error messages, if some columns can only be chosen by number.
        source_is_first: whether the order of columns says which way to translate.
    """

    def __init__(self, path: File | Records, reader: Reader, expected: Collection[str]) -> None:
        self.path, self._reader = path, reader
        self.has_header = self.source_is_first = True
        self._rows: Callable[..., Iterator[Row]]
        if isinstance(path, Records):
            self._rows = lambda _: map(flatten, path.rows)
            keys = self._first_keys(HEAD_ROWS)
        elif (suffix := format_of(path)) in FORMATS:
            self._rows = functools.partial(FORMATS[suffix][1], path)
            self.source_is_first = suffix == "tmx"
            # In a TMX file, a new language may begin in any row.
            keys = self._first_keys(None if suffix == "tmx" else HEAD_ROWS)
        else:
            delimited = Delimited(path, reader, expected)
            self._rows, keys = delimited.rows, delimited.keys
            self.has_header, self.source_is_first = delimited.has_header, not delimited.has_header
        counts = collections.Counter(short for short, _ in keys if short)
        self._names = {(short, full): short if counts[short] == 1 else full for short, full in keys}
        self._keys = {key[1]: key for key in keys} | {self._names[key]: key for key in keys}
        self.columns = [self._names[short, full] for short, full in keys if short]
        self.hint = "" if self.has_header else " It has no header, so its columns go by number."
        if unnamed := [full for short, full in keys if full and not short]:
            self.hint = f" Column {unnamed[0]} has no name, but goes by number."

    def find(self, name: str) -> str | None:
        """The column that a short name, a unique name or a number means."""
        if name in self._keys:
            return self._names[self._keys[name]]
        if name and (several := [full for short, full in self._names if short == name]):
            raise InputError(
                f"{self.path} has two columns named {name}: {' and '.join(several[:5])}. "
                "Choose one as it is written here, with --text_column, --label_column, --source "
                "or --target."
            )
        return None

    def first_values(self, name: str) -> set[str]:
        """The distinct values in the first rows of a column."""
        (column,) = self._read([name], "train", self._reader.quiet(), limit=PREVIEW_ROWS)["train"]
        return set(column) - {""}

    def read(
        self, names: Sequence[str], split: str | None, into: Columns, may_list: str | None = None
    ) -> None:
        """Appends the named columns to `into`. Cells of the column `may_list` can be lists.

        Rows go to `split`. If that is None, a column named "split" decides, or they go to train.
        """
        found = self._read(names, split, self._reader, may_list)
        report_missing_values(itertools.chain(*found.values()), self.path, self._reader.notify)
        for its_split, columns in found.items():
            if into.setdefault(its_split, columns) is not columns:
                for earlier, column in zip(into[its_split], columns, strict=True):
                    earlier.extend(column)

    def _first_keys(self, count: int | None) -> list[Key]:
        head = itertools.islice(self._rows(self._reader.quiet()), count)
        if not (keys := dict.fromkeys(itertools.chain.from_iterable(head))):
            raise InputError(f"{self.path} is empty. Give a table with named columns and rows.")
        return list(keys)

    def _read(
        self,
        names: Sequence[str],
        split: str | None,
        reader: Reader,
        may_list: str | None = None,
        limit: int | None = None,
    ) -> Columns:
        def collect(rows: Iterator[Row]) -> Columns:
            splits: Columns = collections.defaultdict(lambda: [SpooledLines() for _ in names])
            for block in in_blocks(itertools.islice(rows, limit)):
                for its_split, its_rows in self._by_split(block, split).items():
                    for column, name in zip(splits[its_split], names, strict=True):
                        key = self._keys[name]
                        column.extend(self._text(row.get(key), name, may_list) for row in its_rows)
            return splits or {split or "train": [SpooledLines() for _ in names]}

        try:
            return collect(self._rows(reader))
        except UnquotedTsvError as problem:
            reader.notify(f"{problem}, so every line is a row and quotes are text.")
        return collect(self._rows(reader, quoted=False))

    def _by_split(self, rows: list[Row], split: str | None) -> dict[str, list[Row]]:
        if split:
            return {split: rows}
        key, splits = self._keys.get("split", ("split", "split")), collections.defaultdict(list)
        for row in rows:
            value = self._text(row[key], "split").lower() if key in row else "train"
            if value not in SPLIT_NAMES:
                raise InputError(
                    f"{self.path} has {value[:40]!r} in its split column. "
                    "Use train, dev or test there, or rename the column."
                )
            splits[SPLIT_NAMES[value]].append(row)
        return splits

    def _text(self, cell: Any, name: str, may_list: str | None = None) -> str:
        if not isinstance(cell, str):
            if isinstance(cell, bytes):
                raise InputError(f"{self.path} has bytes under {name}. Store them as strings.")
            if isinstance(cell, list):
                if name != may_list or any(isinstance(item, list | dict) for item in cell):
                    raise InputError(
                        f"{self.path} has a list under {name}. Give one value per line."
                    )
                return LIST_SEPARATOR.join(filter(None, (self._text(item, name) for item in cell)))
            cell = "" if cell is None or cell != cell else str(cell)  # NaN differs from itself.
        if len(cell) > MAX_LINE_LENGTH and not isinstance(self.path, Records):
            raise too_long(f"A cell of {self.path} under {name}")
        return "" if cell == "NaN" else clean(cell.replace("\0", ""))


def report_missing_values(columns: Iterable[Iterable[str]], path: object, notify: Notify) -> None:
    """Names cells such as NA and NULL, but leaves them: NA may mean North America."""
    if found := sorted(_MAYBE_MISSING.intersection(itertools.chain(*columns))):
        notify(f"{path} has cells that read {', '.join(found)}. If those are missing, empty them.")
