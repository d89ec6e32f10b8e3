"""Text that a translation must hold as it stands, such as addresses and emoji.

A small model cannot copy it, and is thrown by it. So it can be taken out of a source, and put into
the output at the like place.
"""

from collections.abc import Callable

import tensorflow as tf

from tf_debleu.text.patterns import (
    ADDRESS,
    CUT,
    EMOJI,
    LETTER,
    SPACE,
    find_all,
    is_wordless,
    matches,
    space_before,
    split_at_cuts,
    stripped,
)
from tf_debleu.text.rows import joined, places_of, rows_of, selected

_VERBATIM = rf"[(\[<](?:{ADDRESS})[)\]>]|{ADDRESS}|{EMOJI}"
_WORD = rf"\p{{Sc}}?{LETTER}+(?:[.,:]\pN+)*[\p{{Sc}}%]?"
_PART = rf"{SPACE}*(?:{_WORD}|[\pL\pM]+|[^\s\pZ])"
# Of an output: a word with the marks that open it or lie inside it, or the marks that close it.
_UNIT = rf"{SPACE}*(?:[^\s\pZ]*[\pL\pN]\pM*|[^\s\pZ]+)"


def split_around(
    text: tf.Tensor, whole: str, split: Callable[[tf.Tensor], tf.RaggedTensor]
) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """`split(text)`, with each match of `whole` as one token, and which tokens those are."""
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
    """Lines `[B]` to their parts, each with the space before it, and which are to stay as they are.

    The others are words, prices and marks.
    """
    return split_around(text, _VERBATIM, lambda rest: find_all(rest, _PART))


def holds_all(texts: tf.Tensor, parts: tf.RaggedTensor, wanted: tf.Tensor) -> tf.Tensor:
    """`[B]`: whether each text has all the `wanted` ones of its row of `parts`."""
    found, _ = verbatim_parts(texts)
    words, their_rows = selected(wanted, parts.values, rows_of(parts))
    rows = [rows_of(found), their_rows]
    _, numbers = tf.unique(stripped(tf.concat([found.values, words], 0)), tf.int64)
    _, pairs = tf.unique(numbers * tf.size(texts, tf.int64) + tf.concat(rows, 0))
    of_found, of_wanted = tf.split(pairs, [tf.size(rows[0]), -1])
    # Pairs are numbered as they first occur, and those of the texts come first.
    missing = tf.cast(of_wanted > tf.reduce_max(of_found), tf.int32)
    return tf.equal(tf.math.unsorted_segment_sum(missing, rows[1], tf.size(texts)), 0)


def taken_out(parts: tf.RaggedTensor, taken: tf.Tensor) -> tf.Tensor:
    """The text `[B]` without the parts that are `taken`."""
    # A word that touched one, as in "a <b>king", gets its space.
    after_taken = tf.roll(taken, 1, 0) & matches(parts.values, f"{LETTER}.*")
    kept = tf.where(taken, "", tf.where(after_taken, " " + parts.values, parts.values))
    return joined(parts.with_values(kept))


def put_back(outputs: tf.Tensor, parts: tf.RaggedTensor, taken: tf.Tensor) -> tf.Tensor:
    """`outputs` `[B, K]` with the `taken` parts of their sources, after the same share of words."""
    beams, rows = tf.shape(outputs, tf.int64)[1], rows_of(parts)
    is_word = ~taken & ~is_wordless(parts.values)
    words_before, source_words = _counts(parts, is_word)
    shares = words_before / tf.maximum(tf.gather(source_words, rows), 1)
    # Whether a mark stands between a part and the word before it.
    others = tf.pad(selected(~taken, is_word)[0], [[1, 0]])
    follows_mark = ~tf.gather(others, tf.cumsum(tf.cast(~taken, tf.int32))) & (words_before > 0)
    opens = places_of(parts) == 0
    texts = tf.where(opens & (space_before(parts.values) == ""), " " + parts.values, parts.values)
    # One that touches the next word, as "<b>" does, takes away the space before it.
    touching = ~opens & ~taken & matches(parts.values, f"{LETTER}.*")
    texts = tf.where(tf.roll(touching, -1, 0), texts + CUT, texts)
    texts, shares, follows_mark, rows = (
        x[:, None] for x in selected(taken, texts, shares, follows_mark, rows)
    )

    units = find_all(tf.reshape(outputs, [-1]), _UNIT)
    is_mark = is_wordless(units.values)
    words_so_far, output_words = _counts(units, ~is_mark)
    rows = rows * beams + tf.range(beams)
    places = tf.round(shares * tf.gather(output_words, rows))
    # After a word come the parts that touch it, its marks, and then the parts that follow those.
    places = 4 * places + tf.where(follows_mark, tf.constant(3, tf.float64), 1)
    unit_places = 4 * words_so_far + 2 * tf.cast(is_mark, tf.float64)
    texts, rows, places = (
        tf.concat([of_units, tf.reshape(tf.broadcast_to(of_parts, tf.shape(rows)), [-1])], 0)
        for of_units, of_parts in [
            (units.values, texts),
            (rows_of(units), rows),
            (unit_places, places),
        ]
    )
    order = tf.argsort(places, stable=True)
    texts, rows = tf.gather(texts, order), tf.gather(rows, order)
    lines = tf.strings.unsorted_segment_join(texts, rows, tf.size(outputs))
    return tf.reshape(tf.strings.regex_replace(lines, f"{CUT} ?", ""), tf.shape(outputs))


def _counts(rows: tf.RaggedTensor, flags: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """How many `flags` each value's row has up to and with it, and how many each row has."""
    sums = tf.pad(tf.cumsum(tf.cast(flags, tf.float64)), [[1, 0]])
    at_splits = tf.gather(sums, rows.row_splits)
    return sums[1:] - tf.gather(at_splits, rows_of(rows)), at_splits[1:] - at_splits[:-1]
