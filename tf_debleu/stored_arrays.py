"""Weights on disk: NumPy archives, which hold no code and are checked as they are read."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.errors import InputError
from tf_debleu.run_folder import replacing

Arrays = dict[str, np.ndarray]


def write_arrays(path: Path, arrays: Mapping[str, Any], keep_old_as: Path | None = None) -> None:
    """Variables among `arrays` are copied out one at a time."""
    with replacing(path, keep_old_as) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it, or train again.") from error


def snapshot(weights: Mapping[str, Any]) -> Arrays:
    return {name: weight.numpy() for name, weight in weights.items()}


def restore(weights: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    for name, weight in weights.items():
        if name not in arrays or arrays[name].shape != tuple(weight.shape):
            raise InputError(
                f"The stored weights hold no {name} of shape {tuple(weight.shape)}. "
                "If the run's config.json, vocab/ or model/ was edited, restore it."
            )
        weight.assign(arrays[name])
