"""Tables of text, and how scores and settings are written in them."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu.config.settings import Settings
from tf_debleu.reports.glossary import SCORES

MISSING = "-"


class Table(NamedTuple):
    """The first column names each row, and the others hold figures."""

    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, rows: list[dict[str, str]]) -> "Table":
        """From a dictionary for each row. A column that a row lacks gets `MISSING`."""
        header = list(dict.fromkeys(column for row in rows for column in row))
        return cls(header, [[row.get(column, MISSING) for column in header] for row in rows])

    def markdown(self) -> str:
        """A Markdown table, padded so that it also reads well in a terminal."""
        header, *rows = [list(map(_escape, row)) for row in [self.header, *self.rows]]
        first, *widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
        rule = ["-" * first, *(":".rjust(width, "-") for width in widths)]
        return "\n".join(
            f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |"
            for name, *cells in [header, rule, *rows]
        )


def score_names(score_sets: Iterable[Mapping[str, Any]]) -> list[str]:
    """Every name that occurs, the well-known ones first."""
    found = dict.fromkeys(name for scores in score_sets for name in scores)
    return list({name: None for name in SCORES if name in found} | found)


def score_text(name: str, value: float | None) -> str:
    return figure(value, decimals=3 if name.endswith("ratio") else 2)


def figure(value: float | None, decimals: int = 0) -> str:
    return MISSING if value is None else f"{value:,.{decimals}f}"


def shown_settings(settings: Settings) -> dict[str, Any]:
    """Every setting, with paths cut to their last part, so that a shared page reveals none."""
    values = dataclasses.asdict(settings)
    for name, declared in settings.declared().items():
        if declared.is_path and values[name] and "://" not in values[name]:
            values[name] = Path(values[name]).name or values[name]
    return values


def setting_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(setting_text, value))
    return "none" if value is None else str(value)


def _escape(cell: str) -> str:
    return re.sub(r"[\\|<&\[*`$]", r"\\\g<0>", " ".join(cell.split()))
