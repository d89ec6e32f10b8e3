"""The one spelling in which a pretrained rewriter reads and writes, however a text was typed.

A corpus may be lower-cased and tokenised, or only one of its styles. In this spelling such habits
leave no trace, and `respelling.py` puts back those of each source.
"""

import tensorflow as tf

from tf_debleu.text.patterns import CLITIC
from tf_debleu.text.tokenizer import Tokenizer
from tf_debleu.text.words import Spelling


def spaced(spelling: Spelling, words: tf.RaggedTensor) -> tf.Tensor:
    """Lower-case words and marks with a space between each two, and "wasn't" as one word."""
    text = tf.strings.reduce_join(spelling.lookup_form(words), axis=1, separator=" ")
    text = tf.strings.regex_replace(text, r"n ' t\b", "n't")
    return tf.strings.regex_replace(text, rf"(\pL) ({CLITIC})", r"\1\2")


def plain(spelling: Spelling, words: tf.RaggedTensor) -> tf.Tensor:
    """`spaced`, made as like a pretrained model's own reading as it can be without names."""
    text = tf.strings.regex_replace(spaced(spelling, words), r"([^.]) ([.,!?;:])", r"\1\2")
    if spelling.casing.turkic:
        return spelling.casing.capitalised(text)
    text = tf.strings.regex_replace(text, r" i( |'|$)", r" I\1")
    first, rest = (tf.strings.regex_replace(text, r"(?s)^(.)(.*)", part) for part in (r"\1", r"\2"))
    return tf.strings.upper(first) + rest


class PlainTokenizer(Tokenizer):
    """A pretrained tokenizer, which is given each line in its `plain` spelling."""

    def __init__(self, pieces: Tokenizer, spelling: Spelling) -> None:
        super().__init__()
        self.pieces, self.special, self._spelling = pieces, pieces.special, spelling

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.pieces.split(plain(self._spelling, self._spelling.split(text)))

    def ids(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.pieces.ids(tokens)

    def tokens(self, ids: tf.Tensor) -> tf.Tensor:
        return self.pieces.tokens(ids)

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        return self.pieces.join(tokens)
