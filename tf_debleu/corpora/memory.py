"""Turns data that is passed from Python into tables."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from tf_debleu.corpora.splits import SPLIT_NAMES
from tf_debleu.errors import InputError


@dataclasses.dataclass(frozen=True)
class Records:
    """Rows like those of a JSON Lines file. Messages call them `name`."""

    name: str
    rows: list[dict[str, Any]]

    def __str__(self) -> str:
        return self.name


# A table for each split, or one under None that holds them all.
MemoryData = Mapping[str | None, Records]


def from_memory(data: Any) -> MemoryData:
    """`data` is a DataFrame, a mapping of columns, a list of rows, or one of these per split."""
    if not (isinstance(data, Mapping) and data and all(key in SPLIT_NAMES for key in data)):
        return {None: _records(data, "The data")}
    tables: MemoryData = {
        SPLIT_NAMES[key]: _records(table, f"The {key} data") for key, table in data.items()
    }
    if len(tables) < len(data):
        raise InputError(f"The data has two dev splits among {', '.join(data)}. Keep one.")
    return tables


def _records(table: Any, name: str) -> Records:
    if hasattr(table, "notna") and hasattr(table, "columns"):  # A DataFrame: NA becomes None.
        table = table.astype(object).where(table.notna(), None)
    if hasattr(table, "items"):
        rows = _rows_of_columns(list(table.items()), name)
    else:
        rows = list(table) if _is_list_like(table) else [table]
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            f"{name} has no rows with named columns. Give a path, a DataFrame, or columns such as "
            '{"de": [...], "en": [...]}.'
        )
    return Records(name, [_cell(row) for row in rows])


def _rows_of_columns(named: list[tuple[Any, Any]], name: str) -> list[Any]:
    columns: dict[Any, list[Any]] = {}
    for key, column in named:
        if key in columns:
            raise InputError(f"{name} has two columns named {key}. Rename one.")
        if not _is_list_like(column):
            raise InputError(f"{name} has no list under {key!r}. Give one value for each row.")
        columns[key] = list(column)
    if len(set(map(len, columns.values()))) > 1:
        counts = ", ".join(f"{len(column)} under {key}" for key, column in columns.items())
        raise InputError(f"{name} has columns of different lengths: {counts}. Make them equal.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _is_list_like(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set)


def _cell(value: Any) -> Any:
    if _is_list_like(value):
        return [_cell(item) for item in value]
    if isinstance(value, bytes | set):
        raise InputError(f"The data holds {type(value).__name__}. Give strings, or lists of them.")
    if isinstance(value, Mapping):
        return {str(key): _cell(item) for key, item in value.items()}
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # A lone surrogate is not text.
    # NaN differs from itself, and pandas's NA cannot say whether it does.
    return value if str(value == value) == "True" else None
