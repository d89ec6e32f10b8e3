"""The tables of models, objectives, rewards and tasks. A new one is a file and a line here.

Code is named as `module:attribute`, so that flags are checked before TensorFlow is imported.
"""

import pkgutil
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from tf_debleu.errors import InputError

Entry = TypeVar("Entry")

# Translators that start from random weights. Each is a `contracts.TextModel`.
MODELS = {
    "lstm": "tf_debleu.tasks.translation.lstm:LSTMTranslator",
    "transformer": "tf_debleu.tasks.translation.transformer:TransformerTranslator",
}


class Architecture(NamedTuple):
    model: str  # a `models.pretrained.PretrainedModel`
    # The sets of files that can hold its tokenizer. The first that a folder has is read.
    tokenizer_files: tuple[tuple[str, ...], ...]
    tokenizer_classes: tuple[str, ...]  # as `transformers` names them, the default first
    learning_rate: float
    freeze: str = "embeddings"
    language_token: str | None = None  # a pattern
    byte_level: bool = False  # whether its tokenizer spells any text in bytes


_JSON, _ANY_CLASS = ("tokenizer.json",), ("PreTrainedTokenizer", "TokenizersBackend")
_T5_TOKENIZER = (_JSON, ("spiece.model",)), ("T5Tokenizer", "MT5Tokenizer", *_ANY_CLASS)
# Pretrained models, by the `model_type` in their config.json. Most have their embeddings frozen:
# T5's are so large that Adam's steps hardly change them, and the translators' fill much memory.
ARCHITECTURES = {
    "t5": Architecture("tf_debleu.models.t5:T5", *_T5_TOKENIZER, 7e-4),
    "mt5": Architecture("tf_debleu.models.t5:MT5", *_T5_TOKENIZER, 7e-4),
    "bart": Architecture(
        "tf_debleu.models.bart:Bart",
        (_JSON, ("vocab.json", "merges.txt")),
        ("BartTokenizer", "RobertaTokenizer", *_ANY_CLASS),
        5e-5,
        freeze="none",
        byte_level=True,
    ),
    "marian": Architecture(
        "tf_debleu.models.marian:Marian",
        (("source.spm", "target.spm", "vocab.json"),),
        ("MarianTokenizer",),
        5e-5,
        language_token=r">>[\w-]+<<",
    ),
    "m2m_100": Architecture(
        "tf_debleu.models.multilingual:M2M100",
        (("vocab.json", "sentencepiece.bpe.model"), _JSON),
        ("M2M100Tokenizer", "NllbTokenizer"),
        5e-5,
        language_token=r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}",
    ),
    "mbart": Architecture(
        "tf_debleu.models.multilingual:MBart",
        (_JSON, ("sentencepiece.bpe.model",)),
        ("MBartTokenizer", "MBart50Tokenizer"),
        3e-5,
        language_token=r"[a-z]{2}_[A-Z]{2}",
    ),
}


class Objective(NamedTuple):
    """A soft objective is a function of a `losses.ngrams.Comparison` and of `options`.

    Any other is a function of a batch's `TranslationTerms`.
    """

    function: str
    decode: Literal["forced", "sampled", "soft"]
    options: Mapping[str, str] = {}  # keyword -> the setting that gives it

    @property
    def step_cost(self) -> float:
        """About how long a step takes, where one of cross-entropy takes 1."""
        return {"forced": 1.0, "soft": 1.4, "sampled": 4.5}[self.decode]


