"""Scoring any system's output files. It needs no TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

from tf_debleu.api.stored_run import Scored
from tf_debleu.corpora.files import Notify, Reader, align
from tf_debleu.corpora.references import group_by_source, read_references
from tf_debleu.errors import InputError
from tf_debleu.metrics.scores import Scorer, script_tokenizer


def score_files(
    outputs: Path,
    references: Sequence[Path],
    sources: Path | None,
    *,
    encoding: str | None,
    bleu_tokenize: str | None,
    notify: Notify,
) -> Scored:
    """With `sources`, lines that share one pool their references, and equal outputs count once."""
    reader = Reader(encoding, notify)
    columns = {path: reader.sentences(path) for path in filter(None, [outputs, sources])}
    for path in dict.fromkeys(references):
        if path not in columns:  # A pipe can be read only once.
            columns[path] = read_references(path, columns[sources] if sources else [], reader)
    align({**columns})
    lines = columns[outputs]
    rows = zip(*(columns[path] for path in references), strict=True)
    pools = [list(filter(None, row)) or [""] for row in rows]
    if not any(map(any, pools)):
        raise InputError(f"{references[0]} has no text. Give a reference on each line.")
    # As sacrebleu's command would: the outputs may not be tokenised as the references are.
    scorer = Scorer(bleu_tokenize or script_tokenizer([pool[0] for pool in pools]))
    if not sources:
        return Scored("outputs", scorer.translation(lines, pools), scorer.signatures)
    segments = group_by_source(columns[sources], pools)
    copying = scorer.copying(segments.sources, segments.references)
    distinct = dict.fromkeys(zip(segments.of_rows, lines, strict=True))
    if len(segments.sources) < len(lines):
        notify(
            f"{len(lines):,} lines have {len(segments.sources):,} distinct sources, and "
            f"{len(distinct):,} outputs to score."
        )
    pools = [segments.references[segment] for segment, _ in distinct]
    scores = scorer.translation([line for _, line in distinct], pools)
    return Scored("outputs", scores | copying, scorer.signatures)
