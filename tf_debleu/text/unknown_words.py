"""Copying text that a pretrained vocabulary lacks from a source into its output."""

import tensorflow as tf


def copied_text(
    source_tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor, unknown: int
) -> tf.Tensor:
    """`[B, K, T]`: what each of `output_ids` stands for if it is the unknown token.

    T5 has no "ş", so it reads and writes "Beşiktaş" as `Be <unk> ik t a <unk>`. Each takes the text
    of the source's unknown token that has the same neighbours or, failing that, the same number.
    """
    same = tf.cast(tf.equal(output_ids[..., None], source_ids[:, None, None]), tf.int32)
    same = tf.pad(same, [[0, 0], [0, 0], [1, 1], [1, 1]])  # [B, K, T + 2, S + 2]
    neighbours = same[:, :, :-2, :-2] + same[:, :, 2:, 2:]
    output_numbers, source_numbers = (
        tf.cumsum(tf.cast(tf.equal(ids, unknown), tf.int32), axis=-1)
        for ids in (output_ids, source_ids)
    )
    in_turn = tf.cast(tf.equal(output_numbers[..., None], source_numbers[:, None, None]), tf.int32)
    is_unknown = tf.equal(source_ids, unknown)
    fits = tf.where(is_unknown[:, None, None], 2 * neighbours + in_turn, -1)
    texts = tf.where(is_unknown, source_tokens, "")
    return tf.gather(texts, tf.argmax(fits, axis=3), batch_dims=1)
