"""The devices and processes that train a run together."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.settings.cluster import is_chief


class Workers:
    """A tf.distribute strategy, and the means for its workers to decide alike.

    Make it before any other use of TensorFlow, which would be too late to join a cluster.
    """

    def __init__(self, name: str) -> None:
        self.is_chief, self._alone = is_chief(name), name != "multi_worker"
        self.strategy = strategy = _strategy(name)
        self._gather = tf.function(
            lambda row: strategy.gather(strategy.run(tf.identity, (row[None],)), axis=0),
            input_signature=[tf.TensorSpec([None], tf.float64)],
            autograph=False,
        )

    def gather(self, values: Sequence[float]) -> np.ndarray:
        """Every replica's `values`, the chief's first. All workers must call it together."""
        row = np.array(values, np.float64)
        return row[None] if self._alone else self._gather(row).numpy()

    def require_same(self, value: float, what: str) -> None:
        if np.ptp(self.gather([value])):
            raise InputError(
                f"The workers differ in {what}. Give each the same command and data, "
                "and a --run_dir that all of them can read."
            )


def _strategy(name: str) -> tf.distribute.Strategy:
    if name == "multi_worker":
        return tf.distribute.MultiWorkerMirroredStrategy()
    gpus = tf.config.list_logical_devices("GPU")
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(gpus or tf.config.list_logical_devices("CPU"))
    return tf.distribute.get_strategy()
