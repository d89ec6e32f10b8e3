"""How long a run's phases will take, and shortening them to end within a time limit."""

import dataclasses
import math
from collections.abc import Sequence

from tf_debleu.config.phases import Phase
from tf_debleu.training.checkpoint import Progress

# What exporting and the report take, whatever the data.
_WRITING_SECONDS = 15.0
# Fine-tuning is short to begin with, so it is not cut while it fits in this share of the time.
_FINETUNING_SHARE = 1 / 3
# An untrained model's outputs never end, so its evaluation makes all later ones look too slow.
# Whatever the estimates say, pretraining may therefore go on until this share of the limit.
_PRETRAINING_SHARE = 0.4


@dataclasses.dataclass(frozen=True)
class Pace:
    """Estimates for any phase, from the steps that the current one has taken."""

    token_seconds: float  # of cross-entropy
    evaluation_seconds: float

    @classmethod
    def of(cls, phase: Phase, progress: Progress) -> "Pace":
        per_token = progress.current.step_seconds / (phase.batch_tokens * phase.step_cost)
        return cls(per_token, progress.evaluation_seconds)

    def steps(self, phase: Phase) -> float:
        return min(phase.steps, (phase.seconds or math.inf) / self._bare_step(phase))

    def step_seconds(self, phase: Phase) -> float:
        """With its share of an evaluation."""
        return self._bare_step(phase) + self.evaluation_seconds / phase.eval_every

    def seconds(self, phases: Sequence[Phase]) -> float:
        return sum(self.steps(phase) * self.step_seconds(phase) for phase in phases)

    def _bare_step(self, phase: Phase) -> float:
        return self.token_seconds * phase.batch_tokens * phase.step_cost


def forecast(phases: Sequence[Phase], progress: Progress, steps_per_epoch: int) -> str:
    """A sentence on the time that training has left."""
    phase, *later = phases[len(progress.finished) :]
    pace = Pace.of(phase, progress)
    step = pace.step_seconds(phase)
    left = max(pace.seconds([phase, *later]) - progress.current.steps * step, 0)
    sentence = f"At this speed an epoch takes {_roughly(steps_per_epoch * step)}, and training"
    if phase.patience is None:
        return f"{sentence} ends in {_roughly(left)}."
    return (
        f"{sentence} ends when dev stops improving, or in {_roughly(left)} at the latest. "
        "--time_limit sets a budget."
    )


@dataclasses.dataclass(frozen=True)
class TimeLimit:
    """Pretraining is cut first, then every phase alike. The cut is estimated anew at each step."""

    seconds: float
    # The final scores of one model take about as long as this many evaluations during training.
    evaluations_to_finish: float
    # Fine-tunings that follow this run's own, each as long: its control, and other seeds.
    repeats: int = 0
    evaluations_in_trial: float = 0  # what decoding dev for the comparison takes, in each phase

    def steps(self, phases: Sequence[Phase], progress: Progress) -> float:
        """The length in steps that the current phase can afford."""
        phase, *later = phases[len(progress.finished) :]
        if not progress.current.seconds:
            return math.inf
        later += [p for p in phases if not (p.pretraining or p.trial)] * self.repeats
        pace, evaluation = Pace.of(phase, progress), progress.evaluation_seconds
        # Each phase is traced before its first step, and evaluated after its last.
        fixed = evaluation + len(later) * (progress.tracing_seconds + evaluation)
        fixed += (1 + self.repeats) * (_WRITING_SECONDS + self.evaluations_to_finish * evaluation)
        fixed += sum(p.trial for p in [phase, *later]) * self.evaluations_in_trial * evaluation
        before_phase = progress.wall_seconds - progress.current.steps * pace.step_seconds(phase)
        available = self.seconds - before_phase - fixed

        planned = pace.seconds([phase, *later])
        share = available / planned
        if phase.pretraining:
            tuning = pace.seconds([p for p in later if not p.pretraining])
            kept = min(tuning, max(share * tuning, _FINETUNING_SHARE * available))
            least = _PRETRAINING_SHARE * self.seconds - before_phase
            share = max(available - kept, least) / (planned - tuning)
        return share * pace.steps(phase)


def _roughly(seconds: float) -> str:
    for unit, size in {"days": 86_400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * size:
            return f"about {seconds / size:.0f} {unit}"
    return f"about {max(seconds, 2):.0f} seconds"
