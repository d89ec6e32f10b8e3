"""Deciding which run a command means, and checking it, before anything is written."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu import registry
from tf_debleu.api import resolving, run_data
from tf_debleu.config.cluster import is_chief
from tf_debleu.config.settings import IN_MEMORY, Settings
from tf_debleu.corpora.downloads import LABELLED, PARALLEL
from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.migrate import advice_on_other_data
from tf_debleu.runs.model_files import ModelFiles, folder_hash
from tf_debleu.runs.model_hub import HUB
from tf_debleu.runs.vocabularies import check_tokenizer_files


class Plan(NamedTuple):
    run: RunFolder
    config: RunConfig  # A new run's has only its settings, its flags and the facts of its data.
    is_new: bool
    corpus: Any
    files: ModelFiles | None  # of a pretrained model
    parent: RunConfig | None  # the config of the `--init_from` run; None once this one has weights


def plan_run(
    trainer: str,
    given: Mapping[str, Any],
    run_dir: str | None,
    memory: MemoryData | None,
    notify: Notify,
) -> Plan:
    """`memory` takes the place of the `data` flag."""
    given = _with_absolute_paths(given)
    run = RunFolder(Path(run_dir).expanduser()) if run_dir else None
    if run and run.config_file.exists():
        stored = RunConfig.read(run)
        if (task := stored.settings.entry.trainer) != trainer:
            resolving.refuse_differences(run, [f"task ({task} there, {trainer} here)"])
        settings = resolving.resumed_settings(run, stored.settings, given)
        return _resumed(
            run, stored, given, *_with_corpus(run, settings, given, memory, notify), notify
        )

    start = given.get("init_from")
    parent = _parent(start) if start and RunFolder(Path(start)).config_file.exists() else None
    settings, files = resolving.new_settings(trainer, given, parent)
    parent = parent or _parent(start)  # A missing run is refused after any flags that clash.
    settings, corpus = _with_corpus(None, settings, given, memory, notify)
    hashes = corpus.hashes | _model_hash(settings, settings.pretrained_model)
    config = RunConfig(
        settings=settings,
        flags=list(given),
        data_hashes=hashes,
        data_notes=corpus.notes,
        data_was_escaped=corpus.was_escaped,
        model_commit=parent.model_commit if parent else files.commit if files else None,
    )
    if run is None:

        def corpus_of(run: RunFolder, stored: Settings) -> Any:
            """This command's data, as a stored run would read it."""
            if stored.data_rules == settings.data_rules:
                return corpus
            named = {name: given[name] for name in ("source", "target") if name in given}
            stored = dataclasses.replace(stored, encoding=settings.encoding, **named)
            return run_data.stored_corpus(run, stored, memory or settings.data, lambda _: None)[1]

        run, found = _default_folder(config, lambda *stored: hashes | corpus_of(*stored).hashes)
        if found:
            resumed = resolving.resumed_settings(run, found.settings, given)
            resumed = dataclasses.replace(resumed, data=settings.data)
            return _resumed(run, found, given, resumed, corpus_of(run, found.settings), notify)
    if parent:
        _check_parent(parent, config, notify)
    return Plan(run, config, True, corpus, files, parent)


def _with_absolute_paths(given: Mapping[str, Any]) -> dict[str, Any]:
    paths = {name: given[name] for name in ("init_from", "model") if given.get(name)}
    if "model" in paths and (paths["model"] in registry.MODELS or paths["model"].startswith(HUB)):
        del paths["model"]  # It is a name, and no folder.
    return {**given} | {name: str(Path(p).expanduser().resolve()) for name, p in paths.items()}


def _with_corpus(
    stored_in: RunFolder | None,
    settings: Settings,
    given: Mapping[str, Any],
    memory: MemoryData | None,
    notify: Notify,
) -> tuple[Settings, Any]:
    is_chief(settings.strategy)  # Only to refuse a mistake in TF_CONFIG before the data is read.
    resolving.report_unused_flags(settings, given, notify)
    if settings.data == IN_MEMORY and memory is None:
        raise InputError("This run's data was in memory, and is not kept. Give --data again.")
    if stored_in:
        settings, corpus = run_data.stored_corpus(
            stored_in, settings, memory or settings.data, notify
        )
    else:
        settings, corpus = run_data.new_corpus(settings, memory or settings.data, notify)
    if settings.data and settings.data not in (IN_MEMORY, *LABELLED, *PARALLEL):
        # Links are left unresolved, since a file's own name says what its format is.
        path = os.path.abspath(Path(settings.data).expanduser())  # noqa: PTH100
        settings = dataclasses.replace(settings, data=path)
    return settings, corpus


