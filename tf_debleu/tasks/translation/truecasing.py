"""Truecasing a source to the forms in the vocabulary. To a model, "KING" is not "king"."""

import tensorflow as tf

from tf_debleu.text.patterns import SPACE, contains, matches
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.rows import counted, in_rows, joined, selected
from tf_debleu.text.spans import Role, tokenized

# A spelling costs its number of pieces, and an unknown character costs this many.
_UNKNOWN_COST = 10
_AS_TYPED = 2  # the column of the word as typed, among its three candidate spellings


def truecased(pieces: PieceTokenizer, text: tf.Tensor) -> tf.Tensor:
    """Sentences `[B]`, in the case that the model reads best.

    In a sentence in ALL CAPS or Title Case, each word takes the case that needs the fewest pieces.
    Elsewhere a word changes only if that makes it one piece, and only if it is in all caps, has a
    letter that the vocabulary lacks, or is a sentence's first word and in lower case.
    """
    tokens = tokenized(text)
    words, rows = tokens.values, tokens.rows
    parts = in_rows(words, rows, tokens.count)
    is_word = (tokens.roles() == Role.PLAIN) & contains(words, r"[\p{Lu}\p{Ll}]")

    def count(flags: tf.Tensor) -> tf.Tensor:
        return counted(parts, is_word & flags)

    word_counts = count(is_word)
    all_caps = (word_counts > 1) & (count(contains(words, r"\p{Ll}")) == 0)
    title_case = (word_counts > 3) & (count(matches(words, rf"{SPACE}+\p{{Ll}}.*")) == 0)
    earlier = tf.cumsum(tf.cast(is_word, tf.int32), exclusive=True)
    is_first = earlier == tf.gather(tf.cumsum(word_counts, exclusive=True), rows)
    uninformative = tf.gather(all_caps | title_case, rows)
    suspect = uninformative | matches(words, rf"{SPACE}*\p{{Lu}}{{3,}}")
    suspect |= is_first & matches(words, rf"{SPACE}*\p{{Ll}}+")
    unspellable = ~pieces.can_spell(words)

    # Tokenising is slow, so only the few doubtful words are tried in other cases.
    doubtful = is_word & (suspect | unspellable)
    typed, is_first, uninformative = selected(doubtful, words, is_first, uninformative)
    lower = pieces.casing.lower(typed)
    title = pieces.casing.capitalised(lower)
    forms = tf.stack([tf.where(is_first, title, lower), tf.where(is_first, lower, title), typed], 1)
    ids = pieces.encode(tf.reshape(forms, [-1]))
    unknown = ids.values == pieces.special.unknown
    costs = tf.reshape(counted(ids, ~unknown) + _UNKNOWN_COST * counted(ids, unknown), [-1, 3])
    best = tf.argmin(3 * costs + tf.range(3), axis=1)
    cheapest = tf.reduce_min(costs, axis=1)
    gains = (cheapest < costs[:, _AS_TYPED]) & (uninformative | (cheapest == 1))
    chosen = tf.where(uninformative | gains, tf.gather(forms, best, batch_dims=1), typed)

    places = tf.cumsum(tf.cast(doubtful, tf.int32)) * tf.cast(doubtful, tf.int32)
    recased = tf.where(doubtful, tf.gather(tf.concat([[""], chosen], 0), places), words)
    whole = joined(parts.with_values(recased))
    return tf.where(count(tf.gather(tf.pad(gains, [[1, 0]]), places)) > 0, whole, text)
