"""From the flags that a user gave to settings: those of a new run, or of one that resumes."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tf_debleu import registry
from tf_debleu.config.settings import Settings
from tf_debleu.corpora.files import Notify
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles

# The data's reader spells these in its own way, so they are compared once it has been read.
_NAMED_BY_DATA = ("source", "target")


def new_settings(
    trainer: str, given: Mapping[str, Any], parent: RunConfig | None
) -> tuple[Settings, ModelFiles | None]:
    """With the files of any pretrained model. `parent` is the config of `--init_from`."""
    start = parent.settings if parent and parent.settings.entry.trainer == trainer else None
    # Another preset asks for its own sizes, and a start that lacks them is refused later.
    if start and given.get("preset") in (None, start.essentials()["preset"]):
        given = {name: getattr(start, name) for name in start.with_role("architecture")} | {**given}
    kind = registry.settings_class(trainer, given)
    values = {name: value for name, value in given.items() if name in kind.declared()}
    settings = kind.resolve(**values)
    if settings.pretrained_model is None:
        return settings, None
    if start and not differences(start, settings, ["model"]):
        files = ModelFiles.of_run(RunFolder(Path(settings.init_from)))
    else:
        files = ModelFiles.find(settings.pretrained_model)
    return kind.resolve(files.architecture, **values), files


def resumed_settings(run: RunFolder, stored: Settings, given: Mapping[str, Any]) -> Settings:
    """The stored settings, with those of `given` that may change. Others must agree with them."""
    own = {name: value for name, value in given.items() if name in stored.declared()}
    if own.get("init_from") and stored.init_from and run.has_weights():
        del own["init_from"]  # Its weights have been copied, so it may have moved.
    fixed = {name for name in own if name in stored.essentials() and name not in _NAMED_BY_DATA}
    refuse_differences(run, differences(stored, own, sorted(fixed)))
    changes = {name: value for name, value in own.items() if name not in fixed}
    if given or (run.is_finished() and not awaits_control(run, stored)):
        # As in a new run, a command that leaves out --noscore_test scores the test set.
        defaults = {f.name: f.default for f in dataclasses.fields(stored)}
        changes = {name: defaults[name] for name in stored.with_role("command")} | changes
    return dataclasses.replace(stored, **changes)


def awaits_control(run: RunFolder, settings: Any) -> bool:
    """Whether the run has a control, or other seeds, that it has yet to finish."""
    if not getattr(settings, "control", False):
        return False
    last = (
        RunFolder(run.seed_dir(settings.seed + settings.seeds - 1)) if settings.seeds > 1 else run
    )
    return not (RunFolder(last.control_dir).is_finished() and run.comparison_file.exists())


def differences(
    stored: Settings, new: Settings | Mapping[str, Any], names: Iterable[str]
) -> list[str]:
    """A phrase for each of `names` in which `new` contradicts `stored`."""
    values = dataclasses.asdict(new) if isinstance(new, Settings) else new
    pairs = {name: (getattr(stored, name, None), values.get(name)) for name in names}
    # A run keeps its own copy of a local model, so that model's folder may have moved.
    models = [Path(model or "") for model in pairs.get("model", ())]
    if all(map(Path.is_absolute, models)) and len({model.name for model in models}) == 1:
        del pairs["model"]
    return [f"{name} ({old} there, {new} here)" for name, (old, new) in pairs.items() if old != new]


def refuse_differences(run: RunFolder, found: list[str], advice: str = "") -> None:
    if found:
        raise InputError(
            f"{run.path} holds a run that differs in {', '.join(found)}. Give --run_dir alone to "
            f"resume it, with its --data if that has moved, or name another --run_dir.{advice}"
        )


def report_unused_flags(settings: Settings, given: Iterable[str], notify: Notify) -> None:
    """Flags that the model, the objective or a skipped stage leaves nothing to do."""
    declared, skipped = settings.declared(), settings.skipped_parts()
    unused: dict[str, list[str]] = {}
    for name in given:
        if name in declared:
            causes = [cause for part, cause in skipped.items() if part in declared[name].acts_on]
        else:  # It belongs to another task of the same command.
            causes = [f"--preset={settings.essentials()['preset']}"]
        for cause in causes[:1]:
            unused.setdefault(cause, []).append(f"--{name}")
    for cause, flags in unused.items():
        notify(f"{cause} has no use for {', '.join(flags)}.")
