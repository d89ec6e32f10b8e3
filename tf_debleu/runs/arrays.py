"""Weights on disk: NumPy archives, which hold no code and are checked as they are read."""

import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.errors import InputError
from tf_debleu.runs.files import damaged, replacing, require_fetched
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.migrate import merge_head_axis

Arrays = dict[str, np.ndarray]
# zipfile takes a spoiled header for encryption or another compression, and raises a RuntimeError.
_DAMAGE = (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError)
_NOT_ARRAYS = "it is damaged, or not an archive of weights"


def write_arrays(path: Path, arrays: Mapping[str, Any], keep_old_as: Path | None = None) -> None:
    """Variables among `arrays` are copied out one at a time."""
    with replacing(path, keep_old_as) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    try:
        require_fetched(path)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except InputError:
        raise
    except OSError as error:
        raise damaged(path, error.strerror) from error
    except _DAMAGE:
        # NumPy's own message may advise loading the file as a pickle, which would run it.
        raise damaged(path, _NOT_ARRAYS) from None
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise damaged(path, _NOT_ARRAYS)
    return arrays


def read_weights(run: RunFolder, path: Path) -> Arrays:
    """All the weights of a model: the run's frozen ones, and those in its file at `path`."""
    frozen = read_arrays(run.frozen_file) if run.frozen_file.exists() else {}
    return frozen | read_arrays(path)


def snapshot(weights: Mapping[str, Any]) -> Arrays:
    return {name: weight.numpy() for name, weight in weights.items()}


def restore(weights: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    for name, weight in weights.items():
        if name not in arrays or merge_head_axis(arrays[name], weight.shape).shape != tuple(
            weight.shape
        ):
            raise InputError(
                f"The stored weights hold no {name} of shape {tuple(weight.shape)}. "
                "If the run's config.json, vocab/, model/ or checkpoints/ was changed, restore it."
            )
        weight.assign(merge_head_axis(arrays[name], weight.shape))
