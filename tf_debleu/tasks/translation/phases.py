"""A translator's phases: cross-entropy, perhaps a trial of several objectives, and fine-tuning."""

import dataclasses
import math
from collections.abc import Callable

from tf_debleu import registry
from tf_debleu.config.phases import Phase, Update
from tf_debleu.tasks.translation.settings import TranslationSettings

# Of the run's steps. With its evaluations, the trial then stays within a sixth of the run.
_TRIAL_SHARE = 1 / 9
_FIRST_LENGTH_PRICE = 0.7
_FEWEST_STEPS_TO_EVALUATE = 50


def plan_phases(s: TranslationSettings, steps_per_epoch: Callable[..., int]) -> list[Phase]:
    """With a trial, the fine-tuning phases are cross-entropy's until it has chosen."""
    phases = [] if s.init_from else _pretraining(s, steps_per_epoch(s.batch_tokens))
    if s.objective == "ce" and not s.init_from:
        return phases
    if s.objective != registry.AUTO:
        return phases + finetuning(s, s.objective, steps_per_epoch)
    tuning = finetuning(s, "ce", steps_per_epoch)
    tokens = sum(phase.steps * phase.batch_tokens for phase in phases + tuning)
    # A control is cross-entropy at full length, which makes a short trial of it needless.
    names = [name for name in registry.CANDIDATES if name != "ce" or not s.control]
    each = _TRIAL_SHARE / (1 - _TRIAL_SHARE) * tokens / s.finetune_batch_tokens / len(names)
    each = min(each, sum(phase.steps for phase in tuning))
    for name in names:
        first = finetuning(s, name, steps_per_epoch)[0]
        steps = s.capped(math.ceil(each / first.step_cost))
        seconds = first.seconds and first.seconds * _TRIAL_SHARE / len(names)
        shortened = dataclasses.replace(first, steps=steps, eval_every=steps, seconds=seconds)
        phases.append(dataclasses.replace(shortened, name=f"trial_{name}", trial=True))
    return phases + tuning


def finetuning(
    s: TranslationSettings, objective: str, steps_per_epoch: Callable[..., int]
) -> list[Phase]:
    """Every objective gets a phase for each mask, so all have the same steps and restarts."""
    terms = s.terms(objective)
    update = Update("generator", terms, s.finetune_learning_rate, s.finetune_warmup_steps)
    stages = s.mask_stages(s.masks, steps_per_epoch(s.finetune_batch_tokens, s.batch_by_source))
    phases = []
    for number, (mask_name, mask, steps) in enumerate(stages, start=1):
        name, values = f"{objective}_{number}", {}
        if "soft" in registry.decodes_of(objective):
            name, values = mask_name, mask._asdict()
            if s.length_price and s.free_length and "debleu" in terms:
                values["length_price"] = _FIRST_LENGTH_PRICE
        elif objective == "mixer":
            values = {"gold_prefix": 1 - number / len(stages)}
        phases.append(
            Phase(
                name,
                [update],
                steps,
                s.finetune_batch_tokens,
                s.eval_every,
                s.patience,
                restore_best=True,
                schedule_values=values,
                collapse_below=s.collapse_below,
                by_source=s.batch_by_source,
                averaged=s.average_weights,
                # A reward other than BLEU may want short outputs, or ones unlike the references.
                guarded=s.reward == "bleu",
                step_cost=sum(registry.OBJECTIVES[term].step_cost for term in terms),
                seconds=s.finetune_minutes and 60 * s.finetune_minutes / len(stages),
            )
        )
    return phases


def _pretraining(s: TranslationSettings, steps_per_epoch: int) -> list[Phase]:
    fast = Update("generator", {"ce": 1.0}, s.learning_rate, s.warmup_steps, s.decay_to)
    slow = Update("generator", {"ce": 1.0}, s.anneal_learning_rate)
    stages = {
        "pretrain": (fast, max(s.pretrain_length(steps_per_epoch), s.fewest_steps)),
        "anneal": (slow, s.anneal_epochs * steps_per_epoch),
    }
    eval_every = s.pretrain_eval_every
    if s.evaluations_follow_data:
        eval_every = min(eval_every, max(steps_per_epoch // 2, _FEWEST_STEPS_TO_EVALUATE))
    return [
        Phase(
            name,
            [update],
            s.capped(steps),
            s.batch_tokens,
            eval_every,
            s.pretrain_patience,
            restore_best=True,
            pretraining=True,
        )
        for name, (update, steps) in stages.items()
        if steps
    ]
