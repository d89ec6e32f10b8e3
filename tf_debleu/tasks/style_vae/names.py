"""Protecting text from the VAE: a name, price or address is read as one unknown word.

Unknown words are copied from the source into the rewrite, so no part of one can change or be lost.
"""

import tensorflow as tf

from tf_debleu.tasks.style.words import KEPT_WHOLE, WordTokenizer
from tf_debleu.text.patterns import (
    CLITIC,
    COMMA,
    SPACE,
    UNSPACED,
    is_wordless,
    matches,
    space_before,
    split_around,
)
from tf_debleu.text.rows import following, in_rows, places_of, previous, rows_of, selected
from tf_debleu.text.sentences import TERMINAL
from tf_debleu.text.vocabulary import UNK_ID

# As in "O'Neil", "AT&T" and "menu.pdf".
_CONNECTOR = r"['’.&+=@#\\]"


def split_keeping_names(words: WordTokenizer, text: tf.Tensor) -> tf.RaggedTensor:
    """`words.split`, but with each unknown name, price or address joined into one token."""
    tokens, _ = split_around(
        words.normalize(text), f"{SPACE}*(?:{KEPT_WHOLE})", words.spelling.split
    )
    values = tokens.values
    inside = places_of(tokens) > 0
    touches = inside & tf.equal(space_before(values), "")
    unknown = tf.equal(words.ids(tokens).values, UNK_ID)
    is_word = ~is_wordless(values)
    is_name = unknown & matches(values, rf"{SPACE}*\p{{Lu}}.*")
    spaced_word = is_word & ~matches(values, f"{SPACE}*{UNSPACED}.*")

    joins = inside & is_name & previous(is_name)
    joins |= touches & unknown & is_word & previous(unknown & is_word)
    joins |= touches & matches(values, CLITIC) & previous(is_word) & (unknown | previous(unknown))
    connects = touches & matches(values, _CONNECTOR) & previous(spaced_word)
    connects &= following(touches & spaced_word) & (previous(unknown) | following(unknown))
    return _merged(tokens, ~(joins | connects | previous(connects)))


def merge_unknown_clauses(words: WordTokenizer, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    """Makes one token of a comma and the clause after it, if two in three of its words are unknown.

    The model cannot rewrite such a clause, and reading it would garble the rest of the sentence.
    """
    values = tokens.values
    opens = (places_of(tokens) == 0) | matches(values, f"{SPACE}*(?:{COMMA}|{TERMINAL}+)")
    clauses = tf.cumsum(tf.cast(opens, tf.int32))
    is_word, unknown = ~is_wordless(values), tf.equal(words.ids(tokens).values, UNK_ID)

    def in_clause(flags: tf.Tensor) -> tf.Tensor:
        counts = tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), clauses, tf.size(flags) + 1)
        return tf.gather(counts, clauses)

    mostly_unknown = in_clause(is_word & unknown) >= 2 * tf.maximum(
        in_clause(is_word & ~unknown), 1
    )
    mostly_unknown &= in_clause(matches(values, f"{SPACE}*{COMMA}")) > 0
    return _merged(tokens, opens | ~mostly_unknown)


def drop_unknown_clauses(tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    """Removes the tokens that `merge_unknown_clauses` made, to give the model its input."""
    read = ~matches(tokens.values, rf"{SPACE}*{COMMA}.*[\pL\pN].*")
    values, rows = selected(read, tokens.values, rows_of(tokens))
    return in_rows(values, rows, tokens.nrows())


def _merged(tokens: tf.RaggedTensor, begins: tf.Tensor) -> tf.RaggedTensor:
    """Joins each token to the one before it, except where `begins` is true."""
    (rows,) = selected(begins, rows_of(tokens))
    owners = tf.cumsum(tf.cast(begins, tf.int32)) - 1
    values = tf.strings.unsorted_segment_join(tokens.values, owners, tf.size(rows))
    return in_rows(values, rows, tokens.nrows())
