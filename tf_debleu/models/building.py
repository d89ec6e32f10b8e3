"""Making the model that a run's config names."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from google.protobuf.message import DecodeError

from tf_debleu import registry
from tf_debleu.errors import InputError
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import Arrays, restore
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles

# What making a network of someone else's config or tokenizer raises if they do not fit.
_UNFIT = (
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError),
    *(DecodeError, tf.errors.OpError),
)
_SEEDING = threading.Lock()


def build_model(config: RunConfig, assets: Assets, precision: str = "float32") -> Any:
    """A `contracts.TextModel` with the random weights of its seed. It sets the dtype policy."""
    keras.config.set_dtype_policy(precision)
    # Keras draws the seeds of initializers and dropout from Python's, which threads share.
    with _SEEDING:
        state = random.getstate()
        random.seed(config.settings.seed)
        try:
            return _create(config, assets)
        finally:
            random.setstate(state)


def _create(config: RunConfig, assets: Assets) -> Any:
    code = config.settings.entry.model
    if assets.files is None:
        code = code or registry.MODELS[config.settings.essentials()["model"]]
        return registry.imported(code).create(config, assets)
    with explained_misfit(assets.files):
        return registry.imported(code or assets.files.architecture.model).create(config, assets)


@contextlib.contextmanager
def explained_misfit(files: ModelFiles) -> Iterator[None]:
    """Around code that reads someone else's config and tokenizer."""
    try:
        yield
    except InputError:
        raise
    except _UNFIT as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(
            f"Cannot use the config and tokenizer of {files.name}: {cause[:200]}. "
            "Get its files again, or choose another model."
        ) from error


def restore_model(model: Any, arrays: Arrays) -> None:
    """From a run's weights. Those of an earlier run may lack tokens that the model now has."""
    grow = getattr(model, "grown_arrays", dict)
    restore(model.stored_weights(), grow(arrays))
