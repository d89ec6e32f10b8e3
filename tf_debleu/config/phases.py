"""Phases: the plan of a training run, as data that `config.json` holds."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated

from msgspec import Meta

_Positive = Annotated[int, Meta(ge=1)]


@dataclasses.dataclass(frozen=True)
class Update:
    """One optimizer's work in each step: minimise the weighted `terms` over a group of variables.

    The rate climbs for `warmup_steps`, then falls along a cosine to `decay_to` of itself. A term
    in `ramps` grows from nothing to its weight over that many steps.
    """

    group: str
    terms: Mapping[str, float]
    learning_rate: float
    warmup_steps: int = 0
    decay_to: float = 1.0
    ramps: Mapping[str, int] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Phase:
    """One call of `fit`, with fresh optimizers."""

    name: str
    updates: Sequence[Update]
    steps: _Positive
    batch_tokens: _Positive
    eval_every: _Positive
    # It ends early after this many evaluations that do not beat its best.
    patience: int | None = None
    # Whether the next phase starts from the run's best weights so far, or else from the last.
    restore_best: bool = False
    pretraining: bool = False
    # Numbers that objectives read: a teacher mask's `unmasked` and `masked`, MIXER's
    # `gold_prefix`, or the first `length_price`. They live in variables, so phases that differ
    # only in them share one trace.
    schedule_values: Mapping[str, float] = dataclasses.field(default_factory=dict)
    # A dev score under this share of the best sends training back to the best weights.
    collapse_below: float = 0.0
    # Each batch is run in this many parts, whose gradients are added up.
    parts: _Positive = 1
    # Whether a batch has sources of similar length, or else targets.
    by_source: bool = False
    # Whether a running mean of the weights is evaluated, or else the step's own.
    averaged: bool = False
    # It ends once its steps have taken this long.
    seconds: float | None = None
    # About how long a step takes, where one of cross-entropy takes 1.
    step_cost: Annotated[float, Meta(gt=0)] = 1.0
    # Whether it only tries an objective out, so that its weights are never kept.
    trial: bool = False
    # Whether weights are passed over if their outputs have degenerated, whatever their score.
    guarded: bool = False

    def has_stalled(self, scores: Sequence[float]) -> bool:
        """Whether the phase's dev `scores` so far have stopped improving."""
        if self.patience is None or not any(scores):
            return False
        return len(scores) - 1 - scores.index(max(scores)) >= self.patience
