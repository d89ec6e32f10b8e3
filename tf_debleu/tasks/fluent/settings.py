"""The settings of `--preset=fluent`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tf_debleu.config.options import option
from tf_debleu.errors import InputError
from tf_debleu.registry import Architecture
from tf_debleu.tasks.style.settings import StyleSettings

_FLUENT: dict[str, Any] = {
    "preset": "fluent",
    "vocabulary_size": 20_000,
    "max_length": 50,
    "dropout": 0.1,
    "batch_tokens": 600,
    "pretrain_epochs": 2,
    "pretrain_steps": 500,
    "pretrain_eval_every": 250,
    "warmup_steps": 60,
    "decay_to": 0.05,
    "finetune_batch_tokens": 600,
    "finetune_steps": 300,
    "eval_every": 300,
    "dev_size": 300,
    "rerank": 1.0,
    "beam_size": 8,
    "length_penalty": 0.0,
}
_DEMO = {"pretrain_steps": 100, "finetune_steps": 20, "round_size": 200, "dev_size": 60}


@dataclasses.dataclass(frozen=True, kw_only=True)
class FluentSettings(StyleSettings):
    TASK = "fluent"

    model: str = option(
        "hf://facebook/bart-base",
        "The pretrained model of --preset=fluent: hf://OWNER/NAME, or a folder.",
        role="architecture",
        is_path=True,
    )
    rounds: int = option(
        1, "How often --preset=fluent trains on its own best rewrites.", at_least=0, below=101
    )
    round_size: int = option(
        4000, "Sentences that it rewrites for each round.", "finetuning", at_least=1
    )
    twins: bool = option(
        True, "Let --preset=fluent learn from sentences that say the same thing in two styles."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preset != "fluent":
            raise InputError(f"--preset={self.preset} takes no --model. Give --preset=fluent.")
        if not self.model:
            raise InputError("--preset=fluent needs a pretrained --model. Name one, or omit it.")
        if self.init_from and not self.rounds:
            raise InputError("With --init_from there is nothing to train. Raise --rounds above 0.")
        if self.strategy == "multi_worker" or self.jit_compile:
            raise InputError(
                "--preset=fluent makes its pairs as it goes, on one machine and in many shapes. "
                "Leave out --strategy=multi_worker and --jit_compile."
            )

    @classmethod
    def is_asked_for(cls, given: Mapping[str, Any]) -> bool:
        return given.get("preset") == "fluent" or bool(given.get("model"))

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        values = _FLUENT | (_DEMO if given.get("data") is None else {})
        if architecture:
            rate = 2 * architecture.learning_rate
            values |= {"learning_rate": rate, "finetune_learning_rate": rate / 3}
        return values

    @property
    def pretrained_model(self) -> str:
        return self.model

    def skipped_parts(self) -> dict[str, str]:
        parts = super().skipped_parts()
        if not self.rounds:
            parts["finetuning"] = "--rounds=0 stops after pretraining, and so"
        return parts
