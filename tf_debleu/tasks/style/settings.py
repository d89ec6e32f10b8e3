"""Settings and presets of the style transfer trainer."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

from tf_debleu.config.settings import NEWEST_RECIPE, Settings, option
from tf_debleu.corpora import LabelledCorpus, load_labelled
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.labelled import Sentences, load_sentences
from tf_debleu.errors import InputError
from tf_debleu.registry import Architecture

MAX_STRENGTH = 10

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
_BEST = {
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
# Its architecture gives the rates.
_FLUENT = {
    "model": "hf://facebook/bart-base",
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
    "finetune_steps": 150,
    "eval_every": 150,
    "dev_size": 300,
    "rerank": 1.0,
    "beam_size": 8,
    "length_penalty": 0.0,
}
_FLUENT_DEMO = {"pretrain_steps": 100, "finetune_steps": 20, "round_size": 200, "dev_size": 60}
_OF_THE_VAE = (
    "embedding_size",
    "encoder_size",
    "hidden_size",
    "attention",
    "language_model",
    "lambda_c",
    "lambda_d",
    "lambda_lm",
    "lambda_z",
    "lambda_u",
    "kl_weight",
    "kl_anneal_steps",
    "content_loss",
    "debleu_on",
    "word_noise",
    "masks",
    "feed",
    "temperature",
    "top_k",
    "feedback_gradient",
    "free_length",
    "patience",
    "collapse_below",
)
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
    """Trains a model that rewrites sentences in another style, then scores and exports it.

    tf-debleu style_transfer --data=yelp --lambda_d=0.1
    """

    TASK = "style_transfer"
    MAIN_SCORES = ("accuracy", "self_bleu")
    ARCHITECTURE = (
        "model",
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
        "language_model",
    )

    text_column: str | None = option(None, "The table's column of sentences.")
    label_column: str | None = option(
        None, "The table's column of styles, or several, between commas."
    )
    preset: str = option(
        "small",
        "Sizes and schedule. fluent starts from a pretrained model, and writes the best text.",
        choices=("small", "paper", "best", "fluent"),
    )
    model: str | None = option(
        None, "The pretrained model of --preset=fluent: hf://OWNER/NAME, or a folder."
    )
    rounds: int = option(
        1, "How often --preset=fluent trains on its own best rewrites.", at_least=0, below=101
    )
    round_size: int = option(2000, "Sentences that it rewrites for each round.", at_least=1)
    twins: bool = option(
        False, "Let --preset=fluent learn from sentences that say the same thing in two styles."
    )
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
    kl_anneal_steps: int = option(0, "Pretraining steps over which that weight grows.", at_least=0)
    content_loss: str = option(
        "debleu", "The loss that --lambda_d weighs; ce is the control.", choices=("debleu", "ce")
    )
    debleu_on: str = option(
        "transfer",
        "The decode that DEBLEU compares with the source: in the other style, or in its own.",
        choices=("transfer", "reconstruction"),
    )
    attention: str = option(
        "luong",
        "The decoder's view of the source. With none it has only z, and can write new sentences.",
        choices=("luong", "bahdanau", "none"),
    )
    language_model: bool = option(
        False, "Pretrain a language model too, for --lambda_lm and for reranking."
    )
    rerank: float = option(
        0.0, "The classifier's weight in choosing among the beams. 0: no reranking.", at_least=0
    )
    word_noise: float = option(
        0.7, "How often reconstruction must restore a spoiled style word.", at_least=0, below=1
    )

    bidirectional: bool = True
    rerank_fluency: float = 1.0
    latent_size: int = 32
    code_size: int = 64
    classifier_size: int = 64
    filters: int = 64
    # Rarer words stay outside the vocabulary, and teach the model to carry such words through.
    min_count: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.preset == "fluent":
            self._check_fluent()
        elif self.model:
            raise InputError(f"--preset={self.preset} takes no --model. Give --preset=fluent.")
        else:
            self._check_terms()

    def _check_fluent(self) -> None:
        if self.model in (None, "", "style_vae"):
            raise InputError(
                "--preset=fluent needs a pretrained --model, or a fluent run as --init_from."
            )
        if self.init_from and not self.rounds:
            raise InputError("With --init_from there is nothing to train. Raise --rounds above 0.")
        if self.strategy == "multi_worker" or self.jit_compile:
            raise InputError(
                "--preset=fluent makes its pairs as it goes, on one machine and in many shapes. "
                "Leave out --strategy=multi_worker and --jit_compile."
            )

    def _check_terms(self) -> None:
        if self.init_from and not self.added_terms:
            raise InputError(
                "With --init_from there is nothing to train. Raise --lambda_c above 0."
            )
        if self.lambda_u and not self.added_terms:
            raise InputError("--lambda_u acts only in fine-tuning. Raise --lambda_c above 0.")
        if self.content_loss != "debleu" and not self.lambda_d:
            raise InputError("--content_loss has no weight. Raise --lambda_d above 0.")
        if self.lambda_lm and not self.language_model:
            raise InputError("--lambda_lm needs a language model. Leave out --nolanguage_model.")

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

    @property
    def model_name(self) -> str:
        return self.model or "style_vae"

    def unused(self) -> tuple[str, ...]:
        return _OF_THE_VAE if self.model else ("rounds", "round_size", "twins")

    def load_corpus(self, data: Any, notify: Callable[[str], None]) -> tuple[Self, LabelledCorpus]:
        return self, load_labelled(
            data,
            encoding=self.encoding,
            text_column=self.text_column,
            label_column=self.label_column,
            notify=notify,
        )

    def load_split(
        self, data: Any, split: str | None, notify: Callable[[str], None]
    ) -> tuple[str, Sentences]:
        reader = Reader(self.encoding, notify)
        found = load_sentences(data, split, reader, self.text_column, self.label_column)
        return found.split, found

    @classmethod
    def preset_values(
        cls, given: Mapping[str, Any], architecture: Architecture | None
    ) -> dict[str, Any]:
        if given.get("preset", "fluent" if given.get("model") else None) == "fluent":
            rate = 2 * architecture.learning_rate if architecture else 1.0
            rates = {"preset": "fluent", "learning_rate": rate, "finetune_learning_rate": rate / 3}
            rates |= {} if given.get("recipe") == 1 else {"recipe": NEWEST_RECIPE, "twins": True}
            return _FLUENT | rates | (_FLUENT_DEMO if given.get("data") is None else {})
        values: dict[str, Any] = {"language_model": True} if given.get("lambda_lm") else {}
        if given.get("preset") == "paper":
            return values | _PAPER
        values |= _SMALL | (_BEST if given.get("preset") == "best" else {})
        return values | (_DEMO if given.get("data") is None else {})
