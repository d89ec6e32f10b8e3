"""The translation presets: where each differs from the defaults in `settings.py`."""

from collections.abc import Mapping
from typing import Any

from tf_debleu.registry import AUTO, Architecture, decodes_of, terms_of

# Fine-tuning, in all presets but the paper's. docs/translation.md gives the reasons.
_FINETUNING: dict[str, Any] = {
    "masks": "1:0",
    "finetune_warmup_steps": 20,
    "finetune_dropout": True,
    "batch_by_source": True,
    "average_weights": True,
    "sample_temperature": 0.7,
    "length_penalty": None,
    "word_reward": None,
    "length_price": True,
}
_SMALL = _FINETUNING | {
    "objective": AUTO,
    "learning_rate": 3e-3,
    "pretrain_epochs": 10,
    "anneal_epochs": 0.5,
    "finetune_epochs": 0.5,
    "fewest_finetune_steps": 300,
    "finetune_learning_rate": 3e-4,
    "eval_every": 150,
}
_SMALL_TRANSFORMER = {
    "hidden_size": 512,
    "learning_rate": 2e-3,
    "warmup_steps": 400,
    "dropout": 0.15,
}
_DEMO = _FINETUNING | {
    "embedding_size": 64,
    "encoder_size": 64,
    "hidden_size": 128,
    "layers": 1,
    "dropout": 0.1,
    "batch_tokens": 500,
    "finetune_batch_tokens": 500,
    "learning_rate": 5e-3,
    "warmup_steps": 50,
    "pretrain_steps": 500,
    "pretrain_eval_every": 100,
    "anneal_epochs": 0.25,
    "finetune_steps": 400,
    "finetune_learning_rate": 5e-4,
    "eval_every": 200,
}
# Dev ends cross-entropy long before these epochs, so a short phase at a low rate follows it.
_PRETRAINED = _FINETUNING | {
    "objective": AUTO,
    "dropout": 0.1,
    "label_smoothing": 0.0,
    "max_length": 1024,
    "batch_tokens": 500,
    "batch_follows_device": True,
    "pretrain_epochs": 20,
    "fewest_steps": 100,
    "pretrain_eval_every": 1000,
    "evaluations_follow_data": True,
    "pretrain_patience": 3,
    "warmup_steps": 50,
    "decay_to": 0.02,
    "anneal_epochs": 0.25,
    "dev_size": 300,
    "finetune_batch_tokens": 500,
    "finetune_epochs": 0.1,
    "fewest_finetune_steps": 60,
    "eval_every": 30,
}
# The authors' medium model. Their batches of 80 and 160 sentences are given in tokens, and the
# epochs are only caps: every phase ends after 10,000 steps without a better dev BLEU.
_PAPER: dict[str, Any] = {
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


def preset_values(given: Mapping[str, Any], architecture: Architecture | None) -> dict[str, Any]:
    """The preset that the flags `given` ask for, fitted to their model and objective."""
    is_transformer, is_demo = given.get("model") == "transformer", given.get("data") is None
    if given.get("preset") == "paper":
        values = _PAPER | (_PAPER_TRANSFORMER if is_transformer else {})
    elif architecture:
        rate = architecture.learning_rate
        values = _PRETRAINED | {"learning_rate": rate, "finetune_learning_rate": rate / 20}
        values |= {"anneal_learning_rate": given.get("learning_rate", rate) / 10}
        values |= {"freeze": architecture.freeze} | ({"pretrain_steps": 100} if is_demo else {})
        # With a length that is known beforehand, the rate has decayed by the end.
        lengths = {"pretrain_epochs", "pretrain_steps", "max_steps", "time_limit"}
        if is_demo or given.keys() & lengths:
            values["anneal_epochs"] = 0
    else:
        values = (
            _DEMO.copy() if is_demo else _SMALL | (_SMALL_TRANSFORMER if is_transformer else {})
        )
    if given.get("reward", "bleu") != "bleu":  # Only a sampled objective can use another reward.
        values["objective"] = "reinforce"
    if "length_penalty" in given:  # A word reward would overrule it.
        values["word_reward"] = 0.0
    if given.get("preset") == "paper":
        return values
    objective = given.get("objective", values.get("objective", "debleu"))
    values |= _of_objective(objective, given)
    return values | (_of_demo(objective, given) if is_demo and not architecture else {})


def _of_objective(objective: str, given: Mapping[str, Any]) -> dict[str, Any]:
    # With no mask, the gradient through the fed-back tokens explodes. Gumbel noise needs it.
    values: dict[str, Any] = {"feedback_gradient": given.get("feed") == "gumbel"}
    if "soft" in decodes_of(objective):
        values |= {"free_length": True, "temperature": 0.5}
    if objective == "debleu_forced":
        values["temperature"] = 0.5
    if "debleu" in terms_of(objective):
        values["top_k"] = 8
    if objective == "mixer":  # It has a phase for each mask, and a shorter gold prefix in each.
        values["masks"] = "2:2,4:2,1:0"
    return values


def _of_demo(objective: str, given: Mapping[str, Any]) -> dict[str, Any]:
    # With no mask, some seeds learn to misplace words.
    values: dict[str, Any] = {"masks": "2:2"} if "soft" in decodes_of(objective) else {}
    # On the demo's clean sentences, cross-entropy leaves nothing to gain.
    if objective != "ce" and not given.get("init_from"):
        values |= {"target_noise": 0.1, "control": given.get("strategy") != "multi_worker"}
    return values
