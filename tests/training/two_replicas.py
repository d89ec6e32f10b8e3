"""Prints the gradients and logs of two replicas. Logical devices need a new process."""

import functools
import json

import tensorflow as tf

if __name__ == "__main__":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    import keras

    from tests.training.every_term import NOISELESS_STYLE_TERMS, SAMPLED, style, train, translation
    from tf_debleu.training.distribute import Workers

    mirrored = Workers("mirrored").strategy
    results = {
        "replicas": mirrored.num_replicas_in_sync,
        "exact": train(functools.partial(translation, ["ce", "debleu"]), mirrored),
        **{
            name: train(
                functools.partial(
                    translation, ["ce", "debleu"], name, top_k=4, feedback_gradient=False
                ),
                mirrored,
            )
            for name in ("t5", "bart")
        },
        "in parts": train(functools.partial(translation, ["ce"]), mirrored, parts=2),
        "exact style": train(functools.partial(style, NOISELESS_STYLE_TERMS), mirrored),
    }
    keras.config.set_dtype_policy("mixed_float16")
    results["sampled"] = train(functools.partial(translation, SAMPLED), mirrored)
    print(json.dumps(results))
