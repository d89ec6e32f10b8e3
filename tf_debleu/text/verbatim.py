"""Finding the text that an output must copy unchanged, such as addresses and emoji."""

from collections.abc import Callable

import tensorflow as tf

from tf_debleu.text.patterns import (
    ADDRESS,
    CUT,
    EMOJI,
    LETTER,
    SPACE,
    find_all,
    split_at_cuts,
    stripped,
)
from tf_debleu.text.rows import places_of, rows_of, selected

_VERBATIM = rf"[(\[<](?:{ADDRESS})[)\]>]|{ADDRESS}|{EMOJI}"
_WORD = rf"\p{{Sc}}?{LETTER}+(?:[.,:]\pN+)*[\p{{Sc}}%]?"
_PART = rf"{SPACE}*(?:{_WORD}|[\pL\pM]+|[^\s\pZ])"


def split_around(
    text: tf.Tensor, whole: str, split: Callable[[tf.Tensor], tf.RaggedTensor]
) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """`split(text)`, but with each match of `whole` as one token. Also returns which those are."""
    marked = tf.strings.regex_replace(text, f"{SPACE}*(?:{whole})", rf"{CUT}\0{CUT}")
    parts = split_at_cuts(marked)
    is_whole = places_of(parts) % 2 == 1
    tokens = split(tf.where(is_whole, "x", parts.values))
    # Blanked first, or each token would get a copy of all the text around it.
    wholes = tf.gather(tf.where(is_whole, parts.values, ""), rows_of(tokens))
    is_whole = wholes != ""
    splits = tf.gather(tokens.row_splits, parts.row_splits)
    values = tf.where(is_whole, wholes, tokens.values)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False), is_whole


def verbatim_parts(text: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """Splits lines `[B]` into parts, each with its leading space, and flags those to be copied.

    The other parts are words, prices and punctuation.
    """
    return split_around(text, _VERBATIM, lambda rest: find_all(rest, _PART))


def holds_all(texts: tf.Tensor, parts: tf.RaggedTensor, wanted: tf.Tensor) -> tf.Tensor:
    """`[B]`: whether each text contains every `wanted` part in its row of `parts`."""
    found, _ = verbatim_parts(texts)
    words, their_rows = selected(wanted, parts.values, rows_of(parts))
    rows = [rows_of(found), their_rows]
    _, numbers = tf.unique(stripped(tf.concat([found.values, words], 0)), tf.int64)
    _, pairs = tf.unique(numbers * tf.size(texts, tf.int64) + tf.concat(rows, 0))
    of_found, of_wanted = tf.split(pairs, [tf.size(rows[0]), -1])
    # `tf.unique` numbers the (part, row) pairs in order of first occurrence, and the texts' pairs
    # come first. So a wanted part with a higher number is not in its text.
    missing = tf.cast(of_wanted > tf.reduce_max(of_found), tf.int32)
    return tf.equal(tf.math.unsorted_segment_sum(missing, rows[1], tf.size(texts)), 0)
