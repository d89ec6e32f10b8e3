"""Run by `test_on_tensorflow.py`: logical devices can be made only in a new process."""

import numpy as np
import tensorflow as tf

from tests.losses.batches import EOS, VOCABULARY, assert_same, random_batch
from tests.losses.graphs import taped
from tests.losses.models import word_model
from tf_debleu import CorpusBLEU, DEBLEULoss, EISLLoss


def check_shares(strategy, loss):
    ids, logits = random_batch(0, 2, EOS)
    weights = np.array([1e-12, 4e-12, 2e-12], np.float32)
    expected = taped(loss, ids, tf.constant(logits), weights)
    for split in (1, 3):  # The second leaves a replica empty.
        parts = [slice(0, split), slice(split, None)]
        batch = strategy.experimental_distribute_values_from_function(
            lambda context, parts=parts: tuple(
                tf.constant(whole[parts[context.replica_id_in_sync_group]])
                for whole in (ids, logits, weights)
            )
        )
        shares, gradients = strategy.run(lambda *batch: taped(loss, *batch), batch)
        assert_same((sum(shares.values), tf.concat(gradients.values, 0)), expected)


def fit(strategy):
    ids = np.concatenate([random_batch(seed)[0][:, 0] for seed in range(3)])
    with strategy.scope():
        loss = DEBLEULoss(2, from_logits=True, cross_entropy_weight=0.5)
        model = word_model(VOCABULARY, loss, metrics=[CorpusBLEU(2)])
    # The last batch has one sentence, and so one idle replica.
    history = model.fit(ids, ids, batch_size=4, epochs=2, shuffle=False, verbose=0).history
    assert history["bleu"][-1] > 0
    return [history["loss"], history["bleu"], *model.get_weights()]


if __name__ == "__main__":
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    # Between them these pool logs, pool plain counts, and average sentences.
    for loss in (
        DEBLEULoss(2, from_logits=True, eos_id=EOS),
        EISLLoss(1, from_logits=True, eos_id=EOS),
    ):
        check_shares(mirrored, loss)
    assert_same(fit(mirrored), fit(tf.distribute.get_strategy()), atol=1e-4)
