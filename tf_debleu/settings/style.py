"""Settings and presets of the style transfer trainer."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tf_debleu.errors import InputError
from tf_debleu.settings.common import Settings, option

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
    "pretrain_eval_every": 200,
    "finetune_steps": 120,
    "eval_every": 20,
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class StyleSettings(Settings):
    TASK = "style_transfer"
    ARCHITECTURE = (
        "vocabulary_size",
        "embedding_size",
        "encoder_size",
        "bidirectional",
        "hidden_size",
        "attention",
        "latent_size",
        "code_size",
        "classifier_size",
        "filters",
    )

    text_column: str | None = option(None, "The table's column of sentences.")
    label_column: str | None = option(None, "The table's column of styles.")
    preset: str = option("small", "Sizes and schedule.", choices=("small", "paper"))
    lambda_d: float = option(0.1, "Weight of DEBLEU, which keeps the content.", at_least=0)
    lambda_c: float = option(1.5, "Weight of the classifier, which sets the style.", at_least=0)
    kl_weight: float = option(0.01, "Weight of the VAE's KL term.", at_least=0)
    debleu_on: str = option(
        "transfer",
        "The decode that DEBLEU compares with the source: in the other style, or in its own.",
        choices=("transfer", "reconstruction"),
    )
    word_noise: float = option(
        0.7, "How often reconstruction must restore a spoiled style word.", at_least=0, below=1
    )

    bidirectional: bool = True
    attention: str = "luong"
    latent_size: int = 32
    code_size: int = 64
    classifier_size: int = 64
    filters: int = 64
    # Rarer words stay outside the vocabulary, and teach the model to carry such words through.
    min_count: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_from and not (self.lambda_c or self.lambda_d):
            raise InputError(
                "With --init_from there is nothing to train. Raise --lambda_c above 0."
            )

    @classmethod
    def preset_values(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("preset") == "paper":
            return dict(_PAPER)
        return _SMALL | (_DEMO if given.get("data") is None else {})