OBJECTIVES = {
    "ce": Objective("tf_debleu.tasks.translation.terms:cross_entropy_term", "forced"),
    "reinforce": Objective("tf_debleu.tasks.translation.terms:reinforce_term", "sampled"),
    "mixer": Objective("tf_debleu.tasks.translation.terms:reinforce_term", "sampled"),
    "mrt": Objective("tf_debleu.tasks.translation.terms:minimum_risk_term", "sampled"),
    "debleu": Objective("tf_debleu.losses.bleu:debleu", "soft", {"weights": "order_weights"}),
    "debleu_forced": Objective("tf_debleu.tasks.translation.terms:forced_debleu_term", "forced"),
    "lower_bound": Objective("tf_debleu.losses.bleu:lower_bound", "soft"),
    "soft_bleu": Objective("tf_debleu.losses.bleu:soft_bleu", "soft"),
    "lcs": Objective("tf_debleu.losses.lcs:lcs", "soft"),
    "eisl": Objective("tf_debleu.losses.eisl:eisl", "soft"),
    "bag_of_ngrams": Objective("tf_debleu.losses.bag_of_ngrams:bag_of_ngrams", "soft"),
}
# Objectives that weigh several of those equally. A soft one comes first, and gives the phases.
MIXTURES = {"debleu_reinforce": ("debleu", "reinforce")}
# In place of an objective: a short trial on dev chooses among the candidates.
AUTO, CANDIDATES = "auto", ("ce", "debleu", "debleu_forced")

# Each maps ids `[B, T]`, references `[B, R, J]` and their tokenizer to scores `[B]`. All but
# BLEU are `TextReward`s, whose mean on dev then chooses the weights.
REWARDS = {
    "bleu": "tf_debleu.objectives.rewards:sentence_bleu",
    "chrf": "tf_debleu.objectives.text_rewards:chrf",
    "rouge_l": "tf_debleu.objectives.text_rewards:rouge_l",
}
# What a run stores in place of a user's own function.
OWN_REWARD = "function"


class TaskEntry(NamedTuple):
    trainer: str  # its command
    settings: str  # a `config.settings.Settings`
    task: str  # a `tasks.task.Task`
    generator: str  # an `inference.generator.Generator`
    model: str | None = None  # a `TextModel`, unless the `model` setting chooses one


# If a command has several tasks, it runs the first whose settings say that it `is_asked_for`.
TASKS = {
    "translation": TaskEntry(
        "translation",
        "tf_debleu.tasks.translation.settings:TranslationSettings",
        "tf_debleu.tasks.translation.task:Translation",
        "tf_debleu.tasks.translation.generator:TextTranslator",
    ),
    "fluent": TaskEntry(
        "style_transfer",
        "tf_debleu.tasks.fluent.settings:FluentSettings",
        "tf_debleu.tasks.fluent.task:FluentTransfer",
        "tf_debleu.tasks.fluent.generator:FluentRewriter",
        "tf_debleu.tasks.fluent.model:FluentModel",
    ),
    "style_vae": TaskEntry(
        "style_transfer",
        "tf_debleu.tasks.style_vae.settings:VAESettings",
        "tf_debleu.tasks.style_vae.task:VAETransfer",
        "tf_debleu.tasks.style_vae.generator:TextRewriter",
        "tf_debleu.tasks.style_vae.model:StyleVAE",
    ),
}
TRAINERS = dict.fromkeys(entry.trainer for entry in TASKS.values())


def look_up(table: Mapping[str, Entry], name: object, kind: str) -> Entry:
    if not isinstance(name, str) or name not in table:
        raise InputError(f"There is no {kind} named {name!r}. Give one of: {', '.join(table)}.")
    return table[name]


def imported(code: str) -> Any:
    """What an entry names. Only the tables supply `code`: a run's files hold their keys alone."""
    return pkgutil.resolve_name(code)


def terms_of(objective: str) -> tuple[str, ...]:
    return CANDIDATES if objective == AUTO else MIXTURES.get(objective, (objective,))


def decodes_of(objective: str) -> set[str]:
    return {OBJECTIVES[name].decode for name in terms_of(objective) if name in OBJECTIVES}


def settings_classes(trainer: object) -> list[Any]:
    """Those of all the tasks that a command has."""
    look_up(TRAINERS, trainer, "trainer")
    return [imported(entry.settings) for entry in TASKS.values() if entry.trainer == trainer]


def settings_class(trainer: object, given: Mapping[str, Any]) -> Any:
    """That of the task which a command runs with these flags."""
    return next(kind for kind in settings_classes(trainer) if kind.is_asked_for(given))
