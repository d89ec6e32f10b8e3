"""Reads files of references, and groups the references that share a source."""

import itertools
import operator
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tf_debleu.corpora.files import File, Notify, Reader, clean
from tf_debleu.corpora.names import NUMBER, safe_name
from tf_debleu.corpora.splits import LIST_SEPARATOR
from tf_debleu.errors import InputError

# A column is the source if this share of its lines are. Many a correction also equals its source.
_SOURCE_SHARE = 0.8


class Segments(NamedTuple):
    """The distinct sources of some rows, each with the references of all its rows."""

    sources: list[str]
    references: list[list[str]]
    of_rows: list[int]  # the segment of each row
    # A reference that several people wrote weighs more in TER, SARI and GLEU.
    with_repeats: list[list[str]]

    def by_row(self, values: Sequence[str]) -> list[str]:
        """Expands one value per segment into one value per row."""
        return [values[segment] for segment in self.of_rows]


def read_references(
    path: File, sources: Sequence[str], reader: Reader, styles: Collection[str] = ()
) -> list[str]:
    """One rewrite for each line of the file.

    Published files may have more between tabs: Li et al. (2018) put the source first, and others
    add ids and labels. The column of references is then picked out.
    """
    lines = list(reader.lines(path))
    if not (columns := _columns(lines)):
        return [clean(line) for line in lines]
    texts = [place for place, column in enumerate(columns) if _is_text(column, styles)]
    if len(texts) > 2 or (not texts and len(columns) > 2):
        raise InputError(
            f"{path} has {len(columns)} columns between tabs, and no clear reference among them. "
            "Give each line one reference, alone or after its source and a tab."
        )
    # Of two columns of text, take the one that matches fewer sources, or on a tie the second.
    matches = [sum(map(operator.eq, column, sources)) for column in columns]
    chosen = min(reversed(texts or range(len(columns))), key=matches.__getitem__)
    if not any(matches):
        reader.notify(f"{path} has tabs. Its column {chosen + 1} is read as the reference.")
    return columns[chosen]


def listed_references(
    path: File, lines: Sequence[str], sources: Sequence[str], notify: Notify
) -> list[str]:
    """Each line's references, with `LIST_SEPARATOR` between them.

    Between tabs, every column of text but the source is a reference, as for sacrebleu's
    `--num-refs`. `sources` may be empty, and then only a label shows which column is the source.
    """
    if not (columns := _columns(lines)):
        return [clean(line) for line in lines]
    texts = [place for place, column in enumerate(columns) if _is_text(column)]
    texts = texts or [place for place, column in enumerate(columns) if any(column)]
    if len(texts) > 1:
        wanted = list(map(_letters, sources))
        matches = {n: sum(map(operator.eq, map(_letters, columns[n]), wanted)) for n in texts}
        likeliest = max(texts, key=matches.__getitem__)
        others = (set(column) - {""} for n, column in enumerate(columns) if n not in texts)
        if matches[likeliest] > _SOURCE_SHARE * len(sources):
            texts.remove(likeliest)
        elif len(texts) == 2 and any(0 < len(values) <= len(lines) / 4 for values in others):
            texts.pop(0)  # Li et al. (2018) have the source, its rewrite and a label.
        elif not sources:
            raise InputError(
                f"{path} has {len(texts)} texts on a line, between tabs. Are all of them "
                "references, or is one the source? Give --sources, or each reference in a file "
                "of its own."
            )
    numbers = " and ".join(str(place + 1) for place in texts)
    notify(f"{path} has tabs. References are read from column {numbers}.")
    rows = zip(*(columns[place] for place in texts), strict=True)
    return [LIST_SEPARATOR.join(filter(None, row)) for row in rows]


def _columns(lines: Sequence[str]) -> list[list[str]]:
    """The columns between tabs. There are none if tabs are only stray spacing."""
    filled = [line for line in lines if line.strip()]
    is_padded = all("\t" in line for line in filled) and any("\t" in x.strip() for x in filled)
    if not is_padded and 2 * sum("\t" in line.strip() for line in filled) <= len(filled):
        return []
    rows = (map(clean, line.split("\t")) for line in lines)
    return [list(column) for column in itertools.zip_longest(*rows, fillvalue="")]


def _is_text(column: list[str], styles: Collection[str] = ()) -> bool:
    values = set(filter(None, column))
    is_label = len(values) <= 2 and sum(map(bool, column)) > 10 and " " not in "".join(values)
    return not is_label and any(
        not NUMBER.fullmatch(value) and safe_name(value) not in styles for value in values
    )


def _letters(text: str) -> str:
    """What two copies of a text share, though one was tokenised or put in lower case."""
    return re.sub(r"\W", "", text.casefold())


def group_by_source(sources: Sequence[str], references: Iterable[Sequence[str]]) -> Segments:
    """`references` has those of each row. Blank ones are left out."""
    numbers: dict[str | int, int] = {}
    # Rows with a blank source are unrelated, so each is a segment by itself.
    of_rows = [numbers.setdefault(text or row, len(numbers)) for row, text in enumerate(sources)]
    pools: list[list[str]] = [[] for _ in numbers]
    for segment, texts in zip(of_rows, references, strict=True):
        pools[segment].extend(filter(None, texts))
    pools = [pool or [""] for pool in pools]
    distinct = dict(zip(of_rows, sources, strict=True)).values()
    return Segments(list(distinct), [list(dict.fromkeys(pool)) for pool in pools], of_rows, pools)
