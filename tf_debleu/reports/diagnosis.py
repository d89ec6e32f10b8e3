"""Warnings about a translator's fine-tuning, from the metrics that it logged."""

import statistics
from collections.abc import Sequence

from tf_debleu.runs.folder import Metric

_MOST_CLIPPED = 0.5
_LENGTH_TOLERANCE = 0.05
_WIDEST_GAP = 5.0
_PRETRAINING = ("start", "pretrain", "anneal")


def diagnoses(metrics: Sequence[Metric], has_feedback_gradient: bool) -> list[str]:
    """A sentence for each problem in the last phase, if that phase is fine-tuning."""
    phase = metrics[-1].phase if metrics else "start"
    if phase in _PRETRAINING:
        return []

    def logged(name: str) -> list[float]:
        return [m.value for m in metrics if m.phase == phase and m.name == name]

    found = []
    if (shares := logged("train/clipped")) and statistics.fmean(shares) > _MOST_CLIPPED:
        found.append(
            f"{statistics.fmean(shares):.0%} of the steps of the last phase were clipped, at a "
            f"median gradient norm of {statistics.median(logged('train/gradient_norm')):.1f}, so "
            "their direction may be noise: try a higher --finetune_batch_tokens"
            f"{', or --nofeedback_gradient' if has_feedback_gradient else ''}."
        )
    if (ratios := logged("dev/word_ratio")) and abs(ratios[-1] - 1) > _LENGTH_TOLERANCE:
        found.append(
            f"After fine-tuning, dev outputs have {abs(ratios[-1] - 1):.0%} "
            f"{'fewer' if ratios[-1] < 1 else 'more'} words than their references: read some, "
            "since a score can move by length alone."
        )
    if (gaps := logged("train/bleu_gap")) and abs(gap := statistics.fmean(gaps)) > _WIDEST_GAP:
        found.append(
            f"In the last phase, soft BLEU was {abs(gap):.1f} {'below' if gap < 0 else 'above'} "
            "the true BLEU of the same decodes, so the loss may not be tracking BLEU: "
            "try a lower --temperature."
        )
    return found
