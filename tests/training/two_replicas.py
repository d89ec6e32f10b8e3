"""Prints the gradients and logs of one replica and of two. Devices need a new process."""

import functools
import json

import numpy as np
import tensorflow as tf

from tests import tiny
from tf_debleu.data.batching import Batches, Examples
from tf_debleu.objectives.translation import TranslationTerms
from tf_debleu.settings.phases import Phase, Update
from tf_debleu.training.distribute import make_strategy
from tf_debleu.training.trainer import Trainer


def train(strategy):
    # The long sentence is a batch of its own, which leaves the second replica empty.
    ids = tf.RaggedTensor.from_tensor(tiny.sentences([3, 6, 5, 12]), [2, 5, 4, 11])
    batches = Batches(Examples(ids, ids, tf.zeros([4], tf.int32)), 18, 20, seed=0)
    # Weights so large that every step is clipped.
    phase = Phase("both", [Update("generator", {"ce": 20.0, "debleu": 20.0}, 0.01)], 3, 18, 3)
    with strategy.scope():
        model, settings = tiny.translator()
        trainer = Trainer(model, functools.partial(TranslationTerms, model, settings), phase)
    dataset = strategy.distribute_datasets_from_function(functools.partial(batches.dataset, 0))
    logs = trainer.fit(dataset, steps_per_epoch=3, shuffle=False, verbose=0).history
    # Adam's first moments are the gradients, before it divides their size away.
    moments = [np.ravel(v.numpy()) for v in trainer.optimizer_variables if "momentum" in v.path]
    return {"logs": logs, "moments": np.concatenate(moments).tolist()}


if __name__ == "__main__":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored = make_strategy("mirrored")
    results = {"replicas": mirrored.num_replicas_in_sync, "one": train(make_strategy("single"))}
    print(json.dumps(results | {"two": train(mirrored)}))
