"""What `keras.ops` lacks, for the backend in use. No other backend is imported."""

import keras

from tf_debleu.losses.backends.portable import Backend, Tensor

__all__ = ["Tensor", "backend"]


def _load() -> Backend:
    match keras.config.backend():
        case "tensorflow":
            from tf_debleu.losses.backends.on_tensorflow import TensorFlowBackend

            return TensorFlowBackend()
        case "jax":
            from tf_debleu.losses.backends.on_jax import JaxBackend

            return JaxBackend()
        case "torch":
            from tf_debleu.losses.backends.on_torch import TorchBackend

            return TorchBackend()
    return Backend()


backend = _load()
