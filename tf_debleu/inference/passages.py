"""Cutting text to lengths that a model was trained on, and decoding it in bounded batches."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_debleu.text.patterns import WORD_START, matches
from tf_debleu.text.rows import rows_of, selected

# Limits on one batch, which bound the memory of a search. Each beam counts as a copy of its row.
_BATCH_TOKENS = 30_000
_BATCH_ROWS = 1000


def cut_to_length(tokens: tf.RaggedTensor, limit: int) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Passages of at most `limit` tokens, and the row of each. A blank row has none.

    A cut falls between words, unless one word is longer than the limit.
    """
    # A pretrained model's token may be part of a character, which only `\C` matches.
    space = rf"(?:\s|{WORD_START})"
    starts_word = matches(tokens.values, rf"{space}\C*") & ~matches(
        tokens.values, f"{space}+[.,;:!?]+"
    )
    word_starts = tf.pad(tf.where(starts_word)[:, 0], [[1, 0]])
    word_start_of = tf.gather(word_starts, tf.cumsum(tf.cast(starts_word, tf.int64)))

    def cut_once(found: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> Any:
        starts, ends = selected(ends - starts > limit, starts, ends)
        between_words = tf.gather(word_start_of, starts + limit)
        starts = tf.where(between_words > starts, between_words, starts + limit)
        return tf.concat([found, starts], axis=0), starts, ends

    starts, ends = selected(tokens.row_lengths() > 0, tokens.row_starts(), tokens.row_limits())
    starts, _, _ = tf.while_loop(
        lambda _, starts, ends: tf.reduce_any(ends - starts > limit),
        cut_once,
        (starts, starts, ends),
        (tf.TensorShape([None]),) * 3,
    )
    starts = tf.sort(starts)
    passages = tf.RaggedTensor.from_row_starts(tokens.values, starts, validate=False)
    return passages, tf.gather(rows_of(tokens), starts)


def in_batches(
    decode: Callable[[tf.RaggedTensor, Any, tf.Tensor], Any],
    dtypes: Any,
    passages: tf.RaggedTensor,
    request: Any,
    beam_size: tf.Tensor,
) -> Any:
    """Calls `decode` on a batch at a time. It returns `[B, K]` tensors in the nest `dtypes`."""
    longest = tf.maximum(
        tf.cast(tf.reduce_max(tf.pad(passages.row_lengths(), [[0, 1]])), "int32"), 1
    )
    size = tf.maximum(tf.minimum(_BATCH_TOKENS // longest, _BATCH_ROWS) // beam_size, 1)
    count = tf.maximum(-(-passages.nrows(tf.int32) // size), 1)

    def step(number: tf.Tensor, results: Any) -> Any:
        rows = slice(number * size, (number + 1) * size)
        own_request = tf.nest.map_structure(lambda part: part[rows], request)
        found = decode(passages[rows], own_request, beam_size)
        return number + 1, tf.nest.map_structure(lambda r, x: r.write(number, x), results, found)

    results = tf.nest.map_structure(
        lambda dtype: tf.TensorArray(dtype, count, infer_shape=False, element_shape=[None, None]),
        dtypes,
    )
    _, results = tf.while_loop(
        lambda number, _: number < count, step, (0, results), parallel_iterations=1
    )
    return tf.nest.map_structure(lambda result: result.concat(), results)
