"""What `keras.ops` lacks, for the backend in use. No other backend is imported."""

import pkgutil

import keras

from tf_debleu.losses.backends.portable import Backend, Size, Tensor

__all__ = ["Size", "Tensor", "backend"]

_CLASSES = {
    "tensorflow": "on_tensorflow:TensorFlowBackend",
    "jax": "on_jax:JaxBackend",
    "torch": "on_torch:TorchBackend",
}
_name = _CLASSES.get(keras.config.backend(), "portable:Backend")
backend: Backend = pkgutil.resolve_name(f"{__name__}.{_name}")()
