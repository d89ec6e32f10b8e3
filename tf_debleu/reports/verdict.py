"""Whether fine-tuning beat its control, as figures and as one sentence."""

import statistics
from collections.abc import Sequence
from typing import Any

from tf_debleu.metrics.significance import BleuCounter
from tf_debleu.reports.bootstrap import scored_lines
from tf_debleu.reports.groups import Run
from tf_debleu.runs.folder import RunFolder


def verdict(pairs: Sequence[tuple[RunFolder, RunFolder]]) -> dict[str, Any]:
    """`pairs` has each seed's run and its control, the main run first. All scored the test set."""
    ours, controls = ([Run(folder) for folder in side] for side in zip(*pairs, strict=True))
    config, references = ours[0].config, scored_lines(ours[0])[1]
    outputs = ([scored_lines(run)[0] for run in side] for side in (ours, controls))
    gain = BleuCounter(references, config.bleu_tokenize).gain(*outputs)

    objective = config.chosen_objective or config.settings.essentials()["objective"]
    outcome = "made no clear difference"
    if gain.is_beyond_noise:
        outcome = "helped"
    elif gain.high < 0:
        outcome = "did harm"
    seeds = f" and {len(pairs)} seeds" if len(pairs) > 1 else ""
    seconds = [statistics.fmean(run.total("seconds") for run in side) for side in (ours, controls)]
    exported = "the control" if config.exports_control else f"the model trained with {objective}"
    sentence = (
        f"Training with {objective} {outcome}: {gain.gain:+.2f} BLEU against more cross-entropy "
        f"(95% interval {gain.low:+.2f} to {gain.high:+.2f}, on {len(references):,} test "
        f"sentences{seeds}), for {_duration(seconds[0])} of training against the control's "
        f"{_duration(seconds[1])}; {exported} was exported, since it did "
        f"{'better' if config.exports_control else 'no worse'} on dev."
    )
    which = "control" if config.exports_control else "run"
    return {"sentence": sentence, **gain._asdict(), "exported": which}


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} minutes" if seconds >= 90 else f"{seconds:.0f} seconds"
