"""Soft decoding under a teacher mask: the decode that DEBLEU and its peers score."""

from typing import Any

import tensorflow as tf

from tf_debleu import registry
from tf_debleu.config.settings import Settings
from tf_debleu.decoding import feeds
from tf_debleu.decoding.contracts import Decoder, ScheduleValues
from tf_debleu.decoding.unroll import first_ids, unroll
from tf_debleu.losses.gather import probs_at
from tf_debleu.losses.log_domain import safe_log
from tf_debleu.losses.ngrams import compare_with
from tf_debleu.losses.pooling import replica_share
from tf_debleu.losses.targets import read_targets
from tf_debleu.models.own_decoder import OwnDecoder
from tf_debleu.models.recurrent import RecurrentDecoder
from tf_debleu.tensors.shortlist import Shortlist
from tf_debleu.tensors.special_ids import SpecialIds

# Steps past the reference's end, in which a decode of free length may still end.
EXTRA_STEPS = 3


def soft_decode(
    decoder: Decoder,
    encoded: Any,
    gold_ids: tf.Tensor,
    pattern: ScheduleValues,
    settings: Settings,
    seed: tf.Tensor,
    *,
    training: bool,
) -> Any:
    """Probs `[B, T, V]` or their `Shortlist` for the references `gold_ids` `[B, T]`.

    `pattern` has a teacher mask's `unmasked` and `masked`, or nothing.
    """
    special = decoder.special
    if settings.free_length:
        # The teacher never says EOS, so where the sentence ends is the model's doing.
        gold_ids = tf.where(tf.equal(gold_ids, special.end), special.pad, gold_ids)
        gold_ids = special.widened(gold_ids, tf.shape(gold_ids)[1] + EXTRA_STEPS)
    soften = feeds.soft_feed(settings.feed, feeds.derive_seed(seed, 0), settings.temperature)
    feed = all_at_once = soften
    if "masked" in pattern:
        unmasked, masked = (tf.cast(pattern[name], tf.int32) for name in ("unmasked", "masked"))
        use_gold = feeds.teacher_mask(
            unmasked, masked, tf.shape(gold_ids), feeds.derive_seed(seed, 1)
        )
        gold = gold_ids, use_gold & tf.not_equal(gold_ids, special.pad)
        feed = feeds.with_gold(soften, *gold)
        all_at_once = feeds.with_gold(soften, *(tf.reshape(x, [-1, 1]) for x in gold))
    steps, shortlist = tf.shape(gold_ids)[1], _shortlist(gold_ids, settings, special)
    tokens = unroll(
        decoder,
        encoded,
        feed,
        steps,
        training=training,
        shortlist=shortlist,
        feedback_gradient=settings.feedback_gradient,
    ).tokens
    # A recurrent decoder would gain no speed from a second pass, and meet other dropout in it.
    if settings.feedback_gradient or isinstance(decoder, RecurrentDecoder | OwnDecoder):
        return tokens
    return _forced_on(decoder, encoded, tokens, all_at_once, training)


def _shortlist(
    gold_ids: tf.Tensor, settings: Settings, special: SpecialIds
) -> tuple[int, tf.Tensor] | None:
    """A decode of free length also lists the end token, or it could not learn to end sooner."""
    if not settings.top_k:
        return None
    listed = [gold_ids, *[tf.fill(tf.shape(gold_ids), special.end)] * settings.free_length]
    return settings.top_k + settings.free_length, tf.stack(listed, axis=2)


def _forced_on(
    decoder: Decoder, encoded: Any, tokens: Any, feed: feeds.Feed, training: bool
) -> Any:
    """The decode again, with `tokens` as fixed inputs, so that no gradient enters its loop."""
    tokens = tf.nest.map_structure(tf.stop_gradient, tokens)
    rows, steps, width = tf.unstack(tf.shape(tf.nest.flatten(tokens)[0]), 3)
    first = decoder.embed(first_ids(decoder, encoded))
    inputs = tf.concat([first[:, None], decoder.embed(tokens)[:, :-1]], 1)
    features = decoder.forward(inputs, *decoder.start(encoded, steps), training=training)
    features = tf.reshape(features, [-1, features.shape[2]])
    if isinstance(tokens, Shortlist):
        logits = decoder.head.logits_of(features, tf.reshape(tokens.ids, [-1, width]))
    else:
        logits = decoder.head.logits(features)
    again = feed(tf.constant(0), logits)
    return tf.nest.map_structure(lambda x: tf.reshape(x, [rows, steps, width]), again)


def probs_of(tokens: Any, ids: tf.Tensor) -> tf.Tensor:
    """`[B, T, J]`: the probability that soft token t is `ids[:, j]`."""
    if isinstance(tokens, Shortlist):
        listed = tf.equal(tokens.ids[:, :, None], ids[:, None, :, None])  # [B, T, J, k]
        return tf.reduce_sum(tf.where(listed, tokens.values[:, :, None], 0.0), axis=3)
    return probs_at(tokens, ids)


def sequence_loss(
    name: str, settings: Settings, special: SpecialIds, reference_ids: tf.Tensor, tokens: Any
) -> tf.Tensor:
    """This replica's share of the soft objective `name`, of what `soft_decode` gave.

    `reference_ids` `[B, R, J]` begin with the reference that it was given.
    """
    values = tokens.values if isinstance(tokens, Shortlist) else tokens
    end_id: int | None = special.end
    own_steps = None
    if not settings.free_length:
        own_ids = reference_ids[:, 0, : tf.shape(values)[1]]
        end_id, own_steps = None, special.token_mask(own_ids)
    targets = read_targets(
        reference_ids, values, own_steps, pad_id=special.pad, eos_id=end_id, own_length=True
    )
    comparison = compare_with(targets, lambda ids: safe_log(probs_of(tokens, ids)), end_id)
    objective = registry.look_up(registry.OBJECTIVES, name, "objective")
    options = {keyword: getattr(settings, field) for keyword, field in objective.options.items()}
    return replica_share(registry.imported(objective.function)(comparison, **options))


def bleu_gap(
    share: tf.Tensor, settings: Settings, special: SpecialIds, reference_ids: tf.Tensor, tokens: Any
) -> tf.Tensor:
    """A share of soft BLEU less the true BLEU of each step's best token, from DEBLEU's `share`.

    On one-hot tokens DEBLEU is exact, so both have the same orders, weights and length.
    """
    tokens = tf.nest.map_structure(tf.stop_gradient, tokens)
    if isinstance(tokens, Shortlist):
        ids = tf.gather(tokens.ids, tf.argmax(tokens.values, 2), batch_dims=2)
    else:
        ids = tf.argmax(tokens, 2, tf.int32)
    likeliest = Shortlist(ids[..., None], tf.ones_like(ids, tf.float32)[..., None])
    shares = tf.stack([share, sequence_loss("debleu", settings, special, reference_ids, likeliest)])
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    soft, true = tf.unstack(100 * tf.exp(-replicas * tf.stop_gradient(shares)))
    return (soft - true) / replicas
