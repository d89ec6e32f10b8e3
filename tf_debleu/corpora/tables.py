"""Named columns out of a table of any format, or out of rows in memory."""

import collections
import csv
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from tf_debleu.corpora.delimited import Delimited
from tf_debleu.corpora.files import MAX_LINE_LENGTH, File, Notify, Reader, clean, too_long
from tf_debleu.corpora.memory import Records
from tf_debleu.corpora.records import HEAD_ROWS, Row, flatten, reader_of_records, translation_units
from tf_debleu.corpora.splits import SPLIT_NAMES
from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.errors import InputError

PREVIEW_ROWS = 2000
# Between the texts of a list. No cleaned text holds it.
LIST_SEPARATOR = "\t"
_MAYBE_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "nan", "\\N"}

# Each with the split that its name gives, if any.
Tables = Sequence[tuple[str | None, File | Records]]
Columns = dict[str, list[SpooledLines]]


class Table:
    """`columns` has short names, or full ones where those clash. `remark` is for messages."""

    def __init__(self, path: File | Records, reader: Reader, expected: Collection[str]) -> None:
        self.path, self._reader, self._delimited = path, reader, None
        self.has_lists, self.has_header, self.source_is_first = False, True, True
        self._rows: Callable[[Reader], Iterator[Row]]
        head_rows: int | None = HEAD_ROWS
        if isinstance(path, Records):
            self._rows = lambda _: map(flatten, path.rows)
        elif read_records := reader_of_records(path):
            self._rows = lambda reader: read_records(path, reader)
            self.source_is_first = read_records is translation_units
            # A translation memory's languages may begin anywhere.
            head_rows = None if self.source_is_first else HEAD_ROWS
        else:
            self._delimited = Delimited(path, reader, expected)
            self._rows, self.has_header = self._delimited.rows, self._delimited.has_header
            self.source_is_first = not self.has_header
        head = itertools.islice(self._rows(reader.quiet()), head_rows)
        keys = self._delimited.keys if self._delimited else {key: 0 for row in head for key in row}
        counts = collections.Counter(short for short, _ in keys)
        self._names = {key: key[0] if key[0] and counts[key[0]] == 1 else key[1] for key in keys}
        self._keys = {key[1]: key for key in keys} | {n: key for key, n in self._names.items()}
        self.columns = [name for (short, _), name in self._names.items() if short]
        self.remark = next(
            (
                f" Column {full} has no name, but goes by number."
                for n, full in keys
                if full and not n
            ),
            "" if self.has_header else " It has no header, so its columns go by number.",
        )

    def find(self, name: str) -> str | None:
        """The column that a short name, a full one or a number means."""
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
        """The values of one column near the top, to judge it before a long read."""
        (column,) = self._columns([name], "train", self._reader.quiet(), most=PREVIEW_ROWS)["train"]
        return set(column) - {""}

    def read(
        self, names: Sequence[str], split: str | None, into: Columns, may_list: str | None = None
    ) -> None:
        """Adds the named columns to `split`, else to that of a column so named, else to train.

        A cell of the column `may_list` can be a list of texts.
        """
        found = self._columns(names, split, self._reader, may_list)
        point_out_missing(itertools.chain(*found.values()), self.path, self._reader.notify)
        for its_split, columns in found.items():
            for earlier, column in zip(into.setdefault(its_split, columns), columns, strict=True):
                if earlier is not column:
                    earlier.extend(column)

    def _columns(
        self,
        names: Sequence[str],
        split: str | None,
        reader: Reader,
        may_list: str | None = None,
        most: int | None = None,
    ) -> Columns:
        keys = [self._keys[name] for name in names]
        split_key = self._keys.get("split", ("split", "split"))

        def collect(rows: Iterator[Row]) -> Columns:
            splits: Columns = collections.defaultdict(lambda: [SpooledLines() for _ in names])
            for row in itertools.islice(rows, most):
                its_split = split or (self._split(row[split_key]) if split_key in row else "train")
                for column, key, name in zip(splits[its_split], keys, names, strict=True):
                    column.append(self._text(row.get(key), name, may_list))
            return splits or {split or "train": splits[""]}

        try:
            return collect(self._rows(reader))
        except csv.Error as place:
            problem = f"{place} has a quote that is not closed or not doubled"
            if not self._delimited or self._delimited.delimiter != "\t":
                raise InputError(f'{problem}. Inside a quoted cell, write " as "".') from place
        # Spreadsheets quote the cells of a TSV file; scripts mostly leave quotes as they are.
        reader.notify(f"{problem}, so every line is a row and quotes are text.")
        return collect(self._delimited.rows(reader, quoted=False))

    def _split(self, cell: Any) -> str:
        value = self._text(cell, "split").lower()
        if value not in SPLIT_NAMES:
            raise InputError(
                f"{self.path} has {value[:40]!r} in its split column. "
                "Use train, dev or test there, or rename the column."
            )
        return SPLIT_NAMES[value]

    def _text(self, cell: Any, name: str, may_list: str | None = None) -> str:
        if not isinstance(cell, str):
            if isinstance(cell, bytes):
                raise InputError(f"{self.path} has bytes under {name}. Store them as strings.")
            if isinstance(cell, list):
                if name != may_list or any(isinstance(item, list | dict) for item in cell):
                    raise InputError(
                        f"{self.path} has a list under {name}. Give one value per line."
                    )
                self.has_lists = True
                return LIST_SEPARATOR.join(filter(None, (self._text(item, name) for item in cell)))
            cell = "" if cell is None or cell != cell else str(cell)
        if len(cell) > MAX_LINE_LENGTH and not isinstance(self.path, Records):
            raise too_long(f"A cell of {self.path} under {name}")
        return "" if cell == "NaN" else clean(cell.replace("\0", ""))


def point_out_missing(columns: Iterable[Iterable[str]], path: object, notify: Notify) -> None:
    """NA may be North America, so such cells stay as they are."""
    if found := sorted(_MAYBE_MISSING.intersection(itertools.chain(*columns))):
        notify(f"{path} has cells that read {', '.join(found)}. If those are missing, empty them.")
