"""Writing files that are either whole or as they were, and reading them back."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from tf_debleu.errors import InputError

_LFS_POINTER = b"version https://git-lfs"


def _partial_of(path: Path) -> Path:
    """Where `path` is written until it is whole."""
    return path.with_name(f".{path.name}.partial")


@contextlib.contextmanager
def replacing(path: Path, keep_old_as: Path | None = None) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path`, and its permissions, only once it is whole."""
    partial = _partial_of(path)
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)  # One that a crash left has permissions of its own.
        file = partial.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            _inherit_access(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_old_as and path.exists():
            path.replace(keep_old_as)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yields a path to write a folder at. Its files then replace their namesakes, and no others."""
    new = _partial_of(folder)
    shutil.rmtree(new, ignore_errors=True)
    try:
        yield new
        if not folder.exists():
            new.rename(folder)
            return
        # The deepest first, since the file at the top is the one that says that all are there.
        files = (path.relative_to(new) for path in new.rglob("*") if path.is_file())
        for name in sorted(files, key=lambda name: -len(name.parts)):
            with (new / name).open("rb") as source, replacing(folder / name) as file:
                shutil.copyfileobj(source, file)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def require_writable(path: Path) -> None:
    """For before long work, whose result is to be written at `path`."""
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
    """`value` itself, with any keys that `shape` does not name. Raises a `ValueError`."""
    msgspec.convert(value, shape)
    return value


def require_fetched(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{path} is only a Git LFS pointer. Fetch the file: git lfs pull")


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"Cannot read {path} ({cause}). Restore it, or train again.")
