"""Taking a run's folder for one process, and keeping it as private as the run's data."""

import contextlib
import fcntl
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from tf_debleu.config.cluster import is_chief
from tf_debleu.config.settings import Settings
from tf_debleu.errors import InputError
from tf_debleu.runs.files import remove_partial_files
from tf_debleu.runs.folder import RunFolder


@contextlib.contextmanager
def claim_run(
    run: RunFolder, settings: Settings, is_new: bool, notify: Callable[[str], None] = print
) -> Iterator[None]:
    """Locks the folder. A worker that is not the chief only reads it."""
    _check_usable(run, is_new)
    if not is_chief(settings.strategy):
        yield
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
        remove_partial_files(run.path)
        with _as_private_as_its_data(run, settings, is_new):
            yield


def _check_usable(run: RunFolder, is_new: bool) -> None:
    if run.path.exists() and not run.path.is_dir():
        raise InputError(f"--run_dir={run.path} is a file. Name a new or empty folder.")
    if is_new and any(p != run.lock_file and p.suffix != ".partial" for p in run.path.glob("*")):
        raise InputError(
            f"--run_dir={run.path} holds files that are not a run's. Name a new or empty folder."
        )
    progress_files = (run.progress_file, *run.checkpoint_files)
    if run.weights_file.exists() and not any(path.exists() for path in progress_files):
        raise InputError(
            f"{run.path} holds a finished run without its checkpoints, so this command would "
            "train over it from the start. Use it as it is, or name another --run_dir."
        )


@contextlib.contextmanager
def _as_private_as_its_data(run: RunFolder, settings: Settings, is_new: bool) -> Iterator[None]:
    """A run holds its data's words and test rows, so whoever cannot read the data may not read it.

    The folder is closed first, which covers all that is written in it, and each file at the end.
    What the owner has opened since stays open.
    """
    denied = 0
    for path in (
        Path(p) for p in (settings.data, settings.init_from) if p and Path(p).is_absolute()
    ):
        denied |= _denied(path, run.path)
        for file in path.iterdir() if path.is_dir() else ():
            denied |= 0 if file.name.startswith(".") else _denied(file, run.path)
    if is_new:
        _deny(run.path.resolve(), denied)
    denied &= _denied(run.path, run.path)
    earlier = set(run.path.rglob("*")) if run.is_finished() else set()
    try:
        yield
    finally:
        for path in set(run.path.rglob("*")) - earlier if denied else ():
            _deny(path, denied)


def _denied(path: Path, run_path: Path) -> int:
    """All permission bits of those who cannot read `path`, for a file of the run's group."""
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        if not status.st_mode & stat.S_IROTH:
            by_group = status.st_mode & stat.S_IRGRP and status.st_gid == run_path.stat().st_gid
            return stat.S_IRWXO | (0 if by_group else stat.S_IRWXG)
    return 0


def _deny(path: Path, bits: int) -> None:
    # Some file systems keep no permissions, and a link may lead out of the run.
    with contextlib.suppress(OSError):
        if bits and not path.is_symlink():
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~bits)
