"""Prints a sheet of sentiment rewrites for a rater who must not know their writers, or its result.

    python benchmarks/rating_sheet.py --sources=YELP/sentiment.test SYSTEM... > sheet.txt
    python benchmarks/rating_sheet.py --sources=YELP/sentiment.test SYSTEM... --ratings=ratings.txt

Each name is a prefix: NAME.0 has the negative sentences or their rewrites, and NAME.1 the positive
ones'. A system with SYSTEM.confidence.0 and .1, a number for each line, also gets a table of how
its surest rewrites fared.
"""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import app, flags

from tf_debleu.corpora import read_lines
from tf_debleu.reports.tables import Table

_INSTRUCTION = """\
Give each rewrite a line with its id, and then 1 or 0. Give 1 only where all of these hold: it reads
as natural, correct English; it plainly has the sentiment asked for, and no part says otherwise; it
is about the same things as the source. Ignore capitals and spacing."""
_WANTED = ("positive", "negative")
_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)


class Question(NamedTuple):
    style: int  # the source's
    row: int
    source: str
    ids: dict[str, str]  # of the distinct rewrites, in the sheet's order
    written: dict[str, str]  # by each system


def questions(sources: str, systems: Sequence[str], each: int, among: int) -> list[Question]:
    draw = random.Random(flags.FLAGS.seed)
    drawn = [draw.sample(range(among), each) for _ in _WANTED]
    found: list[Question] = []
    for style, rows in enumerate(drawn):
        lines = {name: read_lines(Path(f"{name}.{style}")) for name in (sources, *systems)}
        for row in rows:
            written = {name: lines[name][row].lower().strip() for name in systems}
            texts = sorted({*written.values()})
            draw.shuffle(texts)
            ids = {text: f"{len(found)}{chr(ord('a') + n)}" for n, text in enumerate(texts)}
            found.append(Question(style, row, lines[sources][row], ids, written))
    return found


def sheet(asked: Sequence[Question]) -> str:
    blocks = [
        [f"To {_WANTED[q.style]}: {q.source}", *(f"  {key} {text}" for text, key in q.ids.items())]
        for q in asked
    ]
    return "\n\n".join([_INSTRUCTION, *map("\n".join, blocks)])


def tables(asked: Sequence[Question], ratings: Mapping[str, str]) -> list[Table]:
    def accepted(system: str, part: Sequence[Question]) -> str:
        count = sum(int(ratings[q.ids[q.written[system]]]) for q in part)
        return f"{100 * count / len(part):.1f}"

    parts = [asked, *([q for q in asked if q.style == style] for style in (0, 1))]
    rows = [[Path(x).name, *(accepted(x, part) for part in parts)] for x in asked[0].written]
    found = [Table(["", "acceptable", *(f"to {style}" for style in _WANTED)], rows)]
    for system in asked[0].written:
        paths = [Path(f"{system}.confidence.{style}") for style in (0, 1)]
        if paths[0].exists():
            figures = [read_lines(path) for path in paths]
            ranked = sorted(((float(figures[q.style][q.row]), q) for q in asked), reverse=True)
            rows = []
            for share in _SHARES:
                confidences, part = zip(*ranked[: round(share * len(ranked))], strict=True)
                rows.append([f"{share:.0%}", f"{confidences[-1]:.2f}", accepted(system, part)])
            found.append(Table(["rewritten", "least confidence", "acceptable"], rows))
    return found


def main(arguments: list[str]) -> None:
    given = flags.FLAGS
    asked = questions(given.sources, arguments[1:], given.each, given.among)
    if given.ratings:
        ratings = dict(line.split() for line in read_lines(Path(given.ratings)) if line)
        print(*(table.markdown() for table in tables(asked, ratings)), sep="\n\n")
    else:
        print(sheet(asked))


if __name__ == "__main__":
    flags.DEFINE_string("sources", None, "The prefix of the sentences.", required=True)
    flags.DEFINE_string("ratings", None, "The rater's answers.")
    flags.DEFINE_integer("each", 60, "Sentences of each style.")
    flags.DEFINE_integer("among", 200, "They are drawn from so many first lines.")
    flags.DEFINE_integer("seed", 1, "Of the draw and the order.")
    app.run(main)
