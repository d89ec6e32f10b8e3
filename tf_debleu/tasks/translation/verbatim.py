"""Taking addresses and emoji out of a source, and putting them back into its translation.

A small model cannot copy such text, and translates the words around it worse.
"""

import tensorflow as tf

from tf_debleu.text.patterns import CUT, LETTER, SPACE, find_all, is_wordless, matches, space_before
from tf_debleu.text.rows import joined, places_of, rows_of, selected

# A unit of an output: a word with its leading and inner punctuation, or its trailing punctuation.
_UNIT = rf"{SPACE}*(?:[^\s\pZ]*[\pL\pN]\pM*|[^\s\pZ]+)"


def taken_out(parts: tf.RaggedTensor, taken: tf.Tensor) -> tf.Tensor:
    """The text `[B]` without the parts that are `taken`."""
    # In "a <b>king", removing "<b>" with its space must not give "aking".
    after_taken = tf.roll(taken, 1, 0) & matches(parts.values, f"{LETTER}.*")
    kept = tf.where(taken, "", tf.where(after_taken, " " + parts.values, parts.values))
    return joined(parts.with_values(kept))


def put_back(outputs: tf.Tensor, parts: tf.RaggedTensor, taken: tf.Tensor) -> tf.Tensor:
    """`outputs` `[B, K]` with the `taken` parts of their sources inserted.

    A part that followed a third of the source's words goes after a third of the output's.
    """
    beams, rows = tf.shape(outputs, tf.int64)[1], rows_of(parts)
    is_word = ~taken & ~is_wordless(parts.values)
    words_before, source_words = _counts(parts, is_word)
    shares = words_before / tf.maximum(tf.gather(source_words, rows), 1)
    # Whether punctuation stands between a part and the word before it.
    others = tf.pad(selected(~taken, is_word)[0], [[1, 0]])
    follows_mark = ~tf.gather(others, tf.cumsum(tf.cast(~taken, tf.int32))) & (words_before > 0)
    opens = places_of(parts) == 0
    texts = tf.where(opens & (space_before(parts.values) == ""), " " + parts.values, parts.values)
    # A part that touches the next word, as "<b>" does, ends in `CUT`, which deletes the next space.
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
    # Sort keys: a word, the parts right after it, its punctuation, then the parts after that.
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
    """The running count of true `flags` within each row, and each row's total."""
    sums = tf.pad(tf.cumsum(tf.cast(flags, tf.float64)), [[1, 0]])
    at_splits = tf.gather(sums, rows.row_splits)
    return sums[1:] - tf.gather(at_splits, rows_of(rows)), at_splits[1:] - at_splits[:-1]
