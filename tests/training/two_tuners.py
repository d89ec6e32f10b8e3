"""Run by `test_tuner.py`: logical devices can be made only in a new process."""

import keras
import numpy as np
import tensorflow as tf

from tests.losses.batches import assert_same
from tests.training.test_tuner import END, INPUTS, RECIPE, REFERENCES, make_tuner
from tf_debleu import AverageWeights, DEBLEULoss, RewardTuner

ROWS = [0, 1, 0, 1, 1]  # The last batch has one sentence, and so one idle replica.


def fit(strategy, loss, **options):
    with strategy.scope():
        tuner = make_tuner(**options)
        tuner.compile(keras.optimizers.SGD(0.1), loss)
    history = tuner.fit(
        INPUTS[ROWS], REFERENCES[ROWS], 4, shuffle=False, verbose=0, callbacks=[AverageWeights()]
    ).history
    return [history["loss"], *tuner.model.get_weights()]


if __name__ == "__main__":
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    mirrored, single = (
        tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]),
        tf.distribute.get_strategy(),
    )
    loss = DEBLEULoss(1, eos_id=END)
    assert_same(fit(mirrored, loss, top_k=2, **RECIPE), fit(single, loss, top_k=2, **RECIPE))
    # Samples differ between the two, so this one has only to move.
    bias = fit(mirrored, None, kind=RewardTuner, eos_id=END, seed=0)[-1]
    assert np.isfinite(bias).all() and bias.any()
