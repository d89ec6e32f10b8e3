"""From the options that a user gave to a run's settings."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_debleu.api.idle import idle
from tf_debleu.config.cluster import is_chief
from tf_debleu.config.settings import Settings
from tf_debleu.corpora.files import Notify
from tf_debleu.registry import TASKS
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import HUB, ModelFiles

# Another option's preset turns it on, and a start that lacks it must then be refused.
_NOT_INHERITED = "language_model"


def resolve(
    kind: type[Settings], given: Mapping[str, Any], run_dir: str | None, notify: Notify
) -> tuple[list[Settings], ModelFiles | None]:
    """The settings by each recipe, oldest first, and the files of the pretrained model."""
    values, built_in = dict(given), TASKS[kind.TASK].models
    if values.get("init_from"):
        values["init_from"] = _absolute(values["init_from"])
    model = values.get("model")
    if model and model not in built_in and not model.startswith(HUB):
        values["model"] = _absolute(model)

    # A run that has begun needs neither its model's files nor the run that it started from.
    own = RunFolder(Path(run_dir).expanduser()) if run_dir else None
    earlier = own if own and own.has_weights() else None
    if values.get("init_from"):
        earlier = earlier or RunFolder(Path(values["init_from"]))
    stored = RunConfig.read(earlier).settings if earlier and earlier.config_file.exists() else None
    if values.get("init_from") and isinstance(stored, kind):
        inherited = dataclasses.asdict(stored)
        # Another preset asks for its own sizes, and a start that differs must then be refused.
        same_preset = values.get("preset") in (None, inherited["preset"])
        shared = set(kind.ARCHITECTURE) - {_NOT_INHERITED} if same_preset else set()
        values = {name: inherited[name] for name in shared} | values

    settings = kind.resolve(**values)
    is_chief(settings.strategy)  # A mistake in TF_CONFIG is refused before the data is read.
    files, name = None, settings.model_name
    if name not in built_in:
        if earlier and stored and stored.model_name == name:
            files = ModelFiles.of_run(earlier)
        else:
            files = ModelFiles.find(name if Path(name).is_dir() else model or name)
        settings = kind.resolve(files.architecture, **values)
    unnoticed = {option for option, value in given.items() if value is not None}
    for cause, options in [(f"--model={model or name}", settings.unused()), *idle(settings)]:
        if ignored := [f"--{option}" for option in options if option in unnoticed]:
            notify(f"{cause} has no use for {', '.join(ignored)}.")
        unnoticed -= set(options)
    architecture = files.architecture if files else None
    older = () if "recipe" in given else range(1, settings.recipe)
    return [*(kind.resolve(architecture, **values, recipe=n) for n in older), settings], files


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())
