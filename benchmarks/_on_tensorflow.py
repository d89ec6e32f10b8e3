"""TensorFlow's part of `loss_speed.py`."""

from collections.abc import Callable

import tensorflow as tf


def training_step(loss: Callable, *, xla: bool = False) -> Callable:
    """Batch size and length are unknown to the graph, as they are in training."""

    @tf.function(jit_compile=xla, autograph=False)
    def step(target_ids: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss(target_ids, logits)
        return value, tape.gradient(value, logits)

    return step.get_concrete_function(
        tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None, None])
    )


def dense_debleu(target_ids: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The formulation of Wang et al.: a full softmax, a gather, and products of probabilities."""
    mask = tf.cast(target_ids != 0, tf.float32)
    pair_mask = mask[:, :, None] * mask[:, None]
    word_probs = tf.gather(tf.nn.softmax(logits), target_ids, axis=2, batch_dims=1) * pair_mask
    same_word = tf.cast(target_ids[:, :, None] == target_ids[:, None], tf.float32) * pair_mask
    probs, same, loss = word_probs, same_word, 0.0
    for shift in range(4):
        if shift:
            probs = probs[:, :-1, :-1] * word_probs[:, shift:, shift:]
            same = same[:, :-1, :-1] * same_word[:, shift:, shift:]
        counts = tf.maximum(tf.reduce_sum(same, 1, keepdims=True), 1.0)
        others = tf.reduce_sum(probs, 1, keepdims=True) - probs
        matches = tf.reduce_sum(probs / counts * tf.minimum(1.0, counts / (1 + others)))
        total = tf.reduce_sum(tf.maximum(tf.reduce_sum(mask, 1) - shift, 1.0))
        loss -= 0.25 * tf.math.log(matches / total + 1e-9)
    return loss
