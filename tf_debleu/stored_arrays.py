"""Weights on disk: NumPy archives, which hold no code and are checked as they are read."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.errors import InputError
from tf_debleu.run_folder import replacing

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Mapping[str, Any], keep_old_as: Path | None = None) -> None:
    with replacing(path, keep_old_as) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or train again.") from error


def snapshot(weights: Sequence[Any]) -> Arrays:
    return {weight.path: weight.numpy() for weight in weights}


def restore(weights: Sequence[Any], arrays: Arrays) -> None:
    for weight in weights:
        if weight.path not in arrays or arrays[weight.path].shape != tuple(weight.shape):
            raise InputError(
                f"The stored weights hold no {weight.path} of shape {tuple(weight.shape)}. "
                "If the run's config.json or vocab/ was edited, restore it."
            )
        weight.assign(arrays[weight.path])
