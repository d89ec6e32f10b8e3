"""Decoding one token at a time under any feed, and teacher forcing in one pass."""

from typing import Any

import tensorflow as tf

from tf_debleu.decoding.contracts import Decoder, Prompted, Rollout
from tf_debleu.decoding.feeds import Feed
from tf_debleu.tensors.graphs import under_xla
from tf_debleu.tensors.shortlist import Shortlist


def first_ids(decoder: Decoder, encoded: Any) -> tf.Tensor:
    if isinstance(encoded, Prompted):
        return encoded.first_ids
    return tf.fill(tf.shape(tf.nest.flatten(encoded)[0])[:1], decoder.special.start)


def unroll(
    decoder: Any,
    encoded: Any,
    feed: Feed,
    max_steps: tf.Tensor,
    *,
    training: bool = False,
    shortlist: tuple[int, tf.Tensor] | None = None,
    feedback_gradient: bool = True,
) -> Rollout:
    """Decodes `max_steps` tokens. With a feed of ids it stops once every row has had an EOS.

    `shortlist` is a size, and ids `[B, T, N]` that are always listed. The feed then gets a
    `Shortlist` of logits. Without `feedback_gradient`, each step reads the last token as a
    constant.
    """
    memory, state = decoder.start(encoded, max_steps)
    first = first_ids(decoder, encoded)
    step, rows = decoder.stepper(training=training), tf.shape(first)[0]
    # Only the structure of this token is used, so the graph never computes it.
    blank = tf.zeros([rows, 1 if shortlist else decoder.head.vocabulary_size])
    example = feed(
        tf.constant(0), Shortlist(tf.cast(blank, tf.int32), blank) if shortlist else blank
    )
    stops_early = not shortlist and example.dtype.is_integer and not under_xla()

    def body(t: tf.Tensor, inputs: tf.Tensor, state: Any, ended: tf.Tensor, past: Rollout) -> Any:
        features, state, attention = step(inputs, t, memory, state)
        if shortlist:
            logits = decoder.head.shortlist(features, shortlist[0], shortlist[1][:, t])
        else:
            logits = decoder.head.logits(features)
        token = feed(t, logits)
        if stops_early:
            ended |= tf.equal(token, decoder.special.end)
        entry = Rollout(token, tf.stop_gradient(tf.cast(attention, tf.float32)))
        past = tf.nest.map_structure(lambda array, value: array.write(t, value), past, entry)
        if not feedback_gradient:
            token = tf.nest.map_structure(tf.stop_gradient, token)
        return t + 1, decoder.embed(token), state, ended, past

    def unfinished(t: tf.Tensor, inputs: Any, state: Any, ended: tf.Tensor, past: Any) -> tf.Tensor:
        return tf.equal(t, 0) | ~tf.reduce_all(ended) if stops_early else tf.constant(True)

    empty = tf.nest.map_structure(
        lambda leaf: tf.TensorArray(leaf.dtype, max_steps), Rollout(example, tf.constant(0.0))
    )
    steps, *_, past = tf.while_loop(
        unfinished,
        body,
        (tf.constant(0), decoder.embed(first), state, tf.zeros([rows], tf.bool), empty),
        maximum_iterations=max_steps,
    )

    def batch_first(array: tf.TensorArray) -> tf.Tensor:
        values = array.stack()[:steps] if stops_early else array.stack()
        return tf.transpose(values, [1, 0, 2][: values.shape.rank])

    return tf.nest.map_structure(batch_first, past)


def forced_features(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, *, training: bool = False
) -> tf.Tensor:
    """Features `[B, T, E]` for each of `target_ids` `[B, T]`, given those before it."""
    memory, state = decoder.start(encoded, tf.shape(target_ids)[1])
    previous_ids = tf.concat([first_ids(decoder, encoded)[:, None], target_ids], 1)[:, :-1]
    return decoder.forward(decoder.embed(previous_ids), memory, state, training=training)


def token_log_probs(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, *, training: bool = False
) -> tf.Tensor:
    """The log-probability of each of `target_ids` `[B, T]`. Padding gets 0, and costs no logits."""
    features = forced_features(decoder, encoded, target_ids, training=training)
    places = tf.where(decoder.special.token_mask(target_ids))
    logits = decoder.head.logits(tf.gather_nd(features, places))
    costs = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.gather_nd(target_ids, places), logits)
    return tf.scatter_nd(places, -costs, tf.shape(target_ids, tf.int64))


def teacher_force(
    decoder: Decoder, encoded: Any, target_ids: tf.Tensor, *, training: bool = False
) -> tf.Tensor:
    """The logits `[B, T, V]` of `forced_features`."""
    return decoder.head.logits(forced_features(decoder, encoded, target_ids, training=training))
