"""Position signals for a Transformer, other than a learned table."""

import numpy as np
import tensorflow as tf


def sinusoids(positions: tf.Tensor, width: int, dtype: tf.DType) -> tf.Tensor:
    """`[...]` to `[..., width]`: sines and cosines in turn (Vaswani et al. 2017, section 3.5)."""
    columns = np.arange(width)
    exponents = tf.cast(columns // 2 * 2, dtype) / width
    angles = tf.cast(positions, dtype)[..., None] * tf.cast(1e-4, dtype) ** exponents
    return tf.where(columns % 2 == 0, tf.sin(angles), tf.cos(angles))


def sinusoid_halves(positions: tf.Tensor, width: int, as_fairseq: bool) -> tf.Tensor:
    """`[...]` to `[..., width]` in float32: all the sines, then all the cosines.

    fairseq counts positions from 2, and spaces its frequencies so that the last is exactly 1e-4.
    """
    half = width // 2
    frequencies = 1e-4 ** (np.arange(half) / (half - 1 if as_fairseq else half))
    angles = tf.cast(positions + 2 * as_fairseq, tf.float32)[..., None] * frequencies
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=-1)


def relative_buckets(offsets: tf.Tensor, count: int, max_distance: int, causal: bool) -> tf.Tensor:
    """T5's bucket for each key's position minus its query's (Raffel et al. 2020, section 2.1).

    Half of a direction's buckets are exact distances. The rest widen logarithmically.
    """
    every = np.arange(-max_distance, max_distance + 1)
    count, distances = (count, np.maximum(-every, 0)) if causal else (count // 2, abs(every))
    exact = count // 2
    growth = np.log2(np.maximum(distances, exact) / exact) / np.log2(max_distance / exact)
    far = np.minimum(exact + (growth * (count - exact)).astype(int), count - 1)
    buckets = np.where(distances < exact, distances, far) + (0 if causal else count * (every > 0))
    places = tf.clip_by_value(offsets, -max_distance, max_distance) + max_distance
    return tf.gather(buckets.astype(np.int32), places)
