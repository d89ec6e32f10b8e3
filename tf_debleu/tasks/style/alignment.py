"""Word alignment between a rewrite and its source. All rows of ids have an end token."""

import tensorflow as tf

from tf_debleu.text.vocabulary import EOS_ID, PAD_ID, UNK_ID

# The end token outvotes all other words, so that nothing is placed after it.
_END_WEIGHT = 1_000_000


def aligned(source_ids: tf.Tensor, output_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each output word's position in the source, and the support for it. Both are `[B, T]`.

    The support is 1 if the words match, plus 1 for each neighbour that matches too. The source word
    with the most support wins, and then the nearest. A new or unknown word has support 0, and gets
    the position after the previous word's.
    """
    same = tf.equal(output_ids[..., None], source_ids[:, None]) & (source_ids != PAD_ID)[:, None]
    steps, positions = tf.range(tf.shape(same)[1]), tf.range(tf.shape(same)[2])
    padded = tf.pad(tf.cast(same, tf.float32), [[0, 0], [1, 1], [1, 1]])
    distance = tf.cast(tf.abs(steps[:, None] - positions), tf.float32)
    fit = 1 + padded[:, :-2, :-2] + padded[:, 2:, 2:] + 1 / (2 + distance)
    fit = tf.where(same & (output_ids != UNK_ID)[..., None], fit, 0.0)
    best, support = tf.argmax(fit, 2, tf.int32), tf.cast(tf.reduce_max(fit, 2), tf.int32)
    latest = _running_max(tf.where(support > 0, steps, -1))
    anchors = tf.where(latest < 0, -1, tf.gather(best, tf.maximum(latest, 0), batch_dims=1))
    return anchors + steps - latest, support


def with_unknown_words(
    source_ids: tf.Tensor, output_ids: tf.Tensor, is_ending: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The source's and the output's ids, with a distinct negative id for each unknown source word.

    The output's own unknown tokens are dropped, and it gets each of the source's once, in order.
    Those marked by `is_ending` `[B, S]`, the source's final punctuation, go last.
    """
    places = tf.where(is_ending, tf.int32.max, _insertion_places(source_ids, output_ids))
    unknown = tf.equal(source_ids, UNK_ID)
    numbered = tf.where(unknown, -1 - tf.range(tf.shape(source_ids)[1]), source_ids)
    steps = tf.broadcast_to(tf.range(tf.shape(output_ids)[1]), tf.shape(output_ids))
    length = tf.math.count_nonzero(output_ids > EOS_ID, 1, keepdims=True, dtype=tf.int32)
    places = _running_max(tf.where(unknown, tf.minimum(places, length), 0))

    stays = tf.concat([unknown, (output_ids > UNK_ID) | (output_ids == EOS_ID)], axis=1)
    ids = tf.where(stays, tf.concat([numbered, output_ids], axis=1), PAD_ID)
    order = tf.argsort(tf.where(stays, tf.concat([places, steps], 1), tf.int32.max), stable=True)
    width = tf.reduce_max(tf.math.count_nonzero(stays, axis=1, dtype=tf.int32))
    return numbered, tf.gather(ids, order[:, : tf.maximum(width, 1)], batch_dims=1)


def _insertion_places(source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
    """`[B, S]`: the output step before which each source word belongs, if it is unknown.

    Each output word that came from the source votes on which side of it the unknown word belongs.
    The steps with the most votes form a gap. If the gap has as many unknown tokens as the source
    has there, they match one for one. Otherwise each word keeps its relative position in the gap.
    """
    origins, support = aligned(source_ids, output_ids)
    positions, cuts = tf.range(tf.shape(source_ids)[1]), tf.range(tf.shape(output_ids)[1] + 1)
    # If two output words align to one source word, only the better supported one votes.
    rivals = tf.where(origins[..., None] == origins[:, None], support[:, None], 0)
    weights = tf.where(support < tf.reduce_max(rivals, axis=2), 0, support)
    weights = tf.where(output_ids == EOS_ID, _END_WEIGHT, weights)
    votes = weights[:, None] * tf.sign(positions[:, None] - origins[:, None])
    agreement = tf.pad(tf.cumsum(votes, axis=2), [[0, 0], [0, 0], [1, 0]])
    in_gap = tf.equal(agreement, tf.reduce_max(agreement, 2, keepdims=True))  # [B, S, T + 1]
    first = tf.reduce_min(tf.where(in_gap, cuts, tf.int32.max), axis=2)
    last = tf.reduce_max(tf.where(in_gap, cuts, 0), axis=2)

    slots = in_gap & tf.pad(output_ids == UNK_ID, [[0, 0], [0, 1]])[:, None]
    same_gap = tf.equal(first[..., None], first[:, None]) & (source_ids == UNK_ID)[:, None]
    rank = _count(same_gap & (positions < positions[:, None]))
    own_slot = _count(tf.cumsum(tf.cast(slots, tf.int32), axis=2) <= rank[..., None])

    edges = tf.pad(origins, [[0, 0], [1, 1]], constant_values=-1)
    left, right = (tf.gather(edges, x, batch_dims=1)[..., None] for x in (first, last + 1))
    changed = (source_ids > UNK_ID)[:, None] & (left < positions) & (positions < right)
    passed, total = _count(changed & (positions < positions[:, None])), _count(changed)
    in_proportion = first + ((last - first) * passed + total // 2) // tf.maximum(total, 1)
    return tf.where(_count(slots) == _count(same_gap), own_slot, in_proportion)


def _count(flags: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), axis=2)


def _running_max(values: tf.Tensor) -> tf.Tensor:
    steps = tf.range(tf.shape(values)[1])
    return tf.reduce_max(tf.where(steps <= steps[:, None], values[:, None], -1), axis=2)
