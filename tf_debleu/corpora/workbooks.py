"""Finds the tables among a workbook's sheets."""

import csv
import dataclasses
import io
import re
import zipfile
import zlib
from typing import Any

from tf_debleu.corpora.files import WORKBOOK, File, Notify, clean
from tf_debleu.corpora.splits import SPLIT_NAMES
from tf_debleu.errors import InputError

_HEAD_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class Sheet:
    """Its rows as the lines of a TSV file, so that titles and headers are found in the same way."""

    path: File
    name: str
    lines: list[str]

    def __str__(self) -> str:
        return f"{self.path} (sheet {self.name})"


def is_workbook(path: File) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        return False  # Reading it as text gives the reason.
    is_named = path.name.lower().endswith((".xlsx", ".xlsm", ".ods")) and head.startswith(b"PK")
    return is_named or bool(re.match(WORKBOOK, head, re.DOTALL))


def tables_of(path: File, split: str | None, notify: Notify) -> list[tuple[str | None, Sheet]]:
    """The sheets that are named after splits, or else the largest and those that begin as it does.

    `split` is the one that the file's name gives.
    """
    if not (sheets := _visible_sheets(path)):
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    named = [(SPLIT_NAMES.get(sheet.name.strip().lower()), sheet) for sheet in sheets]
    tables = [table for table in named if table[0]]
    if split not in (None, "train") or "train" not in dict(tables):
        largest = max(sheets, key=lambda sheet: sum(bool(line.strip()) for line in sheet.lines))
        tables = [(split or s, sheet) for s, sheet in named if _header(sheet) == _header(largest)]
    if unused := [sheet.name for sheet in sheets if all(sheet is not used for _, used in tables)]:
        notify(f"Left out the sheets {', '.join(unused)} of {path}.")
    return tables


def _header(sheet: Sheet) -> list[str]:
    return next(filter(None, (line.lower().split() for line in sheet.lines)))


def _visible_sheets(path: File) -> list[Sheet]:
    """Those that hold anything."""
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        sheets = [
            Sheet(
                path,
                sheet.name,
                _lines(book.get_sheet_by_name(sheet.name, load_merged_cells=False)),
            )
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
    except (calamine.CalamineError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, has a password, or is no workbook. Save it again, or as CSV."
        ) from error
    return [sheet for sheet in sheets if any(map(str.strip, sheet.lines))]


def _lines(sheet: Any) -> list[str]:
    text = io.StringIO()
    rows = sheet.to_python(skip_empty_area=False)
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(cells if any(cells := list(map(_text, row))) else [] for row in rows)
    return text.getvalue().split("\n")


def _text(cell: Any) -> str:
    """A workbook stores every number as a float."""
    return clean(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))
