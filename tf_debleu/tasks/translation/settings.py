"""Settings and presets of the translation trainer."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

from tf_debleu.config.settings import NEWEST_RECIPE, Settings, option
from tf_debleu.corpora import ParallelCorpus, load_parallel
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.parallel import load_segments
from tf_debleu.corpora.references import Segments
from tf_debleu.errors import InputError
from tf_debleu.registry import (
    MIXTURES,
    MODELS,
    OBJECTIVES,
    OWN_REWARD,
    REWARDS,
    Architecture,
    decodes_of,
    terms_of,
)

_SMALL: dict[str, Any] = {
    "learning_rate": 3e-3,
    "pretrain_epochs": 10,
    "anneal_epochs": 0.5,
    "finetune_steps": 120,
    "eval_every": 20,
}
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


# For a pretrained model: under an hour of t5-small on two cores. Its architecture gives the rates.
_PRETRAINED: dict[str, Any] = {
    "dropout": 0.1,
    "label_smoothing": 0.0,
    "max_length": 256,
    "batch_tokens": 500,
    "pretrain_epochs": 3,
    "pretrain_steps": 1500,
    "fewest_steps": 100,
    "pretrain_eval_every": 250,
    "warmup_steps": 50,
    "decay_to": 0.02,
    "anneal_epochs": 0,
    "dev_size": 300,
    "finetune_batch_tokens": 500,
    "finetune_steps": 60,
    "eval_every": 30,
    "masks": "1:0",
}

# Recipe 2 lies over those values, which stay as they are for the runs that began with them.
_STEADY_TUNING = {
    "recipe": NEWEST_RECIPE,
    "masks": "1:0",
    "finetune_warmup_steps": 20,
    "finetune_dropout": True,
    "batch_by_source": True,
    "average_weights": True,
    "sample_temperature": 0.7,
}
_SMALL_TUNING = {"finetune_steps": 300, "finetune_learning_rate": 3e-4, "eval_every": 150}
_DEMO_TUNING = {"finetune_steps": 400, "finetune_learning_rate": 5e-4, "eval_every": 200}
_SIZES = ("embedding_size", "encoder_size", "hidden_size", "layers", "heads")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TranslationSettings(Settings):
    """Trains a model on pairs of texts with cross-entropy, fine-tunes it, scores and exports it.

    tf-debleu translation --data=multi30k --objective=ce --run_dir=runs/ce
    tf-debleu translation --data=multi30k --objective=debleu --init_from=runs/ce
    tf-debleu translation --data=pairs.csv --model=hf://google-t5/t5-small
    """

    TASK = "translation"
    MAIN_SCORES = ("bleu",)
    INCIDENTAL = (*Settings.INCIDENTAL, "control")
    ARCHITECTURE = (
        "source",
        "target",
        "model",
        "prefix",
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
    model: str = option(
        "lstm",
        f"{' or '.join(MODELS)}, from scratch; or a pretrained T5 or BART, as hf://OWNER/NAME or "
        "a folder. A pretrained model has its own defaults.",
    )
    prefix: str = option("", "Text that a pretrained model reads before each source.")
    freeze: str = option(
        "none",
        "What of a pretrained model is not trained, which saves time and memory: its embeddings; "
        "those and the encoder's lower half; or those and all the encoder.",
        choices=("none", "embeddings", "lower", "encoder"),
    )
    attention: str = option("luong", "The LSTM's attention.", choices=("luong", "bahdanau"))
    tokens: str = option("subwords", "What the vocabularies hold.", choices=("subwords", "words"))
    objective: str = option(
        "debleu",
        "What to fine-tune with after cross-entropy. ce alone stops after pretraining; with "
        "--init_from it is the control.",
        choices=(*OBJECTIVES, *MIXTURES),
    )
    reward: str = option(
        "bleu",
        "What reinforce, mixer and mrt maximise, and what chooses the weights on dev. "
        f"{OWN_REWARD} stands for one given from Python.",
        choices=(*REWARDS, OWN_REWARD),
    )
    control: bool = option(
        False,
        "Also fine-tune the same start with cross-entropy, in the run's control/, and compare.",
    )
    target_noise: float = option(
        0.0,
        "For experiments: shuffle the words of each training target, drop this share of them, and "
        "insert as many.",
        at_least=0,
        below=1,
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
    finetune_warmup_steps: int = 0
    batch_by_source: bool = False
    average_weights: bool = False
    sample_temperature: float = 1.0
    choose_length_penalty: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model == "transformer" and self.embedding_size % self.heads:
            raise InputError(
                f"--heads={self.heads} does not divide --embedding_size={self.embedding_size}. "
                "Change one of them."
            )
        if self.model not in MODELS and self.preset == "paper":
            raise InputError(
                f"--model={self.model} cannot be used with --preset=paper, which trains from "
                f"scratch. Give one of {', '.join(MODELS)}, or leave out --preset."
            )
        if self.reward != "bleu" and "soft" in decodes_of(self.objective):
            raise InputError(
                f"--objective={self.objective} takes no reward. Give --objective=reinforce or mrt."
            )
        if self.reward != "bleu" and self.jit_compile:
            raise InputError("That reward reads text, which XLA cannot. Drop --jit_compile.")
        if self.control and self.strategy == "multi_worker":
            raise InputError(
                "--control trains on one machine. Give --nocontrol, and then train --objective=ce "
                "with this run as --init_from."
            )
        if self.control and self.objective == "ce":
            raise InputError("--objective=ce is the control itself. Give another, or --nocontrol.")
        has_baseline = self.terms().keys() & {"reinforce", "mixer"}
        if has_baseline and self.baseline == "mean" and self.samples < 2:
            raise InputError(
                "--baseline=mean needs a second sample to compare with. "
                "Give --samples=2 or more, or --baseline=greedy."
            )

    def as_control(self, run_dir: str) -> Self:
        """More cross-entropy from the weights that the run in `run_dir` began to fine-tune."""
        start: dict[str, Any] = {"init_from": run_dir, "init_weights": "pretrained"}
        return dataclasses.replace(self, objective="ce", ce_share=0.0, control=False, **start)

    def terms(self) -> dict[str, float]:
        """The weighted terms of fine-tuning."""
        share = 0.0 if self.objective == "ce" else self.ce_share
        names = terms_of(self.objective)
        return dict.fromkeys(names, (1 - share) / len(names)) | ({"ce": share} if share else {})

    @property
    def model_name(self) -> str:
        return self.model

    def load_corpus(self, data: Any, notify: Callable[[str], None]) -> tuple[Self, ParallelCorpus]:
        corpus = load_parallel(
            data, self.source, self.target, encoding=self.encoding, notify=notify
        )
        return dataclasses.replace(self, source=corpus.source, target=corpus.target), corpus

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Segments]:
        return load_segments(data, self.source, self.target, split, Reader(self.encoding, notify))

    def unused(self) -> tuple[str, ...]:
        if self.model not in MODELS:
            return (*_SIZES, "attention", "tokens", "vocabulary_size")
        of_model = {"lstm": ("layers", "heads"), "transformer": ("encoder_size", "attention")}
        return ("prefix", "freeze", *of_model.get(self.model, ()))

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        second = given.get("recipe") != 1 and given.get("preset") != "paper"
        on_real_data = second and not architecture and given.get("data") is not None
        usual = "debleu_reinforce" if on_real_data else "debleu"
        # DEBLEU is BLEU, so another reward needs a sampled objective.
        usual = usual if given.get("reward", "bleu") == "bleu" else "reinforce"
        transformer, name = given.get("model") == "transformer", given.get("objective", usual)
        decoding = _SMALL_SOFT_DECODE if "soft" in decodes_of(name) else {}
        decoding = decoding | ({"top_k": 8} if "debleu" in terms_of(name) else {})
        if architecture:
            rate = architecture.learning_rate
            values = _PRETRAINED | decoding
            values |= {"learning_rate": rate, "finetune_learning_rate": rate / 20}
            # Differentiating through the loop would add up every weight's gradient at each token.
            values |= {"feedback_gradient": given.get("feed") == "gumbel"}
            values |= {"pretrain_steps": 100} if given.get("data") is None else {}
        elif given.get("preset") == "paper":
            values = _PAPER | (_PAPER_TRANSFORMER if transformer else {})
        else:
            values = _SMALL | (_SMALL_TRANSFORMER if transformer else {}) | decoding
            values |= _DEMO if given.get("data") is None else {}
        if second:
            values = values | _second_recipe(given, name, architecture)
        own_length = given.keys() & {"pretrain_epochs", "pretrain_steps"}
        return values | {"objective": name} | ({"fewest_steps": 0} if own_length else {})


def _second_recipe(
    given: Mapping[str, Any], objective: str, architecture: Architecture | None
) -> dict[str, Any]:
    values = dict[str, Any](_STEADY_TUNING)
    # With no mask, the gradient through the fed-back tokens explodes. Gumbel noise needs it.
    values["feedback_gradient"] = given.get("feed") == "gumbel"
    values["choose_length_penalty"] = "length_penalty" not in given
    if objective == "mixer":  # Its gold prefix shrinks from phase to phase.
        del values["masks"]
    if architecture:
        values["freeze"] = architecture.freeze
    elif given.get("data") is not None:
        values |= _SMALL_TUNING
    else:
        values |= _DEMO_TUNING
        if "soft" in decodes_of(objective):  # With no mask, some seeds learn to misplace words.
            values["masks"] = "2:2"
        # On the demo's clean sentences, cross-entropy leaves nothing to gain.
        if objective != "ce" and not given.get("init_from"):
            values |= {"target_noise": 0.1, "control": given.get("strategy") != "multi_worker"}
    return values
