"""Calls from Python: checking their keywords, and naming keywords, not flags, in their errors."""

import contextlib
import difflib
import numbers
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tf_debleu.corpora.memory import MemoryData, from_memory
from tf_debleu.errors import InputError
from tf_debleu.registry import settings_classes

_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}
_ACCEPTED: dict[type, Any] = {int: numbers.Integral, float: numbers.Real, str: str | os.PathLike}


def checked(name: str, value: Any, kind: type) -> Any:
    """`value` as a plain `kind`, which JSON can hold. NumPy's numbers and paths are taken too."""
    if value is None:
        return None
    if isinstance(value, bool) != (kind is bool) or not isinstance(
        value, _ACCEPTED.get(kind, bool)
    ):
        raise InputError(f"{name}={value!r:.60} cannot be used. Give {_KINDS[kind]}.")
    return os.fsdecode(value) if kind is str else kind(value)


def checked_options(
    trainer: str, given: Mapping[str, Any], names: Collection[str] | None = None
) -> dict[str, Any]:
    """Those of `given` that are not None. `names` narrows the flags that `trainer` has."""
    types = {n: t for kind in settings_classes(trainer) for n, t in kind.flags().items()}
    known = [name for name in types if names is None or name in names]
    values = {name: value for name, value in given.items() if value is not None}
    for name in values.keys() - known:
        near = difflib.get_close_matches(name, known, 1)
        fix = f"Did you mean {near[0]}?" if near else "Leave it out."
        raise InputError(f"{trainer} has no option named {name!r}. {fix}")
    return {name: checked(name, value, types[name]) for name, value in values.items()}


def read_data(data: Any) -> str | MemoryData | None:
    if data is None:
        return None
    return os.fsdecode(data) if isinstance(data, str | os.PathLike) else from_memory(data)


@contextlib.contextmanager
def errors_for_python() -> Iterator[None]:
    """Messages name flags, so `--beam_size=5` becomes `beam_size=5`."""
    try:
        yield
    except InputError as error:
        error.args = (as_keywords(str(error)),)
        raise
    except OSError as error:
        raise InputError(str(error)) from error


def as_keywords(message: str) -> str:
    message = re.sub(r"(?<!\S)--no([a-z_]+)", r"\1=False", message)
    return re.sub(r"(?<!\S)--(?=[a-z])", "", message)
