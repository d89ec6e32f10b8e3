"""A model's scores, beside those of copying the source and of the base model."""

from collections.abc import Mapping
from typing import Any

from tf_debleu.reports.glossary import SCORES, score_title
from tf_debleu.reports.tables import Table, score_names, score_text

Scores = Mapping[str, float]
BASE_MODEL = "base model"
# A baseline's scores are stored beside the model's own, under these prefixes.
_BASELINES = {"untouched_": BASE_MODEL, "copy_": "copying the source"}
# Scores against human references. A model that does not beat copying on them has a problem.
_REFERENCE_SCORES = ("bleu", "ref_bleu")
# Under this prefix, the share of each style's real sentences that the judge classifies correctly.
_RECALL = "recall_"
_FAIR_RECALL = 80
_WITHOUT_SOURCES = (
    "Add --sources for a row that copies the source, and to pool a repeated source's references."
)


def own_scores(scores: Scores) -> dict[str, float]:
    return {n: value for n, value in scores.items() if not n.startswith((*_BASELINES, _RECALL))}


def baselines(scores: Scores) -> dict[str, dict[str, float]]:
    """The scores of each baseline, by its title."""
    found = {
        title: {n.removeprefix(prefix): v for n, v in scores.items() if n.startswith(prefix)}
        for prefix, title in _BASELINES.items()
    }
    return {title: values for title, values in found.items() if values}


def scores_table(first_header: str, named: Mapping[str, Scores]) -> Table:
    """A row for each of `named`, with the first one's baselines under it."""
    (name, first), *others = named.items()
    rows = {name: own_scores(first)} | {f"{name}, {t}": s for t, s in baselines(first).items()}
    rows |= {other: own_scores(scores) for other, scores in others}
    names = score_names(rows.values())
    cells = [[title, *(score_text(n, row.get(n)) for n in names)] for title, row in rows.items()]
    return Table([first_header, *map(score_title, names)], cells)


def legend(scores: Scores) -> list[str]:
    """A sentence on each column."""
    return [f"{title} = {meaning}." for n, (title, meaning) in SCORES.items() if n in scores]


def copying_warnings(scores: Scores) -> list[str]:
    return [
        f"Copying the source scores {scores[f'copy_{name}']:.2f} {score_title(name)}, which this "
        f"model does not beat ({scores[name]:.2f})."
        for name in _REFERENCE_SCORES
        if f"copy_{name}" in scores and scores[name] <= scores[f"copy_{name}"]
    ]


def judge_notes(scores: Scores) -> list[str]:
    shares = {n.removeprefix(_RECALL): v for n, v in scores.items() if n.startswith(_RECALL)}
    if not shares:
        return []
    listed = ", ".join(f"{style} {share:.0f}%" for style, share in shares.items())
    doubt = " So accuracy says little." if min(shares.values()) < _FAIR_RECALL else ""
    return [f"The judge's recall of real sentences: {listed}.{doubt}"]


def with_notes(table: Table, notes: list[str], signatures: Mapping[str, Any]) -> str:
    """For the terminal. sacrebleu's signatures say how the scores were made."""
    lines = [f"{score_title(name)}: {text}" for name, text in signatures.items()]
    return "\n".join([table.markdown(), "", *notes, *lines]).rstrip()


def evaluation_table(name: str, scores: Scores, signatures: Mapping[str, Any]) -> str:
    hint = [] if baselines(scores) else [_WITHOUT_SOURCES]
    table = scores_table("scored", {name: scores})
    notes = copying_warnings(scores) + judge_notes(scores) + hint + legend(scores)
    return with_notes(table, notes, signatures)
