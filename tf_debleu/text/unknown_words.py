"""Copying text that a pretrained vocabulary lacks from a source into its output."""

import tensorflow as tf

from tf_debleu.text.rows import padded
from tf_debleu.text.tokenizer import Tokenizer


def decode_copying_unknowns(
    tokenizer: Tokenizer, tokens: tf.RaggedTensor, source_ids: tf.Tensor, output_ids: tf.Tensor
) -> tf.Tensor:
    """Text `[B, K]` for `output_ids` `[B, K, T]`. `tokens` and `source_ids` are the source's.

    T5 has no "ş", so it reads and writes "Beşiktaş" as `Be <unk> ik t a <unk>`. Each output `<unk>`
    takes the text of the source's `<unk>` with the same neighbours or, failing that, the same rank.
    """
    unknown = tokenizer.special.unknown
    same = tf.cast(tf.equal(output_ids[..., None], source_ids[:, None, None]), tf.int32)
    same = tf.pad(same, [[0, 0], [0, 0], [1, 1], [1, 1]])  # [B, K, T + 2, S + 2]
    neighbours = same[:, :, :-2, :-2] + same[:, :, 2:, 2:]
    output_ranks, source_ranks = (
        tf.cumsum(tf.cast(tf.equal(ids, unknown), tf.int32), axis=-1)
        for ids in (output_ids, source_ids)
    )
    same_rank = tf.cast(tf.equal(output_ranks[..., None], source_ranks[:, None, None]), tf.int32)
    is_unknown = tf.equal(source_ids, unknown)
    fits = tf.where(is_unknown[:, None, None], 2 * neighbours + same_rank, -1)
    texts = tf.where(is_unknown, padded(tokens), "")
    return tokenizer.decode(output_ids, tf.gather(texts, tf.argmax(fits, axis=3), batch_dims=1))
