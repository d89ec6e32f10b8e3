"""Tables of text, and how scores and settings are written in them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

MISSING = "-"

# In the order of the columns. Scores that are not listed follow, under their own names.
_SCORE_TITLES = {
    "bleu": "BLEU",
    "greedy_bleu": "greedy BLEU",
    "chrf": "chrF",
    "accuracy": "accuracy",
    "self_bleu": "self-BLEU",
    "ref_bleu": "ref-BLEU",
    "copies": "copies",
}


class Table(NamedTuple):
    """The first column names each row, and the others hold figures."""

    header: list[str]
    rows: list[list[str]]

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
    return list({name: None for name in _SCORE_TITLES if name in found} | found)


def score_title(name: str) -> str:
    return _SCORE_TITLES.get(name, name.replace("_", " "))


def score_text(name: str, value: float | None) -> str:
    return figure(value, decimals=3 if name.endswith("ratio") else 2)


def figure(value: float | None, decimals: int = 0) -> str:
    return MISSING if value is None else f"{value:,.{decimals}f}"


def setting_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(setting_text, value))
    return "none" if value is None else str(value)


def _escape(cell: str) -> str:
    return re.sub(r"[\\|<&\[*`$]", r"\\\g<0>", " ".join(cell.split()))
