"""Telling a key that was removed from `config.json` from one that came after the run.

The default of the first would quietly make another model. A config lists its own keys; for those
that were stored without the list, the tables have the keys that each format began with.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

# By the format that brought them and the task that has them. None is every task.
_KEYS: dict[tuple[int, str | None], str] = {
    (1, None): "vocabularies longest_input",
    (1, "style_transfer"): "styles style_labels",
    (2, None): "longest_output",
    (2, "style_transfer"): "attributes",
}
_SETTINGS: dict[tuple[int, str | None], str] = {
    (1, None): """data encoding init_from seed max_steps strategy precision score_test
        pretrain_epochs pretrain_steps finetune_epochs finetune_steps learning_rate
        finetune_learning_rate batch_tokens finetune_batch_tokens eval_every patience masks feed
        temperature dropout vocabulary_size max_length beam_size length_penalty embedding_size
        encoder_size hidden_size pretrain_eval_every warmup_steps decay_to dev_size
        order_weights""",
    (1, "translation"): """preset attention source target model tokens objective label_smoothing
        ce_share finetune_dropout free_length samples baseline layers anneal_epochs
        anneal_learning_rate pretrain_patience fewest_steps mrt_sharpness""",
    (1, "style_transfer"): """preset attention text_column label_column lambda_d lambda_c kl_weight
        debleu_on word_noise bidirectional latent_size code_size classifier_size filters
        min_count""",
    (2, None): """init_weights accumulate jit_compile profile collapse_below free_length top_k
        feedback_gradient bleu_tokenize""",
    (2, "translation"): "prefix reward heads",
    (2, "style_transfer"): """lambda_lm lambda_z lambda_u kl_anneal_steps content_loss
        language_model rerank rerank_fluency""",
}


def with_key_list(config: dict[str, Any]) -> dict[str, Any]:
    return config | {"keys": " ".join(_names(config))}


def _names(config: Mapping[str, Any]) -> list[str]:
    return [*config, *(f"settings.{name}" for name in config["settings"])]


def require_keys(config: Mapping[str, Any]) -> None:
    """Raises a `KeyError` for one that is missing."""
    if missing := set(config.get("keys", "").split()).difference(_names(config)):
        raise KeyError(min(missing))
    for table, stored in ((_KEYS, config), (_SETTINGS, config["settings"])):
        for (version, task), names in table.items():
            if version <= config["format_version"] and task in (None, config["task"]):
                for name in names.split():
                    if name not in stored:
                        raise KeyError(name)
    if "train" not in config["data_hashes"]:
        raise KeyError("data_hashes.train")


def fitted(array: Any, shape: Sequence[int]) -> Any:
    """Formats 1 and 2 gave the heads of some attention weights an axis of their own."""
    has_extra_axis = array.ndim == len(shape) + 1 and array.size == math.prod(shape)
    return array.reshape(shape) if has_extra_axis else array
