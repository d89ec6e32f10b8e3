"""The settings of how long and how fast a run trains."""

import dataclasses
import itertools
import math

from tf_debleu.config.options import Config, option
from tf_debleu.config.soft_decode import TeacherMask, parse_masks

_PRE, _FINE = "pretraining", "finetuning"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScheduleConfig(Config):
    max_steps: int | None = option(None, "A cap on the steps of each phase.", at_least=1)
    time_limit: float | None = option(
        None, "Minutes for the whole run. Its phases are shortened to fit.", above=0
    )

    pretrain_epochs: float | None = option(None, "Length of pretraining, in epochs.", _PRE, above=0)
    pretrain_steps: int | None = option(None, "Length of pretraining, in steps.", _PRE, at_least=1)
    learning_rate: float = option(2e-3, "Adam's peak rate in pretraining.", _PRE, above=0)
    batch_tokens: int = option(1000, "Tokens in a pretraining batch.", _PRE, at_least=1)
    # Whether a GPU gets larger batches than these, in both stages.
    batch_follows_device: bool = False
    pretrain_eval_every: int = 500
    warmup_steps: int = 100
    # The share of the learning rate left at the end of pretraining.
    decay_to: float = 0.1

    finetune_epochs: float | None = option(
        None, "Length of all fine-tuning, in epochs.", _FINE, above=0
    )
    finetune_steps: int | None = option(
        None, "Length of all fine-tuning, in steps.", _FINE, at_least=1
    )
    # Fine-tuning is never shorter, since a part of an epoch of a small corpus would do nothing.
    fewest_finetune_steps: int = 0
    finetune_learning_rate: float = option(1e-4, "Adam's rate in fine-tuning.", _FINE, above=0)
    finetune_batch_tokens: int = option(1000, "Tokens in a fine-tuning batch.", _FINE, at_least=1)
    eval_every: int = option(100, "Fine-tuning steps between dev evaluations.", _FINE, at_least=1)

    # Evaluations during training read at most this many dev sentences.
    dev_size: int = 2000

    def pretrain_length(self, steps_per_epoch: int) -> float:
        return _shorter(self.pretrain_epochs, self.pretrain_steps, steps_per_epoch)

    def finetune_length(self, steps_per_epoch: int) -> float:
        planned = _shorter(self.finetune_epochs, self.finetune_steps, steps_per_epoch)
        return max(planned, self.fewest_finetune_steps)

    def capped(self, steps: float) -> int:
        return min(math.ceil(steps), self.max_steps or math.ceil(steps))

    def mask_stages(self, masks: str, steps_per_epoch: int) -> list[tuple[str, TeacherMask, int]]:
        """The name, mask and steps of each fine-tuning phase. Equal neighbours are one phase."""
        each = self.finetune_length(steps_per_epoch) / len(parse_masks(masks))
        stages: list[tuple[str, TeacherMask, int]] = []
        for mask, repeats in itertools.groupby(parse_masks(masks)):
            earlier = sum(mask == stage[1] for stage in stages)
            name = f"mask_{mask.unmasked}_{mask.masked}" + (f"_again_{earlier}" if earlier else "")
            stages.append((name, mask, self.capped(each * len(list(repeats)))))
        return stages


@dataclasses.dataclass(frozen=True, kw_only=True)
class EarlyStoppingConfig(Config):
    patience: int | None = option(
        None,
        "End a fine-tuning phase after this many evaluations without a gain.",
        _FINE,
        at_least=1,
    )
    collapse_below: float = option(
        0.0,
        "Return to the best weights when fine-tuning's dev score falls below this share of theirs.",
        _FINE,
        at_least=0,
        below=1,
    )


def _shorter(epochs: float | None, steps: int | None, steps_per_epoch: int) -> float:
    """The steps of a stage whose length is given in epochs, in steps, or in both."""
    return min(epochs * steps_per_epoch if epochs else math.inf, steps or math.inf)
