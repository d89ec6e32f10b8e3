"""Charts as inline SVG. Text stays text, so the browser's fonts draw every script."""

import io
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#222222", "#7b4fc9", "#8c564b", "#8a9a00"),
)
LINE = {"linewidth": 1.6}
FAINT_LINE = {"linewidth": 0.8, "alpha": 0.35}
DOTS = {"linestyle": "none", "marker": "o", "ms": 3.5, "alpha": 0.5, "mew": 0}
RING = {"linestyle": "none", "marker": "o", "ms": 9, "fillstyle": "none", "mew": 1.6}

_GREY = "#5d6875"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tf-debleu",  # The same run always gives the same page.
    "text.parse_math": False,
    "font.size": 9,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0c9",
    "axes.labelcolor": _GREY,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "xtick.color": _GREY,
    "ytick.color": _GREY,
}


class Series(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str = COLOURS[0]
    look: dict[str, Any] = LINE


class Chart(NamedTuple):
    title: str
    svg: Markup


def chart(
    title: str,
    series: Iterable[Series],
    x_label: str,
    y_label: str = "",
    phases: Sequence[tuple[str, int, int]] = (),
) -> Chart:
    """Draws `series`, over a band for each of `phases`: its name, first step and last step."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Missing glyphs do no harm: the browser draws the text, and Matplotlib only measures it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(5.2, 3.0))
        axes = figure.add_axes((0.13, 0.15, 0.84, 0.77))
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        # No shared exponent above the axis, where the phases are named.
        axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:g}")
        for points, colour, look in series:
            if points:
                lone: dict[str, Any] = {"marker": "o", "ms": 4} if len(points) == 1 else {}
                axes.plot(*zip(*points, strict=True), color=colour, **(lone | look))
        for index, (name, start, stop) in enumerate(phases):
            axes.axvspan(start, stop, color="#f1f4f8" if index % 2 else "none", lw=0, zorder=0)
            # About sixty letters fit across. A narrow band shows the phase's number instead.
            fits = len(name) <= 60 * (stop - start) / max(phases[-1][2], 1)
            axes.text(
                (start + stop) / 2,
                1.02,
                name if fits else str(index + 1),
                transform=axes.get_xaxis_transform(),
                horizontalalignment="center",
                color=_GREY,
                fontsize=8,
            )
        svg = io.StringIO()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", metadata=no_metadata)
    # Matplotlib has escaped the text. An XML prologue has no place inside HTML.
    return Chart(title, Markup(svg.getvalue()[svg.getvalue().index("<svg") :]))
