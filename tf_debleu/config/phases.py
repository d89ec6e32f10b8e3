"""Phases: the plan of a training run, as data that `config.json` can hold."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Literal

from tf_debleu.config.settings import Settings, TeacherMask, parse_masks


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
    """One call of `fit`, with fresh optimizers.

    It ends after `steps`, or after `patience` evaluations that do not beat its best. The next
    phase starts from the weights that `hands_on` names: the last, or the run's best so far. A
    dev score under `collapse_below` times the best sends training back to the best weights.

    Each batch is run in `parts`, whose gradients are added up. Its rows have targets of similar
    length or, if `by_source`, sources. An `averaged` phase evaluates a running mean of the weights.

    Objectives read `schedule_values`: a teacher mask's `unmasked` and `masked`, and MIXER's
    `gold_prefix`. They live in variables, so phases that differ only in them share one trace.
    """

    name: str
    updates: Sequence[Update]
    steps: int
    batch_tokens: int
    eval_every: int
    patience: int | None = None
    hands_on: Literal["last", "best"] = "last"
    pretraining: bool = False
    schedule_values: Mapping[str, float] = dataclasses.field(default_factory=dict)
    collapse_below: float = 0.0
    parts: int = 1
    by_source: bool = False
    averaged: bool = False

    def has_stalled(self, scores: Sequence[float]) -> bool:
        """Whether the phase's dev `scores` so far have stopped improving."""
        if self.patience is None or not any(scores):
            return False
        return len(scores) - 1 - scores.index(max(scores)) >= self.patience


def capped_steps(steps: float, settings: Settings) -> int:
    return min(math.ceil(steps), settings.max_steps or math.ceil(steps))


def length(epochs: float | None, steps: int | None, steps_per_epoch: int) -> float:
    """The steps of a stage whose length is given in epochs, in steps, or in both: the shorter."""
    return min(epochs * steps_per_epoch if epochs else math.inf, steps or math.inf)


def mask_stages(settings: Settings, steps_per_epoch: int) -> list[tuple[str, TeacherMask, int]]:
    """The name, mask and steps of each fine-tuning phase. Equal neighbours are one phase."""
    masks = parse_masks(settings.masks)
    each = length(settings.finetune_epochs, settings.finetune_steps, steps_per_epoch) / len(masks)
    stages: list[tuple[str, TeacherMask, int]] = []
    for mask, repeats in itertools.groupby(masks):
        earlier = sum(mask == stage[1] for stage in stages)
        name = f"mask_{mask.unmasked}_{mask.masked}" + (f"_again_{earlier}" if earlier else "")
        stages.append((name, mask, capped_steps(each * len(list(repeats)), settings)))
    return stages
