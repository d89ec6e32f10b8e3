"""Feeds: each maps a step and its logits `[B, V]` to the token that the decoder reads next."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_debleu.losses.soft_decode import with_teacher
from tf_debleu.tensors.shortlist import Shortlist

# Returns ids `[B]`, or probs `[B, V]` that gradients pass through.
Feed = Callable[[tf.Tensor, Any], Any]

_SEED_STRIDE = 1_000_003


def derive_seed(seed: tf.Tensor, purpose: int | tf.Tensor) -> tf.Tensor:
    """A new seed `[2]` for each `purpose`. Stateless ops hash it, so any change will do."""
    return seed * _SEED_STRIDE + tf.cast(purpose, seed.dtype) + 1


def greedy() -> Feed:
    return lambda t, logits: tf.argmax(logits, axis=-1, output_type=tf.int32)


def sample(seed: tf.Tensor, temperature: float = 1.0) -> Feed:
    def feed(t: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        short_seed = tf.cast(derive_seed(seed, t), tf.int32)  # XLA needs an int32 seed here.
        logits = logits if temperature == 1 else logits / temperature
        return tf.random.stateless_categorical(logits, 1, short_seed, tf.int32)[:, 0]

    return feed


def softmax(temperature: float = 1.0) -> Feed:
    return lambda t, logits: tf.nn.softmax(logits if temperature == 1 else logits / temperature)


def gumbel_softmax(seed: tf.Tensor, temperature: float = 1.0) -> Feed:
    """A relaxed sample (Jang et al. 2017): its largest entry is a draw from the softmax."""

    def feed(t: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        uniform = tf.random.stateless_uniform(tf.shape(logits), derive_seed(seed, t), 1e-20, 1.0)
        return softmax(temperature)(t, logits - tf.math.log(-tf.math.log(uniform)))

    return feed


def soft_feed(name: str, seed: tf.Tensor, temperature: float) -> Feed:
    """The feed `"softmax"` or `"gumbel"`, which also accepts a `Shortlist` of logits."""
    soften = gumbel_softmax(seed, temperature) if name == "gumbel" else softmax(temperature)

    def feed(t: tf.Tensor, logits: Any) -> Any:
        if isinstance(logits, Shortlist):
            return Shortlist(logits.ids, soften(t, logits.values))
        return soften(t, logits)

    return feed


def with_gold(feed: Feed, target_ids: tf.Tensor, use_gold: tf.Tensor) -> Feed:
    """Overrules `feed` with `target_ids` `[B, T]` wherever `use_gold` `[B, T]` is true."""
    return lambda t, logits: with_teacher(feed(t, logits), target_ids[:, t], use_gold[:, t])
