"""Objectives that sample whole sentences: REINFORCE, MIXER and minimum risk training.

Each samples without a gradient and then scores its samples in one teacher-forced pass.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding import feeds
from tf_debleu.decoding.beam import IMPOSSIBLE
from tf_debleu.decoding.contracts import Decoder
from tf_debleu.decoding.unroll import forced_features, teacher_force, unroll
from tf_debleu.objectives.shares import mean_weights, share_of_mean
from tf_debleu.tensors.graphs import repeat_rows


class Sampler(NamedTuple):
    """A batch to draw `samples` outputs for, and how to score them."""

    decoder: Decoder
    encoded: Any
    target_ids: tf.Tensor  # [B, T]
    seed: tf.Tensor
    # Maps ids `[B * K, T]`, with each source's outputs side by side, and K to scores `[B, K]`.
    reward: Callable[[tf.Tensor, int], tf.Tensor]
    samples: int
    training: bool = False  # Whether dropout is on in the pass that scores the samples.


def reinforce(
    sampler: Sampler,
    baseline: str = "mean",
    gold_prefix: tf.Tensor | None = None,
    temperature: float = 1.0,
) -> tf.Tensor:
    """A loss whose gradient estimates that of minus the expected reward, without bias.

        L = -mean_k (R(y_k) - b_k) log p(y_k)

    `b_k` is the greedy decode's reward, or the mean reward of the other samples. `p` is the model
    at `temperature`.

    With a `gold_prefix` it is MIXER (Ranzato et al. 2016): that share of each reference is fed and
    trained with cross-entropy, and the rest is sampled. The two parts are averaged.
    """
    decoder, encoded, target_ids, seed, reward, samples, training = sampler
    lengths = tf.cast(decoder.special.token_count(target_ids), tf.float32)
    prefix_lengths = tf.cast(lengths * (0.0 if gold_prefix is None else gold_prefix), tf.int32)
    repeated, references, prefixes = repeat_rows((encoded, target_ids, prefix_lengths), samples)
    feed = feeds.sample(seed, temperature)
    sampled_ids = decode_ids(decoder, repeated, feed, references, prefixes)  # [B K, T]
    rewards = reward(sampled_ids, samples)
    if baseline == "greedy":
        greedy_ids = decode_ids(decoder, encoded, feeds.greedy(), target_ids, prefix_lengths)
        baselines = reward(greedy_ids, 1)
    else:
        baselines = (tf.reduce_sum(rewards, axis=1, keepdims=True) - rewards) / (samples - 1)

    in_prefix = tf.sequence_mask(prefixes, tf.shape(sampled_ids)[1])
    advantages = tf.reshape(rewards - baselines, [-1, 1])
    weights = advantages * mean_weights(tf.ones_like(advantages))
    weights = tf.where(decoder.special.token_mask(sampled_ids) & ~in_prefix, weights, 0.0)
    if gold_prefix is not None:
        weights = (weights + mean_weights(in_prefix)) / 2
    features = forced_features(decoder, repeated, sampled_ids, training=training)
    if temperature != 1:  # Logits are linear in the features, so this divides them too.
        features /= tf.cast(tf.where(in_prefix, 1.0, temperature), features.dtype)[..., None]
    return decoder.head.cross_entropy(features, sampled_ids, weights)


def minimum_risk(sampler: Sampler, sharpness: float) -> tf.Tensor:
    """Minus the expected reward over the reference and the distinct samples.

        Q(y) = p(y) ** sharpness / sum_y' p(y') ** sharpness,    L = -sum_y Q(y) R(y)

    Reference: Shen et al. 2016.
    """
    decoder, encoded, target_ids, seed, reward, samples, training = sampler
    size = samples + 1
    repeated, references = repeat_rows((encoded, target_ids), size)
    # Each source's first candidate is its reference: its gold prefix is the whole of it.
    is_reference = tf.equal(tf.range(tf.shape(references)[0]) % size, 0)
    prefixes = tf.where(is_reference, decoder.special.token_count(references), 0)
    candidate_ids = decode_ids(decoder, repeated, feeds.sample(seed), references, prefixes)
    rewards = reward(candidate_ids, size)
    token_logits = teacher_force(decoder, repeated, candidate_ids, training=training)
    costs = tf.nn.sparse_softmax_cross_entropy_with_logits(candidate_ids, token_logits)
    surprisals = tf.reduce_sum(tf.where(decoder.special.token_mask(candidate_ids), costs, 0.0), 1)

    grouped = tf.reshape(candidate_ids, [tf.shape(target_ids)[0], size, tf.shape(candidate_ids)[1]])
    equal = tf.reduce_all(tf.equal(grouped[:, :, None], grouped[:, None]), axis=3)  # [B, K, K]
    repeats_earlier = tf.reduce_any(equal & (tf.range(size) < tf.range(size)[:, None]), axis=2)
    logits = tf.where(repeats_earlier, IMPOSSIBLE, -sharpness * tf.reshape(surprisals, [-1, size]))
    return share_of_mean(-tf.reduce_sum(tf.nn.softmax(logits) * rewards, axis=1))


def longest_sample(reference_length: tf.Tensor) -> tf.Tensor:
    return reference_length + reference_length // 4 + 2


def decode_ids(
    decoder: Decoder, encoded: Any, feed: feeds.Feed, gold_ids: tf.Tensor, prefixes: tf.Tensor
) -> tf.Tensor:
    """Decodes ids, padded after EOS. Each row begins with `prefixes` `[B]` of its `gold_ids`."""
    max_steps = longest_sample(tf.shape(gold_ids)[1])
    gold_ids = decoder.special.widened(gold_ids, max_steps)
    feed = feeds.with_gold(feed, gold_ids, tf.sequence_mask(prefixes, max_steps))
    ids = tf.stop_gradient(unroll(decoder, encoded, feed, max_steps).tokens)
    return decoder.special.cut_at_end(ids)
