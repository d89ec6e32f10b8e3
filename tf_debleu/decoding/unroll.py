"""Decoding one token at a time under any feed, and its shortcut for known tokens."""

from typing import Any

import tensorflow as tf

from tf_debleu.contracts import BOS_ID, EOS_ID, Decoder, Rollout, StepDecoder
from tf_debleu.decoding.feeds import Feed


def first_inputs(decoder: StepDecoder, rows: tf.Tensor) -> tf.Tensor:
    return decoder.embed(tf.fill([rows], BOS_ID))


def unroll(
    decoder: StepDecoder, encoded: Any, feed: Feed, max_steps: tf.Tensor, *, training: bool = False
) -> Rollout:
    """Decodes `max_steps` tokens. With a feed of ids it stops once every row has had an EOS."""
    memory, state = decoder.start(encoded, max_steps)
    rows = tf.shape(tf.nest.flatten(encoded)[0])[0]
    # Only the type and rank of this token are used, so the graph never computes it.
    example = feed(tf.constant(0), tf.zeros([rows, decoder.vocabulary_size]))
    hard = example.dtype.is_integer

    def body(t: tf.Tensor, inputs: tf.Tensor, state: Any, ended: tf.Tensor, past: Rollout) -> Any:
        logits, state, attention = decoder.step(inputs, t, memory, state, training=training)
        token = feed(t, logits)
        if hard:
            ended |= tf.equal(token, EOS_ID)
        attention = tf.stop_gradient(tf.cast(attention, tf.float32))
        past = Rollout(past.tokens.write(t, token), past.attention.write(t, attention))
        return t + 1, decoder.embed(token), state, ended, past

    def unfinished(t: tf.Tensor, inputs: Any, state: Any, ended: tf.Tensor, past: Any) -> tf.Tensor:
        return tf.equal(t, 0) | ~tf.reduce_all(ended) if hard else tf.constant(True)

    empty = Rollout(*(tf.TensorArray(dtype, max_steps) for dtype in (example.dtype, tf.float32)))
    steps, *_, past = tf.while_loop(
        unfinished,
        body,
        (tf.constant(0), first_inputs(decoder, rows), state, tf.zeros([rows], tf.bool), empty),
        maximum_iterations=max_steps,
    )
    tokens = past.tokens.stack()
    tokens = tf.transpose(tokens[:steps]) if hard else tf.transpose(tokens, [1, 0, 2])
    return Rollout(tokens, tf.transpose(past.attention.stack()[:steps], [1, 0, 2]))


def teacher_force(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, *, training: bool = False
) -> tf.Tensor:
    """Logits `[B, T, V]` for each of `target_ids` `[B, T]`, given those before it."""
    memory, state = decoder.start(encoded, tf.shape(target_ids)[1])
    previous_ids = tf.pad(target_ids, [[0, 0], [1, 0]], constant_values=BOS_ID)[:, :-1]
    return decoder.forward(decoder.embed(previous_ids), memory, state, training=training)
