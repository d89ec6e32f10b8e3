"""The perturbation study's page and table, like the paper's Figures 6 and 7."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_debleu.reports.glossary import score_title
from tf_debleu.reports.pages import write_page
from tf_debleu.reports.plots import COLOURS, Series, chart
from tf_debleu.reports.tables import Table, figure

_COLOURS = {"replace": COLOURS[0], "delete": COLOURS[1], "untrained": COLOURS[6]}
_DOTTED = {"linestyle": "dotted"}


def write_perturbation_page(path: Path, study: Mapping[str, Any]) -> str:
    """Returns the page's table as Markdown."""
    untrained, kinds = study["untrained"], ("replace", "delete")
    most = len(study["delete"]) - 1
    charts = []
    for name, level in untrained.items():
        series = [
            Series([*enumerate(row[name] for row in study[kind])], _COLOURS[kind]) for kind in kinds
        ]
        series.append(Series([(0, level), (most, level)], _COLOURS["untrained"], _DOTTED))
        charts.append(chart(score_title(name), series, "words changed in the reference"))
    rows = {"untrained": untrained, "unchanged": study["delete"][0]}
    rows |= {f"{kind} {k}": study[kind][k] for kind in kinds for k in range(1, most + 1)}
    table = Table(
        ["reference", *map(score_title, untrained)],
        [[label, *(figure(value, 2) for value in row.values())] for label, row in rows.items()],
    )
    write_page(path, "perturbation.html", study=study, charts=charts, table=table, colours=_COLOURS)
    return table.markdown()
