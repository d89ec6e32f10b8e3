"""sacrebleu's paired bootstrap between the seeds of two groups."""

from typing import Any, NamedTuple, cast

from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from tf_debleu.errors import InputError
from tf_debleu.metrics.scores import References, bleu_options, one_each, reference_sets
from tf_debleu.reports.groups import Group, Run
from tf_debleu.runs.files import read_lines


class Pair(NamedTuple):
    baseline: Run
    gain: float
    p_value: float
    signature: str


def paired_bootstrap(group: Group, baseline: Group) -> list[Pair]:
    """Tests each run against the baseline run of its seed, or else the baseline's runs in turn.

    Seeds are not pooled: that would count each test sentence once per seed, and make p too small.
    """
    by_seed = {run.seed: run for run in baseline.runs}
    return [
        _test(run, by_seed.get(run.seed, baseline.runs[index % len(baseline.runs)]))
        for index, run in enumerate(group.runs)
    ]


def _test(run: Run, baseline: Run) -> Pair:
    outputs, references = scored_lines(run)
    baseline_outputs, baseline_references = scored_lines(baseline)
    if references != baseline_references:
        raise InputError(
            f"{run.folder.path} and {baseline.folder.path} hold different test references. "
            "Compare runs with the same test set, or repeat a run's command to score it again."
        )
    options = bleu_options(run.config.bleu_tokenize, references)
    bleu = BLEU(references=reference_sets(references), **options)
    signatures, results = PairedTest(
        [("baseline", baseline_outputs), ("run", outputs)], {"BLEU": bleu}, None, test_type="bs"
    )()
    before, after = cast(list[Any], results["BLEU"])
    gain = after.score - before.score
    # When no resample differs, sacrebleu finds none that exceeds zero and gives its smallest p.
    p_value = after.p_value if gain else 1.0
    return Pair(baseline, gain, p_value, signatures["BLEU"].format())


def scored_lines(run: Run) -> tuple[list[str], References]:
    """The outputs and their references, as they were scored. A style run's are its sources."""
    pattern = run.folder.output_file("test.*")
    found = sorted(path.name for path in pattern.parent.glob(pattern.name))
    names = [name for name in found if run.folder.reference_file(name).exists()]
    outputs = [line for name in names for line in read_lines(run.folder.output_file(name))]
    references = [line for name in names for line in read_lines(run.folder.reference_file(name))]
    if not references or len(outputs) != len(references):
        raise InputError(
            f"{run.folder.path} has {len(outputs)} test outputs for {len(references)} references. "
            "Restore its files, or train again."
        )
    if not run.folder.segments_file.exists():
        return outputs, one_each(references)
    segments = run.folder.segments()
    # Rows that share a source are scored once, against all their references.
    by_segment = dict(zip(segments["of_rows"], outputs, strict=False))
    return list(by_segment.values()), segments["references"]
