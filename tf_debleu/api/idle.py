"""Options that other choices leave nothing to do, and that would be ignored in silence."""

from collections.abc import Iterator

from tf_debleu.config.settings import Settings
from tf_debleu.registry import decodes_of
from tf_debleu.tasks.style.settings import StyleSettings
from tf_debleu.tasks.translation.settings import TranslationSettings

_OF_FILES = ("encoding", "text_column", "label_column")
_OF_SOFT_DECODES = ("feed", "temperature", "top_k", "free_length", "feedback_gradient")
_OF_SAMPLING = ("samples", "baseline")
_OF_PRETRAINING = (
    "pretrain_epochs",
    "pretrain_steps",
    "learning_rate",
    "batch_tokens",
    "kl_anneal_steps",
)
_OF_FINE_TUNING = (
    "finetune_epochs",
    "finetune_steps",
    "finetune_learning_rate",
    "finetune_batch_tokens",
    "finetune_dropout",
    "eval_every",
    "patience",
    "collapse_below",
    "masks",
    "ce_share",
    "round_size",
    "debleu_on",
    *_OF_SOFT_DECODES,
    *_OF_SAMPLING,
)


def idle(settings: Settings) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each such choice, as the subject of a sentence, with the names of those options."""
    if settings.data is None:
        yield "Without --data this is a demo, which", _OF_FILES
    if settings.init_from:
        yield "--init_from skips pretraining, and so", _OF_PRETRAINING
    elif choice := _against_fine_tuning(settings):
        yield f"{choice} stops after pretraining, and so", _OF_FINE_TUNING
    if isinstance(settings, TranslationSettings):
        yield f"--objective={settings.objective}", _of_other_objectives(settings.objective)
    if isinstance(settings, StyleSettings) and not settings.lambda_d:
        yield "--lambda_d=0", ("debleu_on",)


def _against_fine_tuning(settings: Settings) -> str | None:
    match settings:
        case TranslationSettings(objective="ce"):
            return "--objective=ce"
        case StyleSettings(preset="fluent"):
            return None if settings.rounds else "--rounds=0"
        case StyleSettings() if not settings.added_terms:
            return "--lambda_c=0 with --lambda_d=0"
    return None


def _of_other_objectives(name: str) -> tuple[str, ...]:
    decodes = decodes_of(name)
    return (
        *(() if "soft" in decodes else _OF_SOFT_DECODES),
        *(() if "sampled" in decodes else _OF_SAMPLING),
        *(["baseline"] if name == "mrt" else []),
        *(["ce_share", "finetune_dropout"] if decodes == {"forced"} else []),
    )
