"""Reads chosen columns from a table of any format, or from rows in memory."""

import collections
import functools
import itertools
import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from tf_debleu.config.data_rules import DataRule
from tf_debleu.corpora.delimited import Delimited, UnquotedTsvError
from tf_debleu.corpora.files import MAX_LINE_LENGTH, File, Notify, Reader, clean, too_long
from tf_debleu.corpora.formats import FORMATS, format_of
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.prompts import find_prompts
from tf_debleu.corpora.rows import HEAD_ROWS, SOURCE, Key, Row, flatten
from tf_debleu.corpora.splits import LIST_SEPARATOR, SPLIT_NAMES
from tf_debleu.corpora.spool import SpooledLines, in_blocks
from tf_debleu.corpora.workbooks import Sheet
from tf_debleu.errors import InputError

# How many rows are read to judge a column before the whole table is read.
PREVIEW_ROWS = 2000
_MAYBE_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "nan", "\\N"}
# How a value of the split column begins, as in "training" or "test_seen".
_SPLIT_VALUE = re.compile("train|dev|val|test")
_ROLES = ("source", "target")

# Each table comes with the split that its file name gives, or None.
Tables = Sequence[tuple[str | None, File | Records | Sheet]]
# Split -> the chosen columns.
Columns = dict[str, list[SpooledLines]]


class UnfinishedError(InputError):
    """A translator's file has entries, but none to train on. `left_out` counts them by reason."""

    def __init__(self, path: object, left_out: collections.Counter[str]) -> None:
        found = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())
        super().__init__(f"{path} has no finished translation ({found}). Add some.")
        self.left_out = left_out


class Table:
    """A table whose columns are known, and whose rows are read on demand.

    Attributes:
        columns: each column's short name, or its unique one if two share the short one.
        hint: a sentence for error messages, if some columns can only be chosen by number.
        source_is_first: whether the order of columns says which way to translate.
        source: the column that a translator's file names as its source language, or "".
        prompts: the source and target of a table of instructions or chats, or None.
    """

    def __init__(
        self, path: File | Records | Sheet, reader: Reader, expected: Collection[str]
    ) -> None:
        self.path, self._reader = path, reader
        self.has_header = self.source_is_first = True
        self._of_languages = False
        self._rows: Callable[..., Iterator[Row]]
        head: list[Row] = []
        if isinstance(path, Records):
            self._rows = lambda _: map(flatten, path.rows)
            keys, head = self._first_keys()
        elif not isinstance(path, Sheet) and (kind := FORMATS.get(format_of(path))):
            self._rows = functools.partial(kind.rows, path)
            self.source_is_first = self._of_languages = kind.of_languages
            keys, head = self._first_keys()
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
        self.source = self._declared_source(head) if self._of_languages else ""
        self.prompts = find_prompts(self._keys, head)
        self._made = self.prompts.made if self.prompts else {}

    def name_languages(self, source: str, target: str) -> None:
        """Lets a translator's file with two languages go by the names that a run has for them.

        Any name fits a language that the file leaves open, and "source" and "target" fit any.
        """
        if not self.source or len(self.columns) != 2:
            return
        columns = sorted(self.columns, key=self.source.__ne__)
        if columns[1] == self.find(source) or columns[0] == self.find(target):
            columns.reverse()
        for name, column in zip((source, target), columns, strict=True):
            if name and not self.find(name) and (name in _ROLES or column in _ROLES):
                self._keys[name] = key = self._keys[column]
                self._names[key] = self.columns[self.columns.index(column)] = name
                self.source = name if column == self.source else self.source

    def all_names(self) -> set[str]:
        """The short and the unique name of each column."""
        return {name for key in self._names for name in key}

    def find(self, name: str) -> str | None:
        """The column that a short name, a unique name or a number means."""
        if name in self._keys:
            return self._names[self._keys[name]]
        if name in self._made:
            return name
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

        Rows go to `split`. If that is train or None, a column named "split" may say otherwise.
        """
        found = self._read(names, split, self._reader, may_list)
        report_missing_values(itertools.chain(*found.values()), self.path, self._reader.notify)
        for its_split, columns in found.items():
            if into.setdefault(its_split, columns) is not columns:
                for earlier, column in zip(into[its_split], columns, strict=True):
                    earlier.extend(column)

    def _first_keys(self) -> tuple[list[Key], list[Row]]:
        """The columns, and the first rows."""
        reader = self._reader.quiet()
        rows = self._rows(reader)
        head = list(itertools.islice(rows, HEAD_ROWS))
        searched = itertools.chain(head, rows if self._of_languages else ())
        if keys := [
            key for key in dict.fromkeys(itertools.chain.from_iterable(searched)) if key[1]
        ]:
            return keys, head
        if reader.left_out:
            raise UnfinishedError(self.path, reader.left_out)
        raise InputError(f"{self.path} is empty. Give a table with named columns and rows.")

    def _declared_source(self, head: list[Row]) -> str:
        """The language with that very code, or else the only variety of it."""
        key = next((row[SOURCE] for row in head if row[SOURCE] != SOURCE), SOURCE)
        return self._names.get(key) or (key[0] if key[0] in self.columns else "")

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
            if self._of_languages and may_list:
                rows = _row_for_each_variant(rows, self._keys[names[0]])
            for block in in_blocks(itertools.islice(rows, limit)):
                for its_split, its_rows in self._by_split(block, split).items():
                    for column, name in zip(splits[its_split], names, strict=True):
                        cells = map(self._cell(name), its_rows)
                        column.extend(self._text(cell, name, may_list) for cell in cells)
            return splits or {split or "train": [SpooledLines() for _ in names]}

        try:
            return collect(self._rows(reader))
        except UnquotedTsvError as problem:
            reader.notify(f"{problem}, so every line is a row and quotes are text.")
        return collect(self._rows(reader, quoted=False))

    def _cell(self, name: str) -> Callable[[Row], Any]:
        key = self._keys.get(name)
        return operator.methodcaller("get", key) if key else self._made[name]

    def _by_split(self, rows: list[Row], split: str | None) -> dict[str, list[Row]]:
        # A dev or test file was often cut from a training set, whose mark its rows still have.
        if split and (split != "train" or DataRule.SPLIT_COLUMN not in self._reader.rules):
            return {split: rows}
        key, splits = self._keys.get("split", ("split", "split")), collections.defaultdict(list)
        if not any(map(operator.contains, rows, itertools.repeat(key))):
            return {"train": rows}
        for row in rows:
            value = self._text(row.get(key), "split").lower() or "train"
            if not (start := _SPLIT_VALUE.match(value)):
                raise InputError(
                    f"{self.path} has {value[:40]!r} in its split column. "
                    "Use train, dev or test there, or rename the column."
                )
            splits[SPLIT_NAMES[start[0]]].append(row)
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


def _row_for_each_variant(rows: Iterable[Row], source: Key) -> Iterator[Row]:
    for row in rows:
        if isinstance(variants := row.get(source), list):
            yield from (row | {source: variant} for variant in variants)
        else:
            yield row


def report_missing_values(columns: Iterable[Iterable[str]], path: object, notify: Notify) -> None:
    """Names cells such as NA and NULL, but leaves them: NA may mean North America."""
    if found := sorted(_MAYBE_MISSING.intersection(itertools.chain(*columns))):
        notify(f"{path} has cells that read {', '.join(found)}. If those are missing, empty them.")
