"""Options of a stage that a run skips, which would otherwise be ignored in silence."""

from tf_debleu.settings.common import Settings
from tf_debleu.settings.style import StyleSettings
from tf_debleu.settings.translation import TranslationSettings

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
    "feed",
    "temperature",
    "top_k",
    "free_length",
    "feedback_gradient",
    "ce_share",
    "samples",
    "baseline",
    "round_size",
)


def idle(settings: Settings) -> dict[str, tuple[str, ...]]:
    """The options' names, by the choice that leaves them nothing to do."""
    match settings:
        case Settings(init_from=str(start)) if start:
            return {"--init_from skips pretraining, and so": _OF_PRETRAINING}
        case TranslationSettings(objective="ce"):
            choice = "--objective=ce"
        case StyleSettings(preset="fluent", rounds=0):
            choice = "--rounds=0"
        case StyleSettings() if settings.preset != "fluent" and not settings.added_terms:
            choice = "--lambda_c=0 with --lambda_d=0"
        case _:
            return {}
    return {f"{choice} stops after pretraining, and so": _OF_FINE_TUNING}
