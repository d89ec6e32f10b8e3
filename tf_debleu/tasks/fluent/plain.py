"""The normalised "plain" spelling in which the fluent model reads and writes.

A corpus, or just one of its styles, may be lower-cased and tokenised. Normalising hides that from
the model, and `respelling.py` restores each source's own capitals and spacing afterwards.
"""

import tensorflow as tf

from tf_debleu.tasks.style.words import Spelling
from tf_debleu.text.patterns import CLITIC
from tf_debleu.text.tokenizer import Tokenizer


def spaced(spelling: Spelling, words: tf.RaggedTensor) -> tf.Tensor:
    """Lower-case words and punctuation, separated by spaces, but with "wasn't" as one word."""
    text = tf.strings.reduce_join(spelling.lookup_form(words), axis=1, separator=" ")
    text = tf.strings.regex_replace(text, r"n ' t\b", "n't")
    return tf.strings.regex_replace(text, rf"(\pL) ({CLITIC})", r"\1\2")


def plain(spelling: Spelling, words: tf.RaggedTensor) -> tf.Tensor:
    """`spaced`, made more like pretraining text: attached punctuation, "I" and a first capital."""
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
        self.pieces, self._spelling = pieces, spelling
        self.special, self.vocabulary = pieces.special, pieces.vocabulary

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.pieces.split(plain(self._spelling, self._spelling.split(text)))

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        return self.pieces.join(tokens)
