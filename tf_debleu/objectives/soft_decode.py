"""The soft decode's loop in TensorFlow. `losses/soft_decode.py` has the rest of the recipe."""

from typing import Any

import tensorflow as tf

from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.decoding import feeds
from tf_debleu.decoding.contracts import Decoder, ScheduleValues
from tf_debleu.decoding.unroll import first_ids, unroll
from tf_debleu.losses.soft_decode import SoftDecodeRecipe, SoftTokens
from tf_debleu.tensors.shortlist import Shortlist


def soft_decode(
    decoder: Decoder,
    encoded: Any,
    target_ids: tf.Tensor,
    teacher_mask: ScheduleValues,
    config: SoftDecodeConfig,
    seed: tf.Tensor,
    *,
    training: bool,
) -> SoftTokens:
    """Probs `[B, T, V]` or their `Shortlist`, with `target_ids` `[B, T]` as the teacher.

    `teacher_mask` has `unmasked` and `masked`. If it is empty, every step is the model's own.
    """
    recipe = SoftDecodeRecipe(config, decoder.special.pad, decoder.special.end)
    teacher_ids = recipe.teacher_ids(target_ids)
    rows, steps = tf.unstack(tf.shape(teacher_ids), 2)
    feed = feeds.soft_feed(config.feed, feeds.derive_seed(seed, 0), config.temperature)
    if "masked" in teacher_mask:
        unmasked, masked = (tf.cast(teacher_mask[x], tf.int32) for x in ("unmasked", "masked"))
        shift_seed = feeds.derive_seed(seed, 1)
        shifts = tf.random.stateless_uniform([rows, 1], shift_seed, 0, unmasked + masked, tf.int32)
        use_gold = recipe.use_gold(teacher_ids, unmasked, masked, shifts)
        feed = feeds.with_gold(feed, teacher_ids, use_gold)
    tokens = unroll(
        decoder,
        encoded,
        feed,
        steps,
        training=training,
        shortlist=recipe.shortlist(teacher_ids),
        feedback_gradient=config.feedback_gradient,
    ).tokens
    if config.feedback_gradient or getattr(decoder, "is_recurrent", False):
        return tokens
    # The inputs are constants, so the gradient can go through one parallel pass over them, which
    # is much quicker than through the loop.
    return feed(slice(None), _forced_logits(decoder, encoded, tokens, training))


def _forced_logits(decoder: Decoder, encoded: Any, tokens: SoftTokens, training: bool) -> Any:
    """Each step's logits when the decoder reads `tokens`. Of shortlists, only the listed ids'."""
    tokens = tf.nest.map_structure(tf.stop_gradient, tokens)
    shape = tf.shape(tf.nest.flatten(tokens)[0])  # [B, T, V or k]
    first = decoder.embed(first_ids(decoder, encoded))
    inputs = tf.concat([first[:, None], decoder.embed(tokens)[:, :-1]], 1)
    features = decoder.forward(inputs, *decoder.start(encoded, shape[1]), training=training)
    if not isinstance(tokens, Shortlist):
        return decoder.head.logits(features)
    features, ids = (tf.reshape(x, [-1, tf.shape(x)[2]]) for x in (features, tokens.ids))
    return Shortlist(tokens.ids, tf.reshape(decoder.head.logits_of(features, ids).values, shape))
