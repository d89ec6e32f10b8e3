"""Settings and presets of the translation trainer."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tf_debleu.errors import InputError
from tf_debleu.settings.common import Settings, option

SOFT_OBJECTIVES = ("debleu", "lower_bound", "soft_bleu", "lcs", "eisl", "bag_of_ngrams")
SAMPLED_OBJECTIVES = ("reinforce", "mixer", "mrt")

_SMALL: dict[str, Any] = {
    "learning_rate": 3e-3,
    "pretrain_epochs": 10,
    "anneal_epochs": 0.5,
    "finetune_steps": 120,
    "eval_every": 20,
}
# The best of the dev trials in benchmarks/translation.py.
_SMALL_SOFT_DECODE = {"free_length": True, "finetune_dropout": True, "temperature": 0.5}
_SMALL_TRANSFORMER = {
    "hidden_size": 512,
    "learning_rate": 2e-3,
    "warmup_steps": 400,
    "dropout": 0.15,
}
_DEMO = {
    "embedding_size": 64,
    "encoder_size": 64,
    "hidden_size": 128,
    "layers": 1,
    "dropout": 0.1,
    "batch_tokens": 500,
    "finetune_batch_tokens": 500,
    "learning_rate": 5e-3,
    "warmup_steps": 50,
    "pretrain_epochs": None,
    "pretrain_steps": 500,
    "pretrain_eval_every": 100,
    "anneal_epochs": 0.25,
    "finetune_steps": 90,
    "eval_every": 30,
}
# The authors' medium model. Their batches of 80 and 160 sentences are given in tokens, and the
# epochs are only caps: every phase ends after 10,000 steps without a better dev BLEU.
_PAPER = {
    "tokens": "words",
    "vocabulary_size": 32_000,
    "max_length": 50,
    "embedding_size": 256,
    "encoder_size": 256,
    "label_smoothing": 0.0,
    "learning_rate": 1e-3,
    "warmup_steps": 0,
    "decay_to": 1.0,
    "anneal_learning_rate": 1e-5,
    "finetune_learning_rate": 1e-5,
    "temperature": 1.0,
    "batch_tokens": 1600,
    "finetune_batch_tokens": 3200,
    "pretrain_epochs": 100,
    "anneal_epochs": 100,
    "finetune_epochs": 300,
    "eval_every": 500,
    "pretrain_patience": 20,
    "patience": 20,
}
_PAPER_TRANSFORMER = {
    "layers": 6,
    "embedding_size": 512,
    "hidden_size": 2048,
    "dropout": 0.1,
    "learning_rate": 5e-4,
    "warmup_steps": 4000,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TranslationSettings(Settings):
    TASK = "translation"
    ARCHITECTURE = (
        "source",
        "target",
        "model",
        "attention",
        "tokens",
        "vocabulary_size",
        "layers",
        "heads",
        "embedding_size",
        "encoder_size",
        "hidden_size",
    )

    source: str | None = option(None, "The language to translate from, as the data names it.")
    target: str | None = option(None, "The language to translate into.")
    preset: str = option("small", "Sizes and schedule.", choices=("small", "paper"))
    model: str = option("lstm", "The network.", choices=("lstm", "transformer"))
    attention: str = option("luong", "The LSTM's attention.", choices=("luong", "bahdanau"))
    tokens: str = option("subwords", "What the vocabularies hold.", choices=("subwords", "words"))
    objective: str = option(
        "debleu",
        "What to fine-tune with after cross-entropy. ce alone stops after pretraining; with "
        "--init_from it is the control.",
        choices=("ce", *SAMPLED_OBJECTIVES, *SOFT_OBJECTIVES),
    )
    label_smoothing: float = option(0.1, "Cross-entropy's label smoothing.", at_least=0, below=1)
    ce_share: float = option(
        0.0, "The share of cross-entropy in the fine-tuning loss.", at_least=0, below=1
    )
    finetune_dropout: bool = option(False, "Keep dropout on in sequence-level objectives.")
    samples: int = option(4, "Samples a sentence for reinforce, mixer and mrt.", at_least=1)
    baseline: str = option(
        "mean",
        "What reinforce and mixer subtract from a reward: the other samples' mean, or the greedy "
        "decode's.",
        choices=("mean", "greedy"),
    )
    layers: int = option(3, "Blocks on each side of a Transformer.", at_least=1, below=101)
    heads: int = option(4, "Attention heads of a Transformer.", at_least=1)

    anneal_epochs: float = 1
    anneal_learning_rate: float = 1e-4
    pretrain_patience: int = 5
    # The preset's epochs of a tiny corpus would teach nothing.
    fewest_steps: int = 500
    mrt_sharpness: float = 0.005

    def __post_init__(self) -> None:
        super().__post_init__()
        baseline_needs_others = self.objective in ("reinforce", "mixer") and self.baseline == "mean"
        if baseline_needs_others and self.samples < 2:
            raise InputError(
                "--baseline=mean needs a second sample to compare with. "
                "Give --samples=2 or more, or --baseline=greedy."
            )

    @classmethod
    def preset_values(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        transformer = given.get("model") == "transformer"
        if given.get("preset") == "paper":
            values = _PAPER | (_PAPER_TRANSFORMER if transformer else {})
        else:
            values = _SMALL | (_SMALL_TRANSFORMER if transformer else {})
            objective = given.get("objective", "debleu")
            values |= _SMALL_SOFT_DECODE if objective in SOFT_OBJECTIVES else {}
            values |= {"top_k": 8} if objective == "debleu" else {}
            values |= _DEMO if given.get("data") is None else {}
        own_length = given.keys() & {"pretrain_epochs", "pretrain_steps"}
        return values | ({"fewest_steps": 0} if own_length else {})
