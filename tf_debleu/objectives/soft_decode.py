"""Soft decoding under a teacher mask: the decode that DEBLEU and its peers score."""

from typing import Any

import tensorflow as tf

from tf_debleu.contracts import PAD_ID, Decoder, Knobs
from tf_debleu.decoding import feeds
from tf_debleu.decoding.unroll import unroll
from tf_debleu.settings.common import Settings


def soft_decode(
    decoder: Decoder,
    encoded: Any,
    gold_ids: tf.Tensor,
    mask: Knobs,
    settings: Settings,
    seed: tf.Tensor,
    *,
    training: bool,
) -> tf.Tensor:
    """Probs `[B, T, V]`, as long as `gold_ids` `[B, T]`; one-hot on any masked steps."""
    feed = feeds.soft_feed(settings.feed, feeds.derive_seed(seed, 0), settings.temperature)
    if "masked" in mask:
        unmasked, masked = (tf.cast(mask[name], tf.int32) for name in ("unmasked", "masked"))
        use_gold = feeds.teacher_mask(
            unmasked, masked, tf.shape(gold_ids), feeds.derive_seed(seed, 1)
        )
        feed = feeds.with_gold(feed, gold_ids, use_gold & tf.not_equal(gold_ids, PAD_ID))
    return unroll(decoder, encoded, feed, tf.shape(gold_ids)[1], training=training).tokens
