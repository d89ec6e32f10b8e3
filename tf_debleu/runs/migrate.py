"""Opening the runs of earlier releases. No other module knows that there are older formats.

An old `config.json` becomes today's: each key that it lacks gets the value that reproduces
the old behaviour. Old files of weights also hold the frozen ones, which needs no migration.
"""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tf_debleu.config.text import LINE_MARKERS, NUMBERED_STAND_INS, SPAN_KINDS, shortens
from tf_debleu.errors import InputError
from tf_debleu.registry import MODELS
from tf_debleu.runs.files import read_json, read_text
from tf_debleu.runs.folder import RunFolder

FORMAT_VERSION = 3

# Every config has these, so one that is missing was removed by hand. "" is for both trainers.
_KEYS_SINCE_V1 = {
    "": "versions data_hashes bleu_tokenize phases vocabularies longest_input",
    "style_transfer": "styles style_labels",
}
_SETTINGS_SINCE_V1 = {
    "": """data encoding init_from seed max_steps strategy precision score_test pretrain_epochs
        pretrain_steps finetune_epochs finetune_steps learning_rate finetune_learning_rate
        batch_tokens finetune_batch_tokens eval_every patience masks feed temperature dropout
        vocabulary_size max_length beam_size length_penalty embedding_size encoder_size hidden_size
        pretrain_eval_every warmup_steps decay_to dev_size order_weights preset attention""",
    "translation": """source target model tokens objective label_smoothing ce_share
        finetune_dropout free_length samples baseline layers anneal_epochs anneal_learning_rate
        pretrain_patience fewest_steps mrt_sharpness""",
    "style_transfer": """text_column label_column lambda_d lambda_c kl_weight debleu_on word_noise
        bidirectional latent_size code_size classifier_size filters min_count""",
}

# What format 2 began with, and the values that reproduce format 1's behaviour.
_KEYS_ADDED_IN_V2: dict[str, dict[str, Any]] = {
    "": {"longest_output": 0},
    "style_transfer": {"attributes": {}},
}
_SETTINGS_ADDED_IN_V2: dict[str, dict[str, Any]] = {
    "": {
        "init_weights": "pretrained",
        "accumulate": 1,
        "jit_compile": False,
        "profile": False,
        "collapse_below": 0.0,
        "free_length": False,
        "top_k": 0,
        "feedback_gradient": True,
        "bleu_tokenize": None,
    },
    "translation": {"prefix": "", "reward": "bleu", "heads": 4},
    "style_transfer": {
        "lambda_lm": 0.0,
        "lambda_z": 0.0,
        "lambda_u": 0.0,
        "kl_anneal_steps": 0,
        "content_loss": "debleu",
        "language_model": False,
        "rerank": 0.0,
        "rerank_fluency": 1.0,
    },
}
# What format 2 gained later. A config that has one also names it in `keys`, its own list of keys.
_SETTINGS_ADDED_DURING_V2: dict[str, dict[str, Any]] = {
    "translation": {
        "freeze": "none",
        "control": False,
        "target_noise": 0.0,
        "finetune_warmup_steps": 0,
        "batch_by_source": False,
        "average_weights": False,
        "sample_temperature": 1.0,
    },
    "style_transfer": {"twins": False},
}

# The style trainer once stored the settings of both its tasks in every run.
_OF_FLUENT = "model rounds round_size twins"
_FLUENT_RANKING = {
    "search": 1.0, "guidance": -1.0, "style": 5.5, "fluency": 0.5, "lost": -0.3, "added": -0.3
}  # fmt: skip
_OF_THE_VAE = """embedding_size encoder_size hidden_size attention language_model bidirectional
    latent_size code_size classifier_size filters lambda_c lambda_d lambda_lm lambda_z lambda_u
    kl_weight kl_anneal_steps content_loss debleu_on word_noise rerank_fluency masks feed
    temperature top_k feedback_gradient free_length order_weights patience collapse_below
    shortlists_end"""

# The presets had two editions, and a run stored its own as `recipe`. These are the values that the
# first edition's presets gave, where today's give others.
_OLD_PRESET_VALUES: dict[str, list[Any]] = {
    "objective": ["debleu"],
    "masks": ["2:2,4:2,1:0"],
    "finetune_steps": [120, 90],
    "finetune_learning_rate": [1e-4],
    "eval_every": [20, 30],
    "finetune_dropout": [False],
    "feedback_gradient": [True],
    "top_k": [0],
    "length_penalty": [1.0],
}
# The kinds of span that hold an address, each with a character that shows such a one.
_ADDRESS_MARKS = {"link": "/", "domain": "/", "anchor": "/", "email": "@", "handle": "@"}


