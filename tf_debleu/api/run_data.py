"""Loading a run's corpus, so that its split stays as it was and its test rows stay unseen."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.config.data_rules import ALL_RULES, DataRule
from tf_debleu.config.settings import IN_MEMORY, Settings
from tf_debleu.corpora.files import Notify
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import damaged
from tf_debleu.runs.folder import RunFolder


def new_corpus(settings: Settings, data: Any, notify: Notify) -> tuple[Settings, Any]:
    """The corpus of a run that has not begun, and its settings with what the data decides.

    On the data of `--init_from` it gets that run's split. On other data it is tested on no source
    that that run trained on.
    """
    if not settings.init_from:
        return settings.load_corpus(data, notify)
    start = RunFolder(Path(settings.init_from))
    parent = RunConfig.read(start)
    if parent.settings.TASK != settings.TASK:  # The caller refuses it.
        return settings.load_corpus(data, notify)
    if parent.settings.data_rules != ALL_RULES:
        alike = dataclasses.replace(settings, data_rules=parent.settings.data_rules)
        messages: list[str] = []
        with contextlib.suppress(InputError):  # Other data may need the rules that it lacks.
            alike, corpus = alike.load_corpus(data, messages.append, _recorded(start))
            if corpus.hashes["train"] == parent.data_hashes["train"]:
                for message in messages:
                    notify(message)
                return alike, corpus
    if parent.styles:  # The caller refuses other training data.
        return settings.load_corpus(data, notify)
    seen = _trained_on(start)
    settings, corpus = settings.load_corpus(data, notify, seen)
    if seen is None:
        cause = f"{start.path} has no list of the rows it trained on, and its data has changed"
        if "test" in corpus.cut:
            raise InputError(
                f"{cause} or gone, so a test split cut from this data could hold them. "
                "Restore its data, or give a test split that it never saw."
            )
        notify(f"{cause} or gone. Make sure that it never saw the test split.")
    return settings, corpus


def stored_corpus(
    run: RunFolder, settings: Settings, data: Any, notify: Notify
) -> tuple[Settings, Any]:
    """As `new_corpus` gave them when `run` began. Its `--init_from` may have gone since."""
    follows_start = settings.init_from and DataRule.HASHED_SPLITS in settings.data_rules
    if follows_start and not run.has_weights():  # It may not have written its own record yet.
        return new_corpus(settings, data, notify)
    return settings.load_corpus(data, notify, _recorded(run) if settings.init_from else None)


def _recorded(run: RunFolder) -> np.ndarray | None:
    if not run.trained_on_file.exists():
        return None
    hashes = read_arrays(run.trained_on_file).get("sources")
    if hashes is None or hashes.dtype != np.uint64 or hashes.ndim != 1:
        raise damaged(run.trained_on_file, "it holds no hashes of sources")
    return hashes


def _trained_on(run: RunFolder) -> np.ndarray | None:
    """From its record, or else from its data, if that is still there and unchanged."""
    if (recorded := _recorded(run)) is not None:
        return recorded
    config = RunConfig.read(run)
    settings = config.settings
    if settings.data == IN_MEMORY:
        return None
    try:
        corpus = stored_corpus(run, settings, settings.data, lambda _: None)[1]
    except InputError:
        return None
    if corpus.hashes["train"] != config.data_hashes["train"]:
        return None
    found = [corpus.trained_on()]
    # The same rows as a new run spells them: with inline codes, and without Moses's escapes.
    rules = (*settings.data_rules, DataRule.MARKUP, DataRule.MOSES_ESCAPES)
    with contextlib.suppress(InputError):
        respelled = dataclasses.replace(settings, data_rules=rules)
        found.append(respelled.load_corpus(settings.data, lambda _: None)[1].trained_on())
    with contextlib.suppress(InputError):  # The run that it started from may have gone.
        if settings.init_from and (start := RunFolder(Path(settings.init_from))) != run:
            found.append(_trained_on(start))
    return np.concatenate([hashes for hashes in found if hashes is not None])
