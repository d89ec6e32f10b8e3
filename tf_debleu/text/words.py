"""The style model's tokenizer: lower-case words, which remember how they were written."""

import collections
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.text.vocabulary import CUT, LearnedTokenizer, count_stretches, find_all

SPACE = r"[\s\pZ]"
# Split off as in the Penn Treebank, so that raw "wasn't" meets tokenised "was n't".
CLITIC = r"(?i:n['’]t|['’](?:s|m|d|ve|ll|re))\b"
_LETTER = r"(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}]|[\pN\pM_])"
_WORD = rf"{_LETTER}+(?:[-/]{_LETTER}+|[.,:]\pN+)*"
_TOKEN = rf"{SPACE}*(?:{CLITIC}|{_WORD}|\.\.+|--+|``|''|[^\s\pZ]\pM*)"


def split_words(text: tf.Tensor) -> tf.RaggedTensor:
    """Lines `[B]` to their words and marks as written, each with the space before it."""
    parts = tf.strings.split(
        tf.strings.regex_replace(text, r"(?i)(\pL)(n['’]t\b)", rf"\1{CUT}\2"), CUT
    )
    return parts.with_values(find_all(parts.values, _TOKEN)).merge_dims(1, 2)


def lookup_form(words: tf.RaggedTensor) -> tf.RaggedTensor:
    bare = tf.strings.regex_replace(words.values, SPACE, "")
    return words.with_values(tf.strings.regex_replace(tf.strings.lower(bare, "utf-8"), "’", "'"))


def count_words(lines: Sequence[str], chunk_size: int = 20_000) -> collections.Counter[str]:
    # No word crosses a space, so the slow expressions need to see each stretch only once.
    stretches = count_stretches(lines)
    texts, times = list(stretches), list(stretches.values())
    counts: collections.Counter[str] = collections.Counter()
    for start in range(0, len(texts), chunk_size):
        words = lookup_form(split_words(tf.constant(texts[start : start + chunk_size])))
        for word, row in zip(words.values.numpy(), words.value_rowids().numpy(), strict=True):
            counts[word.decode()] += times[start + row]
    return counts


class WordTokenizer(LearnedTokenizer):
    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return split_words(self.vocabulary.normalize(text))

    def ids(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.vocabulary.ids(lookup_form(words))

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.strings.reduce_join(tf.where(tf.equal(tokens, ""), "", " " + tokens), axis=-1)