def migrated(config: dict[str, Any], run: RunFolder) -> dict[str, Any]:
    """A config of format 1 or 2 as one of today's. Raises a `KeyError` for a key that it lacks."""
    task, version, old = config["task"], config["format_version"], config["settings"]
    added_keys, settings = (
        _defaults_for(task, _KEYS_ADDED_IN_V2),
        _defaults_for(task, _SETTINGS_ADDED_IN_V2),
    )
    missing = _names(task, _KEYS_SINCE_V1) - config.keys()
    missing |= _names(task, _SETTINGS_SINCE_V1) - old.keys()
    if version == 1:
        config, old = added_keys | config, settings | old
    missing |= (added_keys.keys() - config.keys()) | (settings.keys() - old.keys())
    missing |= set(config.get("keys", "").split()) - {*config, *(f"settings.{n}" for n in old)}
    if missing:
        raise KeyError(min(missing))

    later = _defaults_for(task, _SETTINGS_ADDED_DURING_V2)
    settings, recipe = later | old, old.get("recipe", 1)
    settings.pop("recipe", None)
    settings["shortlists_end"] = version > 1
    if task == "translation":
        settings["pool_references"] = version > 1
        if settings.pop("choose_length_penalty", False):
            settings["length_penalty"] = None
    else:
        of_other_task = (_OF_THE_VAE if settings["preset"] == "fluent" else _OF_FLUENT).split()
        settings = {name: value for name, value in settings.items() if name not in of_other_task}
    for name in ("data", "model", "init_from"):
        # Paths were stored as typed, so relative to the working directory. Today's reader would
        # take one that begins with a dot as relative to the run.
        if str(settings.get(name)).startswith(("./", "../")):
            settings[name] = os.path.abspath(settings[name])  # noqa: PTH100

    # The command's flags were not stored, so assume that it gave every value but an old preset's.
    former = {name: [value] for name, value in later.items()} if recipe == 1 else {}
    former |= _OLD_PRESET_VALUES if recipe == 1 and task == "translation" else {}
    if recipe == 2 and task == "translation":  # Before there was a trial, and lengths fitted data.
        former["objective"] = ["debleu_reinforce" if settings["model"] in MODELS else "debleu"]
        former["finetune_steps"] = [300 if settings["model"] in MODELS else 60]
    if task == "translation":
        former["finetune_epochs"] = [None]
        if settings["model"] not in MODELS:
            former |= {"max_length": [256], "pretrain_epochs": [3], "pretrain_steps": [1500]}
    elif settings["preset"] == "fluent":
        former |= {"round_size": [2000], "finetune_steps": [150], "eval_every": [150]}
    flags = [name for name, value in settings.items() if value not in former.get(name, ())]

    config = config | {"settings": settings, "flags": flags, "keys": ""}
    config["phases"] = [_phase(dict(phase)) for phase in config["phases"]]
    if task == "translation":
        config |= _protection(config, run) | {"by_sentence": _goes_by_sentence(run)}
    elif settings["preset"] == "fluent":
        config["ranking_weights"] = _FLUENT_RANKING
    rules = config.pop("word_rules", 1)
    if not isinstance(rules, int):
        raise TypeError("word_rules is not a number")
    return config | {"script_aware_words": rules > 1}


def merge_head_axis(array: Any, shape: Sequence[int]) -> Any:
    """Formats 1 and 2 gave the heads of some attention weights an axis of their own."""
    has_extra_axis = array.ndim == len(shape) + 1 and array.size == math.prod(shape)
    return array.reshape(shape) if has_extra_axis else array


def advice_on_other_data(format_version: int) -> str:
    """Format 1's readers misread some files, so the same files may now give other text."""
    misread = " If the files are unchanged, the release that began it misread them."
    return misread if format_version == 1 else ""


def _protection(config: Mapping[str, Any], run: RunFolder) -> dict[str, Any]:
    """Which spans an old translator gets back, if it fails to copy them from the raw text.

    Its pairs are gone, and they may have removed addresses on purpose. So an address is put back
    only if the vocabularies show that they did not.
    """
    if "keeps_verbatim" not in config:  # Its release put nothing back.
        return {"unprotected": [kind for kind in SPAN_KINDS if kind not in LINE_MARKERS]}
    if not config["keeps_verbatim"]:
        rates = {f"{kind}_lost": 1.0 for kind in SPAN_KINDS}
        return {"unprotected": SPAN_KINDS, "difference_rates": rates}
    files = [run.vocabulary_file(side) for side in ("source", "target")]
    if not all(path.is_file() for path in files):  # A pretrained model's says nothing.
        return {"unprotected": [*_ADDRESS_MARKS], "stand_ins": NUMBERED_STAND_INS}
    # Each character has a line of its own.
    source, target = (read_text(path).splitlines() for path in files)
    doubtful = {mark for mark in "/@" if mark in source and (mark == "@" or mark not in target)}
    return {"unprotected": [kind for kind, mark in _ADDRESS_MARKS.items() if mark in doubtful]}


def _goes_by_sentence(run: RunFolder) -> bool:
    """False if the report's samples show a summariser: references of under half the length."""
    try:
        samples = read_json(run.samples_file)["samples"]
        return not shortens(*([row[side] for row in samples] for side in ("source", "reference")))
    except (InputError, LookupError, TypeError):  # A run can generate without its samples.
        return True


def _phase(phase: dict[str, Any]) -> dict[str, Any]:
    renamed = {
        "restore_best": phase.pop("hands_on") == "best",
        "schedule_values": phase.pop("knobs"),
    }
    return phase | renamed


def _defaults_for(task: str, table: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return table.get("", {}) | table.get(task, {})


def _names(task: str, table: Mapping[str, str]) -> set[str]:
    return set(f"{table['']} {table.get(task, '')}".split())
