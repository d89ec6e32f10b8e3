"""Checking that a run may use its folder and its starting point, before anything is written."""

import contextlib
import dataclasses
import fcntl
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from tf_debleu.config.cluster import is_chief
from tf_debleu.config.settings import Settings
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder


@contextlib.contextmanager
def claim_run(
    run_dir: str | None,
    settings: Settings,
    hashes: Mapping[str, str],
    notify: Callable[[str], None] = print,
) -> Iterator[RunFolder]:
    """Yields the run's folder, locked: an empty one, or one that this same run began.

    A worker that is not the chief only reads it.
    """
    chief = is_chief(settings.strategy)
    run = _folder(run_dir, settings, hashes)
    if run.path.exists() and not run.path.is_dir():
        raise InputError(f"--run_dir={run.path} is a file. Name a new or empty folder.")
    if run.config_file.exists():
        _check_resume(run, settings, hashes)
    elif any(path != run.lock_file and path.suffix != ".partial" for path in run.path.glob("*")):
        raise InputError(
            f"--run_dir={run.path} holds files that are not a run's. Name a new or empty folder."
        )
    if settings.init_from and not run.pretrained_file.exists():
        _check_start(RunFolder(Path(settings.init_from)), settings, hashes, notify)
    if not chief:
        yield run
        return
    run.path.mkdir(parents=True, exist_ok=True)
    # NFS locks only a file that is open for writing. The file stays: were it removed, two
    # processes could each lock a file of that name.
    with run.lock_file.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another process is training in {run.path}. Wait, or name another --run_dir."
            ) from None
        except OSError as error:
            notify(f"{run.path} cannot be locked ({error.strerror}). Start no second run in it.")
        yield run


def as_begun(
    readings: Sequence[Settings], newest: Settings, hashes: Mapping[str, str], run_dir: str | None
) -> Settings:
    """A command means what it meant when its run began. A new run has the newest recipe.

    `readings` are the command's by each recipe, and `newest` is the last, with the data read.
    """
    asked = dataclasses.asdict(readings[-1])
    decided = {name: x for name, x in dataclasses.asdict(newest).items() if x != asked[name]}
    for settings in (dataclasses.replace(older, **decided) for older in readings[:-1]):
        run = _folder(run_dir, settings, hashes)
        if run.config_file.is_file() and RunConfig.read(run).settings.recipe == settings.recipe:
            return settings
    return newest


def _folder(run_dir: str | None, settings: Settings, hashes: Mapping[str, str]) -> RunFolder:
    return RunFolder(Path(run_dir).expanduser() if run_dir else _default_path(settings, hashes))


def _default_path(settings: Settings, hashes: Mapping[str, str]) -> Path:
    data = re.sub(r"\W+", "_", Path(settings.data).resolve().stem) if settings.data else "demo"
    return Path("runs", f"{settings.TASK}-{data}-{settings.identity(hashes)}")


def _differences(stored: Settings, settings: Settings, names: Collection[str]) -> list[str]:
    if stored.TASK != settings.TASK:
        return [f"task ({stored.TASK} there, {settings.TASK} here)"]
    pairs = {name: (getattr(stored, name), getattr(settings, name)) for name in names}
    return [f"{name} ({old} there, {new} here)" for name, (old, new) in pairs.items() if old != new]


def _check_resume(run: RunFolder, settings: Settings, hashes: Mapping[str, str]) -> None:
    config = RunConfig.read(run)
    names = settings.essentials()
    del names["strategy"]  # A checkpoint suits any devices.
    if settings.init_from and config.settings.init_from and run.pretrained_file.exists():
        del names["init_from"]  # Its weights have been copied, so it may have moved.
    differences = _differences(config.settings, settings, names)
    advice = "Give its settings and data to resume it, or name another --run_dir."
    if not differences and config.format_version == 1:
        advice += " If the files are unchanged, the release that began it misread them."
    differences += [f"the {s} data" for s in hashes if hashes[s] != config.data_hashes.get(s)]
    if differences:
        raise InputError(
            f"{run.path} holds a run that differs in {', '.join(differences)}. {advice}"
        )
    if run.results_file.exists() and not any(path.exists() for path in run.checkpoint_files):
        raise InputError(
            f"{run.path} holds a finished run without its {run.checkpoint_files[0].name}, so this "
            "command would train over it from the start. Use it as it is, or name another "
            "--run_dir."
        )
    if run.has_weights():
        run.check_model_files()


def _check_start(
    start: RunFolder, settings: Settings, hashes: Mapping[str, str], notify: Callable[[str], None]
) -> None:
    config = RunConfig.read(start)
    differences = _differences(config.settings, settings, settings.ARCHITECTURE)
    if not differences and config.data_hashes["train"] != hashes["train"]:
        # A style run's classifier and judge are not trained again, so they would judge other data.
        if config.styles:
            differences = ["the training data"]
        else:
            notify(f"{start.path} had other training data. Its vocabulary is kept.")
    if differences:
        raise InputError(
            f"--init_from={start.path} does not fit: it differs in {', '.join(differences)}. "
            "Give that run's data, preset and flags, or start from another run."
        )
    if not start.weights_named(settings.init_weights).exists():
        stage = "pretraining" if settings.init_weights == "pretrained" else "training"
        raise InputError(
            f"--init_from={start.path} has not finished {stage}. Repeat its command first."
        )
    start.check_model_files()
