"""Scoring any system's output files. It needs no TensorFlow."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tf_debleu.api.stored_run import Scored
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.line_files import read_scored
from tf_debleu.corpora.references import group_by_source
from tf_debleu.errors import InputError
from tf_debleu.metrics.further import NEED_SOURCES, checked_names, further_scores
from tf_debleu.metrics.scores import Scorer, prefixed, script_tokenizer


def score_files(
    outputs: Path,
    references: Sequence[Path],
    sources: Path | None,
    *,
    encoding: str | None,
    bleu_tokenize: str | None,
    metrics: Sequence[str] | None,
    notify: Notify,
) -> Scored:
    """With `sources`, lines that share one pool their references, and equal outputs count once."""
    names = checked_names(metrics)
    if not sources and (needy := sorted(names.intersection(NEED_SOURCES))):
        raise InputError(f"{needy[0].upper()} compares outputs with their sources. Give --sources.")
    lines, pools, source_lines = read_scored(outputs, references, sources, Reader(encoding, notify))
    if not any(map(any, pools)):
        raise InputError(f"{references[0]} has no text. Give a reference on each line.")
    # As sacrebleu's command would: the outputs may not be tokenised as the references are.
    scorer = Scorer(bleu_tokenize or script_tokenizer([pool[0] for pool in pools]), names)
    if not sources:
        scores = scorer.translation(lines, pools) | further_scores(scorer, [], lines, pools)
        return Scored("outputs", scores, scorer.signatures)
    segments = group_by_source(source_lines, pools)
    distinct = dict.fromkeys(zip(segments.of_rows, lines, strict=True))
    if len(segments.sources) < len(lines):
        notify(
            f"{len(lines):,} lines have {len(segments.sources):,} distinct sources, and "
            f"{len(distinct):,} outputs to score."
        )

    def scores_of(numbered: Iterable[tuple[int, str]]) -> dict[str, float]:
        numbers, texts = zip(*numbered, strict=True)
        own_sources = [segments.sources[number] for number in numbers]
        unique, repeated = (
            [side[number] for number in numbers]
            for side in (segments.references, segments.with_repeats)
        )
        return scorer.translation(texts, unique) | further_scores(
            scorer, own_sources, texts, repeated
        )

    copying = prefixed("copy", scores_of(enumerate(segments.sources)))
    return Scored("outputs", scores_of(distinct) | copying, scorer.signatures)
