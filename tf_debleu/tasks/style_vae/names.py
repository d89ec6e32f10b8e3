"""Reading a source so that its names, prices and addresses are one unknown word each.

A rewriter carries an unknown word through, and cannot then change or lose a part of one.
"""

import tensorflow as tf

from tf_debleu.text.patterns import (
    ADDRESS,
    CLITIC,
    COMMA,
    EMOJI,
    PRICE,
    SPACE,
    UNSPACED,
    is_wordless,
    matches,
    space_before,
)
from tf_debleu.text.rows import in_rows, places_of, rows_of, selected
from tf_debleu.text.sentences import TERMINAL
from tf_debleu.text.verbatim import split_around
from tf_debleu.text.vocabulary import UNK_ID
from tf_debleu.text.words import WordTokenizer

_WHOLE = f"{ADDRESS}|{EMOJI}|{PRICE}"
# As in "O'Neil", "AT&T" and "menu.pdf".
_CONNECTOR = r"['’.&+=@#\\]"


def split_keeping_names(words: WordTokenizer, text: tf.Tensor) -> tf.RaggedTensor:
    """`words.split`, with the tokens of each such thing joined."""
    tokens, _ = split_around(words.vocabulary.normalize(text), _WHOLE, words.spelling.split)
    values = tokens.values

    def before(flags: tf.Tensor) -> tf.Tensor:
        return tf.pad(flags, [[1, 0]])[:-1]

    def after(flags: tf.Tensor) -> tf.Tensor:
        return tf.pad(flags, [[0, 1]])[1:]

    inside = places_of(tokens) > 0
    touches = inside & tf.equal(space_before(values), "")
    unknown = tf.equal(words.ids(tokens).values, UNK_ID)
    is_word = ~is_wordless(values)
    is_name = unknown & matches(values, rf"{SPACE}*\p{{Lu}}.*")
    spaced_word = is_word & ~matches(values, f"{SPACE}*{UNSPACED}.*")

    joins = inside & is_name & before(is_name)
    joins |= touches & unknown & is_word & before(unknown & is_word)
    joins |= touches & matches(values, CLITIC) & before(is_word) & (unknown | before(unknown))
    connects = touches & matches(values, _CONNECTOR) & before(spaced_word)
    connects &= after(touches & spaced_word) & (before(unknown) | after(unknown))
    return _merged(tokens, ~(joins | connects | before(connects)))


def with_unread_clauses(words: WordTokenizer, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    """Makes one token of a comma and the clause after it, if two in three of its words are unknown.

    A model can do nothing for such a clause, and it would garble the rest of the sentence.
    """
    values = tokens.values
    opens = (places_of(tokens) == 0) | matches(values, f"{SPACE}*(?:{COMMA}|{TERMINAL}+)")
    clauses = tf.cumsum(tf.cast(opens, tf.int32))
    is_word, unknown = ~is_wordless(values), tf.equal(words.ids(tokens).values, UNK_ID)

    def in_clause(flags: tf.Tensor) -> tf.Tensor:
        counts = tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), clauses, tf.size(flags) + 1)
        return tf.gather(counts, clauses)

    unread = in_clause(is_word & unknown) >= 2 * tf.maximum(in_clause(is_word & ~unknown), 1)
    unread &= in_clause(matches(values, f"{SPACE}*{COMMA}")) > 0
    return _merged(tokens, opens | ~unread)


def without_unread_clauses(tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    read = ~matches(tokens.values, rf"{SPACE}*{COMMA}.*[\pL\pN].*")
    values, rows = selected(read, tokens.values, rows_of(tokens))
    return in_rows(values, rows, tokens.nrows())


def _merged(tokens: tf.RaggedTensor, begins: tf.Tensor) -> tf.RaggedTensor:
    (rows,) = selected(begins, rows_of(tokens))
    owners = tf.cumsum(tf.cast(begins, tf.int32)) - 1
    values = tf.strings.unsorted_segment_join(tokens.values, owners, tf.size(rows))
    return in_rows(values, rows, tokens.nrows())
