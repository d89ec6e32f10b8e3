"""A backbone's variables under the names that safetensors files give them."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.layers.stack import RowFunction


class _Source(NamedTuple):
    names: Sequence[str]  # Tied weights are saved once, under any one of their names.
    shape: tuple[int, ...]
    convert: Callable[[np.ndarray], np.ndarray]


class NamedWeights:
    """A model file names each layer as it uses it, so none can be used and left unloaded."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self._sources: dict[str, _Source] = {}

    def add(self, name: str, variable: Any, *others: str, skipped_rows: int = 0) -> Any:
        shape = (variable.shape[0] + skipped_rows, *variable.shape[1:])
        self.variables[name] = variable
        self._sources[name] = _Source([name, *others], shape, lambda array: array[skipped_rows:])
        return variable

    def projection(self, name: str, layer: Any, inputs: int) -> RowFunction:
        """A Dense or EinsumDense `layer`, without its activation, as a function of 2-D rows."""
        kernel, bias, outputs = layer.kernel, layer.bias, int(np.prod(layer.kernel.shape)) // inputs
        self.variables[f"{name}.weight"] = kernel
        self._sources[f"{name}.weight"] = _Source(
            [f"{name}.weight"], (outputs, inputs), np.transpose
        )
        if bias is not None:
            self.variables[f"{name}.bias"] = bias
            self._sources[f"{name}.bias"] = _Source([f"{name}.bias"], (outputs,), np.asarray)

        def project(rows: tf.Tensor) -> tf.Tensor:
            rows = rows @ tf.reshape(tf.cast(kernel, rows.dtype), [inputs, outputs])
            if bias is None:
                return rows
            return tf.nn.bias_add(rows, tf.reshape(tf.cast(bias, rows.dtype), [outputs]))

        return project

    def load(self, paths: Sequence[Path], model_name: str, zeros: Sequence[str] = ()) -> None:
        """One tensor at a time. `zeros` are weights that we lack, so a file's must be all 0."""
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(safetensors.safe_open(path, "numpy")) for path in paths]
            # A model with a head on it has the same weights, under "model.".
            homes = {key.removeprefix("model."): (f, key) for f in files for key in f.keys()}  # noqa: SIM118

            def read(name: str) -> np.ndarray:
                file, key = homes[name]
                return file.get_tensor(key).astype(np.float32)

            for name in zeros:
                if name in homes and read(name).any():
                    raise InputError(
                        f"{model_name} has a {name}, which is not supported. Choose another model."
                    )
            for name, (names, shape, convert) in self._sources.items():
                array = next((read(other) for other in names if other in homes), None)
                if array is None or array.shape != shape:
                    raise InputError(
                        f"The weights of {model_name} hold no {name} of shape {shape}, which its "
                        "config.json calls for. Get its files again, or choose another model."
                    )
                variable = self.variables[name]
                variable.assign(convert(array).reshape(variable.shape))
