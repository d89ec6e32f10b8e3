"""Atomic writes, which leave a file either complete or unchanged, and checked reads."""

import contextlib
import errno
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from tf_debleu.errors import InputError

# A full disk, a quota, or a limit on the size of a file.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LFS_POINTER = b"version https://git-lfs"


@contextlib.contextmanager
def replacing(
    path: Path, keep_old_as: Path | None = None, *, overwrite: bool = True
) -> Iterator[IO[bytes]]:
    """Opens a temporary file that becomes `path` once it is complete.

    It inherits the permissions of the file that it replaces. With `overwrite=False`, a file that
    exists at `path` by then is kept, and an `InputError` is raised.
    """
    partial = _partial_path(path)
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with naming_full_disk(path):
            with file:
                _inherit_access(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if keep_old_as and path.exists():
                path.replace(keep_old_as)
            if overwrite:
                partial.replace(path)
            else:
                _create_from(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yields a temporary folder's path. Its files are then put in `folder`, beside any others."""
    new = _partial_path(folder)
    try:
        yield new
        if not folder.exists():
            new.rename(folder)
            return
        # Deepest files first: a SavedModel counts as complete once its top-level file exists.
        files = (path.relative_to(new) for path in new.rglob("*") if path.is_file())
        for name in sorted(files, key=lambda name: -len(name.parts)):
            with (new / name).open("rb") as source, replacing(folder / name) as file:
                shutil.copyfileobj(source, file)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def remove_partial_files(folder: Path) -> None:
    """Removes the temporary files of killed processes. No other process may be writing here."""
    for path in list(folder.rglob(".*.partial")):
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def naming_full_disk(name: Path | str) -> Iterator[None]:
    """Adds the file's name to the error of a full disk, which `write` raises without one."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OSError(error.errno, error.strerror, str(name)) from None


def _partial_path(path: Path) -> Path:
    """A hidden name beside `path`. It is random, so that two writers never share a file."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def _create_from(partial: Path, path: Path) -> None:
    """Unlike a rename, a hard link fails if `path` exists."""
    try:
        path.hardlink_to(partial)
    except OSError:
        if os.path.lexists(path):
            raise InputError(f"Another program has just made {path}. Name another file.") from None
        partial.replace(path)  # Some file systems have no hard links.


def require_writable(path: Path) -> None:
    """Fails early, before long work whose result could not be written at `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}). Use a folder that you may write in."
        ) from error


def _inherit_access(old: Path, new: Path) -> None:
    if not old.exists():
        return
    status = old.stat()
    # Only root may give a file away, and some file systems keep no owner or mode.
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(new, *owner)
    with contextlib.suppress(OSError):
        shutil.copymode(old, new)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2, ensure_ascii=False)])


def read_text(path: Path) -> str:
    """Git or an editor may have changed the line ends, or added a byte-order mark."""
    try:
        require_fetched(path)
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise damaged(path, getattr(error, "strerror", error)) from error


def read_lines(path: Path) -> list[str]:
    """Reads back what `write_lines` wrote. Users' own files go through `corpora` instead."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def read_json(path: Path, shape: Any = Any) -> Any:
    """`shape` is a type that the value must fit."""
    text = read_text(path)
    try:
        return fitting(json.loads(text), shape)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error


def fitting(value: Any, shape: Any) -> Any:
    """Returns `value` unchanged if it matches the type `shape`, or raises a `ValueError`."""
    msgspec.convert(value, shape)
    return value


def require_fetched(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{path} is only a Git LFS pointer. Fetch the file: git lfs pull")


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"Cannot read {path} ({cause}). Restore it, or train again.")
