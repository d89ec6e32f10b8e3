"""Prints the gradients and logs of two replicas. Logical devices need a new process."""

import functools
import json

import tensorflow as tf


def dropout_masks(strategy, kind):
    """Of two steps on each replica."""
    with strategy.scope():
        layer = kind(0.5, seed=5)
    draw = functools.partial(layer, tf.ones(4000), training=True)
    step = tf.function(lambda: strategy.run(draw), autograph=False)
    return [mask.numpy().tolist() for _ in range(2) for mask in step().values]


if __name__ == "__main__":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # For speed.
    import keras

    from tests.training.every_term import (
        EXACT,
        NOISELESS_STYLE_TERMS,
        SAMPLED,
        style,
        train,
        translation,
    )
    from tf_debleu.layers.dropout import ByteDropout, Dropout
    from tf_debleu.training.distribute import Workers

    workers = Workers("mirrored")
    mirrored = workers.strategy
    results = {
        "replicas": mirrored.num_replicas_in_sync,
        "devices": workers.describe(),
        "masks": {kind.__name__: dropout_masks(mirrored, kind) for kind in (Dropout, ByteDropout)},
        "exact": train(functools.partial(translation, EXACT, temperature=0.5), mirrored),
        **{
            name: train(
                functools.partial(
                    translation, ["ce", "debleu"], name, top_k=4, feedback_gradient=False, layers=1
                ),
                mirrored,
            )
            for name in ("t5", "bart")
        },
        "in parts": train(functools.partial(translation, ["ce"]), mirrored, parts=2),
        "exact style": train(functools.partial(style, NOISELESS_STYLE_TERMS), mirrored),
        "style": train(style, mirrored),
    }
    keras.config.set_dtype_policy("mixed_float16")
    results["sampled"] = train(functools.partial(translation, SAMPLED), mirrored)
    print(json.dumps(results))
