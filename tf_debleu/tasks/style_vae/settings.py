"""The settings and presets of the style VAE."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tf_debleu.config.options import option
from tf_debleu.config.schedule import EarlyStoppingConfig
from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.config.widths import WidthConfig
from tf_debleu.errors import InputError
from tf_debleu.registry import Architecture
from tf_debleu.tasks.style.settings import StyleSettings

_SMALL: dict[str, Any] = {
    "vocabulary_size": 6500,
    "max_length": 50,
    "dropout": 0.1,
    "pretrain_steps": 1000,
    "finetune_steps": 450,
    "finetune_batch_tokens": 700,
    "finetune_learning_rate": 5e-4,
    "eval_every": 50,
}
_BEST = _SMALL | {
    "top_k": 8,
    "collapse_below": 0.7,
    "language_model": True,
    "pretrain_steps": 3000,
    "pretrain_eval_every": 1000,
    "learning_rate": 3e-3,
    "finetune_steps": 300,
    "eval_every": 100,
    "masks": "1:0",
    "lambda_c": 0.3,
    "lambda_d": 0.5,
    "lambda_lm": 0.2,
    "rerank": 1.0,
    "beam_size": 8,
}
# Sizes from the Texar model that the paper builds on; the schedule from the paper.
_PAPER = {
    "vocabulary_size": 10_000,
    "max_length": 20,
    "embedding_size": 100,
    "encoder_size": 700,
    "bidirectional": False,
    "hidden_size": 700,
    "attention": "bahdanau",
    "latent_size": 500,
    "code_size": 200,
    "classifier_size": 100,
    "filters": 128,
    "dropout": 0.5,
    "word_noise": 0.0,
    "lambda_c": 0.1,
    "learning_rate": 5e-4,
    "finetune_learning_rate": 5e-4,
    "warmup_steps": 0,
    "decay_to": 1.0,
    "batch_tokens": 640,
    "finetune_batch_tokens": 640,
    "pretrain_epochs": 10,
    "finetune_epochs": 5,
    "masks": "2:2,2:2,4:2,4:2,1:0",
    "feed": "gumbel",
    "temperature": 0.5,
    "pretrain_eval_every": 5000,
    "eval_every": 500,
}
# With no --data, this shrinks `small` and `best` to suit the generated reviews.
_DEMO = {
    "embedding_size": 64,
    "encoder_size": 64,
    "hidden_size": 128,
    "classifier_size": 32,
    "filters": 32,
    "batch_tokens": 500,
    "finetune_batch_tokens": 500,
    "learning_rate": 5e-3,
    "warmup_steps": 50,
    "pretrain_steps": 400,
    "pretrain_eval_every": 250,
    "finetune_steps": 120,
    "eval_every": 20,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class VAESettings(StyleSettings, SoftDecodeConfig, EarlyStoppingConfig, WidthConfig):
    TASK = "style_vae"

    lambda_d: float = option(0.1, "Weight of DEBLEU, which keeps the content.", at_least=0)
    lambda_c: float = option(1.5, "Weight of the classifier, which sets the style.", at_least=0)
    lambda_lm: float = option(0.0, "Weight of the language model as a discriminator.", at_least=0)
    lambda_z: float = option(
        0.0, "Weight of the term that keeps z readable from the output.", at_least=0
    )
    lambda_u: float = option(
        0.0, "Weight of generated text in the classifier's own training.", at_least=0
    )
    kl_weight: float = option(0.01, "Weight of the VAE's KL term.", at_least=0)
    kl_anneal_steps: int = option(
        0, "Pretraining steps over which that weight grows.", "pretraining", at_least=0
    )
    content_loss: str = option(
        "debleu", "The loss that --lambda_d weighs; ce is the control.", choices=("debleu", "ce")
    )
    debleu_on: str = option(
        "transfer",
        "The decode that DEBLEU compares with the source: in the other style, or in its own.",
        "finetuning",
        "content_loss",
        choices=("transfer", "reconstruction"),
    )
    word_noise: float = option(
        0.7, "How often reconstruction must restore a spoiled style word.", at_least=0, below=1
    )
    # The language model's weight in reranking.
    rerank_fluency: float = 1.0

    attention: str = option(
        "luong",
        "The decoder's view of the source. With none it has only z, and can write new sentences.",
        role="architecture",
        choices=("luong", "bahdanau", "none"),
    )
    language_model: bool = option(
        False,
        "Pretrain a language model too, for --lambda_lm and for reranking.",
        role="architecture",
    )
    bidirectional: bool = option(True, role="architecture")
    latent_size: int = option(32, role="architecture")
    code_size: int = option(64, role="architecture")
    classifier_size: int = option(64, role="architecture")
    filters: int = option(64, role="architecture")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_from and not self.added_terms:
            raise InputError(
                "With --init_from there is nothing to train. Raise --lambda_c above 0."
            )
        if self.lambda_u and not self.added_terms:
            raise InputError("--lambda_u acts only in fine-tuning. Raise --lambda_c above 0.")
        if self.content_loss != "debleu" and not self.lambda_d:
            raise InputError("--content_loss has no weight. Raise --lambda_d above 0.")
        if self.lambda_lm and not self.language_model:
            raise InputError(
                "--lambda_lm needs a language model. Leave out --nolanguage_model, and give as "
                "--init_from only a run that has one."
            )

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        values: dict[str, Any] = {"language_model": True} if given.get("lambda_lm") else {}
        if given.get("preset") == "paper":
            return values | _PAPER
        values |= _BEST if given.get("preset") == "best" else _SMALL
        return values | (_DEMO if given.get("data") is None else {})

    @property
    def added_terms(self) -> dict[str, float]:
        """What fine-tuning adds to the terms of pretraining."""
        terms = {
            "attribute": self.lambda_c,
            "debleu" if self.content_loss == "debleu" else "aligned_ce": self.lambda_d,
            "fluency": self.lambda_lm,
            "independence": self.lambda_z,
        }
        return {name: weight for name, weight in terms.items() if weight}

    def skipped_parts(self) -> dict[str, str]:
        parts = super().skipped_parts()
        if not self.added_terms:
            parts["finetuning"] = "--lambda_c=0 with --lambda_d=0 stops after pretraining, and so"
        if not self.lambda_d:
            parts["content_loss"] = "--lambda_d=0"
        return parts
