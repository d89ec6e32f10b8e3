"""Soft decoding under a teacher mask: the decode that DEBLEU and its peers score."""

from typing import Any

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, PAD_ID, Decoder, Knobs, Shortlist
from tf_debleu.decoding import feeds
from tf_debleu.decoding.unroll import first_inputs, unroll
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.losses.gather import probs_at
from tf_debleu.settings.common import Settings

# Steps past the reference's end, in which a decode of free length may still end.
_EXTRA_STEPS = 3


def soft_decode(
    decoder: Decoder,
    encoded: Any,
    gold_ids: tf.Tensor,
    mask: Knobs,
    settings: Settings,
    seed: tf.Tensor,
    *,
    training: bool,
) -> Any:
    """Probs `[B, T, V]` or their `Shortlist` for the references `gold_ids` `[B, T]`."""
    if settings.free_length:
        # The teacher never says EOS, so where the sentence ends is the model's doing.
        gold_ids = tf.where(tf.equal(gold_ids, EOS_ID), PAD_ID, gold_ids)
        gold_ids = tf.pad(gold_ids, [[0, 0], [0, _EXTRA_STEPS]])
    soften = feeds.soft_feed(settings.feed, feeds.derive_seed(seed, 0), settings.temperature)
    feed = all_at_once = soften
    if "masked" in mask:
        unmasked, masked = (tf.cast(mask[name], tf.int32) for name in ("unmasked", "masked"))
        use_gold = feeds.teacher_mask(
            unmasked, masked, tf.shape(gold_ids), feeds.derive_seed(seed, 1)
        )
        gold = gold_ids, use_gold & tf.not_equal(gold_ids, PAD_ID)
        feed = feeds.with_gold(soften, *gold)
        all_at_once = feeds.with_gold(soften, *(tf.reshape(x, [-1, 1]) for x in gold))
    steps, shortlist = tf.shape(gold_ids)[1], (settings.top_k, gold_ids) if settings.top_k else None
    tokens = unroll(decoder, encoded, feed, steps, training=training, shortlist=shortlist).tokens
    if settings.feedback_gradient:
        return tokens
    return _forced_on(decoder, encoded, tokens, all_at_once, training)


def _forced_on(
    decoder: Decoder, encoded: Any, tokens: Any, feed: feeds.Feed, training: bool
) -> Any:
    """The decode again, with `tokens` as fixed inputs, so that no gradient enters its loop."""
    tokens = tf.nest.map_structure(tf.stop_gradient, tokens)
    rows, steps, width = tf.unstack(tf.shape(tf.nest.flatten(tokens)[0]), 3)
    inputs = tf.concat([first_inputs(decoder, rows)[:, None], decoder.embed(tokens)[:, :-1]], 1)
    features = decoder.forward(inputs, *decoder.start(encoded, steps), training=training)
    features = tf.reshape(features, [-1, features.shape[2]])
    if isinstance(tokens, Shortlist):
        logits = decoder.embedding.logits_of(features, tf.reshape(tokens.ids, [-1, width]))
    else:
        logits = decoder.logits(features)
    again = feed(tf.constant(0), logits)
    return tf.nest.map_structure(lambda x: tf.reshape(x, [rows, steps, width]), again)


def probs_of(tokens: Any, ids: tf.Tensor) -> tf.Tensor:
    """`[B, T, J]`: the probability that soft token t is `ids[:, j]`."""
    if isinstance(tokens, Shortlist):
        listed = tf.equal(tokens.ids[:, :, None], ids[:, None, :, None])  # [B, T, J, k]
        return tf.reduce_sum(tf.where(listed, tokens.values[:, :, None], 0.0), axis=3)
    return probs_at(tokens, ids)


def sequence_loss(
    name: str, settings: Settings, reference_ids: tf.Tensor, tokens: Any
) -> tf.Tensor:
    """The loss called `name`, of what `soft_decode` gave."""
    options: dict[str, Any] = {"weights": settings.order_weights} if name == "debleu" else {}
    eos_id = EOS_ID if settings.free_length else None
    loss = SEQUENCE_LOSSES[name](pad_id=PAD_ID, eos_id=eos_id, **options)
    return loss(*_loss_inputs(reference_ids, tokens))


def _loss_inputs(reference_ids: tf.Tensor, tokens: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids and probs that a sequence loss takes.

    It reads only the reference's tokens, so a shortlist is restated in a vocabulary of those, one
    for each sentence. Padding and EOS keep their ids, and padding gets all the other probability.
    """
    if not isinstance(tokens, Shortlist):
        return reference_ids, tokens
    specials = tf.broadcast_to(tf.range(EOS_ID + 1), [tf.shape(reference_ids)[0], EOS_ID + 1])
    vocabulary = tf.concat([specials, reference_ids], axis=1)
    places = tf.range(tf.shape(vocabulary)[1])
    same = tf.equal(vocabulary[:, :, None], vocabulary[:, None])
    first_places = tf.reduce_min(tf.where(same, places, tf.int32.max), axis=2)
    own = tf.equal(first_places, places) & (places > PAD_ID)
    probs = tf.where(own[:, None], probs_of(tokens, vocabulary), 0.0)
    rest = 1 - tf.reduce_sum(probs, axis=2, keepdims=True)
    return first_places[:, EOS_ID + 1 :], probs + rest * tf.one_hot(PAD_ID, tf.size(places))