def _resumed(
    run: RunFolder,
    stored: RunConfig,
    given: Mapping[str, Any],
    settings: Settings,
    corpus: Any,
    notify: Notify,
) -> Plan:
    given_names = [name for name in settings.essentials() if name in given]
    resolving.refuse_differences(run, resolving.differences(stored.settings, settings, given_names))
    # Once the run has its own copy of a model, only a folder that the command names is checked.
    model = given.get("model") if run.has_weights() else settings.pretrained_model
    hashes = corpus.hashes | _model_hash(settings, model)
    changed = [
        f"the {name} data" for name in hashes if hashes[name] != stored.data_hashes.get(name)
    ]
    resolving.refuse_differences(run, changed, advice_on_other_data(stored.format_version))

    notes, model = stored.data_notes or corpus.notes, settings.pretrained_model
    config = dataclasses.replace(stored, settings=settings, data_notes=notes)
    if run.has_weights():  # It needs neither its model's files nor the run that it started from.
        check_tokenizer_files(run, config)
        return Plan(run, config, False, corpus, ModelFiles.of_run(run) if model else None, None)
    if parent := _parent(settings.init_from):
        _check_parent(parent, config, notify)
        files = ModelFiles.of_run(RunFolder(Path(settings.init_from or ""))) if model else None
    else:
        files = ModelFiles.find(model, stored.model_commit) if model else None
    return Plan(run, config, False, corpus, files, parent)


def _model_hash(settings: Settings, model: str | None) -> dict[str, str]:
    """The hash of a local model's weights. Empty with `--init_from`, which does not read them."""
    is_local = model is not None and Path(model).is_absolute()
    return folder_hash(str(model)) if is_local and not settings.init_from else {}


def _default_folder(
    new: RunConfig, hashes_for: Callable[[RunFolder, Settings], Mapping[str, str]]
) -> tuple[RunFolder, RunConfig | None]:
    """The folder under `runs/` of a command that names none, and the config of any run in it.

    Defaults may change between releases, so a run is also known by the flags that began it.
    `hashes_for` gives the hashes that the command's data has under a stored run's settings.
    """
    settings = new.settings
    data = re.sub(r"\W+", "_", Path(settings.data).resolve().stem) if settings.data else "demo"
    stem = f"{settings.entry.trainer}-{data}-"
    own = RunFolder(Path("runs", stem + settings.fingerprint(new.data_hashes)))
    if own.config_file.exists():
        return own, RunConfig.read(own)
    for run in map(RunFolder, sorted(Path("runs").glob(stem + "[0-9a-f]" * 6))):
        with contextlib.suppress(InputError):  # Another command's run may be damaged.
            stored = RunConfig.read(run)
            # Compare what either command gave, less the settings that may change on resuming.
            given = {*stored.flags, *new.flags}.intersection(settings.flags())
            given |= settings.cancelled_lengths(new.flags).keys()
            names = given.intersection(settings.essentials())
            alike = stored.settings.TASK == settings.TASK
            alike = alike and not resolving.differences(stored.settings, settings, names)
            if alike and stored.data_hashes == hashes_for(run, stored.settings):
                return run, stored
    return own, None


def _parent(init_from: str | None) -> RunConfig | None:
    return RunConfig.read(RunFolder(Path(init_from))) if init_from else None


def _check_parent(parent: RunConfig, config: RunConfig, notify: Notify) -> None:
    old, new = parent.settings, config.settings
    start = RunFolder(Path(new.init_from or ""))
    if old.TASK != new.TASK:
        found = [f"task ({old.TASK} there, {new.TASK} here)"]
    else:
        found = resolving.differences(old, new, new.with_role("architecture"))
    if not found and parent.data_hashes["train"] != config.data_hashes["train"]:
        # A style run's classifier and judge are not trained again, so they would judge other data.
        if parent.styles:
            found = ["the training data"]
        else:
            kept = "" if new.pretrained_model else " Its vocabulary is kept."
            notify(
                f"{start.path} had other training data.{kept} Only the short fine-tuning follows. "
                "To learn much from this data, raise --finetune_epochs and "
                "--finetune_learning_rate."
            )
    if found:
        raise InputError(
            f"--init_from={start.path} does not fit: it differs in {', '.join(found)}. "
            "Give that run's data, preset and flags, or start from another run."
        )
    if not start.weights_named(new.init_weights).exists():
        stage = "pretraining" if new.init_weights == "pretrained" else "training"
        raise InputError(f"--init_from={start.path} has not finished {stage}. Resume it first.")
    check_tokenizer_files(start, parent)
