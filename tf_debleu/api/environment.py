"""Using TensorFlow and Keras inside someone else's process."""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterator

from tf_debleu.errors import InputError

_STDERR = 2
_IMPORTING = threading.Lock()


def import_tensorflow() -> None:
    """Imports TensorFlow without its start-up log. Setting TF_CPP_MIN_LOG_LEVEL shows that log."""
    # TensorFlow would take all of every GPU's memory. It reads this when it first uses one, and
    # unlike `set_memory_growth` it cannot clash with devices that the caller has set up.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _IMPORTING:
        if "tensorflow" not in sys.modules:
            _import_quietly()


def _import_quietly() -> None:
    show_log = "TF_CPP_MIN_LOG_LEVEL" in os.environ
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow leaves oneDNN off on CPUs without AVX-512, where it still speeds training up.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # C++ writes some lines before it reads the log level, so the descriptor itself is moved.
    with tempfile.TemporaryFile() as log, os.fdopen(os.dup(_STDERR), "wb") as terminal:
        sys.stderr.flush()
        os.dup2(log.fileno(), _STDERR)
        try:
            import tensorflow as tf

            # The search for GPUs logs too. It leaves devices and threads open to configuration.
            tf.config.list_physical_devices()
        except Exception:
            show_log = True
            raise
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), _STDERR)
            if show_log:
                log.seek(0)
                terminal.write(log.read())


@contextlib.contextmanager
def own_keras_settings() -> Iterator[None]:
    """Inside, Keras's float type is ours. The caller's, and its dtype policy, then come back."""
    import keras

    if keras.config.backend() != "tensorflow":
        raise InputError(
            f"Keras's backend is {keras.config.backend()}, and the trainers need TensorFlow. "
            "Set KERAS_BACKEND=tensorflow before Keras is imported."
        )
    policy, floatx = keras.config.dtype_policy(), keras.config.floatx()
    keras.config.set_floatx("float32")
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)
