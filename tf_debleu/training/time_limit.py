"""Shortening a run's phases so that the whole run ends within a time limit."""

import dataclasses
import math
from collections.abc import Sequence

from tf_debleu.config.phases import Phase
from tf_debleu.training.checkpoint import Progress

# What exporting and the report take, whatever the data.
_WRITING_SECONDS = 15.0


@dataclasses.dataclass(frozen=True)
class TimeLimit:
    """Every phase keeps the same share of its steps. That share is estimated anew at each step."""

    seconds: float
    # The final scores of one model take about as long as this many evaluations during training.
    evaluations_to_finish: float
    # Fine-tunings that follow this run's own, each as long: its control, and other seeds.
    repeats: int = 0

    def steps(self, phases: Sequence[Phase], progress: Progress) -> float:
        """The length in steps that the current phase can afford."""
        phase, *later = phases[len(progress.finished) :]
        current, evaluation = progress.current, progress.evaluation_seconds
        if not current.seconds:
            return math.inf
        later += [p for p in phases if not (p.pretraining or p.trial)] * self.repeats
        per_token = current.step_seconds / (phase.batch_tokens * phase.step_cost)

        def step_seconds(p: Phase) -> float:
            return per_token * p.batch_tokens * p.step_cost + evaluation / p.eval_every

        def planned(p: Phase) -> float:
            by_clock = (
                p.seconds / (per_token * p.batch_tokens * p.step_cost) if p.seconds else p.steps
            )
            return min(p.steps, by_clock)

        # Each phase is traced before its first step, and evaluated after its last.
        fixed = evaluation + len(later) * (progress.tracing_seconds + evaluation)
        fixed += (1 + self.repeats) * (_WRITING_SECONDS + self.evaluations_to_finish * evaluation)
        available = (
            self.seconds - progress.wall_seconds - fixed + current.steps * step_seconds(phase)
        )
        return (
            planned(phase) * available / sum(planned(p) * step_seconds(p) for p in (phase, *later))
        )
