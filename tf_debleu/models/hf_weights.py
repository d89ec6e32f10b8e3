"""A Transformer's weights, to and from the names and shapes that Hugging Face gives them."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from tf_debleu.errors import InputError
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.models.weight_names import NameTable


class HuggingFaceWeights:
    """`weights` are variables by our names. `table` says what a file calls them."""

    def __init__(self, spec: TransformerSpec, table: NameTable, weights: Mapping[str, Any]) -> None:
        self._table, self._weights = table, weights
        self._parts: dict[str, list[str]] = {}  # of each of the file's tensors
        # No model reads these rows, and no run stores them. They are zeros until a file is loaded.
        self._unused_rows: dict[str, np.ndarray] = {}
        for ours, theirs in table.expand(spec).items():
            self._parts.setdefault(theirs, []).append(ours)
            if ours.endswith(".positions"):
                self._unused_rows[theirs] = np.zeros((table.unused_positions, spec.width), "f4")

    def load(self, paths: Sequence[Path], model_name: str) -> None:
        """Reads safetensors files, with one tensor in memory at a time."""
        table = self._table
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(safetensors.safe_open(path, "numpy")) for path in paths]
            homes = {k.removeprefix(table.optional_prefix): (f, k) for f in files for k in f.keys()}  # noqa: SIM118

            def read(name: str) -> np.ndarray:
                file, key = homes[name]
                return file.get_tensor(key).astype(np.float32)

            for name in table.zeros:
                if name in homes and read(name).any():
                    raise InputError(
                        f"{model_name} has a {name}, which is not supported. Choose another model."
                    )
            for name in self._parts:
                names = (name, *table.aliases.get(name, ()))
                array = next((read(other) for other in names if other in homes), None)
                if array is None or array.shape != self._shape(name):
                    raise InputError(
                        f"The weights of {model_name} hold no {name} of shape {self._shape(name)}, "
                        "which its config.json calls for. Get its files again, or choose another "
                        "model."
                    )
                self._assign(name, array)

    def arrays(self) -> dict[str, np.ndarray]:
        """The inverse of `load`: what `safetensors.numpy.save_file` takes."""
        arrays = {}
        for name, parts in self._parts.items():
            array = np.concatenate([self._weights[part].numpy() for part in parts], axis=-1)
            if name in self._unused_rows:
                array = np.concatenate([self._unused_rows[name], array])
            arrays[name] = np.ascontiguousarray(array.T if self._is_transposed(name) else array)
        return arrays

    def _assign(self, name: str, array: np.ndarray) -> None:
        array, parts = array.T if self._is_transposed(name) else array, self._parts[name]
        if name in self._unused_rows:
            self._unused_rows[name], array = np.split(array, [self._table.unused_positions])
        for part, values in zip(parts, np.split(array, len(parts), axis=-1), strict=True):
            self._weights[part].assign(values)

    def _shape(self, name: str) -> tuple[int, ...]:
        parts = self._parts[name]
        shape = [*self._weights[parts[0]].shape]
        shape[0] += len(self._unused_rows.get(name, ()))
        shape[-1] *= len(parts)
        return tuple(shape[::-1] if self._is_transposed(name) else shape)

    def _is_transposed(self, name: str) -> bool:
        return self._table.transposed and self._parts[name][0].endswith(".kernel")
