"""Train text generators on BLEU. The names in `__all__` are the public library."""

import importlib
from types import ModuleType
from typing import Any

import wrapt

from tf_debleu.errors import InputError

# Imported on first use, so that commands check flags and files before TensorFlow loads.
_KERAS_CLASSES = {
    "DEBLEULoss": "tf_debleu.losses",
    "BLEULowerBoundLoss": "tf_debleu.losses",
    "SoftBLEULoss": "tf_debleu.losses",
    "LCSLoss": "tf_debleu.losses",
    "EISLLoss": "tf_debleu.losses",
    "BagOfNgramsLoss": "tf_debleu.losses",
    "CorpusBLEU": "tf_debleu.metrics.keras_bleu",
    "TeacherMaskTuner": "tf_debleu.tuners.teacher_mask",
    "RewardTuner": "tf_debleu.tuners.reward",
}
_HOMES = _KERAS_CLASSES | {
    "AverageWeights": "tf_debleu.training.averaging",
    "train": "tf_debleu.api.training",
    "load": "tf_debleu.api.runs",
    "Run": "tf_debleu.api.runs",
}
__all__ = ["InputError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


class _StandIn:
    """Holds a class's place in Keras's registry until the class is imported and takes it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def from_config(self, config: dict[str, Any]) -> Any:
        return __getattr__(self.name).from_config(config)


# After `import tf_debleu`, `load_model` has to find our classes, whenever Keras is imported.
# Importing them here would be circular: they, or TensorFlow, may be what is importing Keras.
@wrapt.when_imported("keras")
def _register_stand_ins(keras: ModuleType) -> None:
    for name in _KERAS_CLASSES:
        keras.saving.get_custom_objects().setdefault(f"tf_debleu>{name}", _StandIn(name))
