"""The style models' word tokenizer. Tokens keep their case and spacing; ids are of lower case."""

import collections
import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.text.casing import Casing
from tf_debleu.text.patterns import (
    CLITIC,
    CUT,
    LETTER,
    PRICE,
    SPACE,
    UNSPACED,
    find_all,
    split_at_cuts,
    stripped,
)
from tf_debleu.text.rows import in_rows, rows_of
from tf_debleu.text.spans import INLINE_SPAN
from tf_debleu.text.unspaced import CLUSTER
from tf_debleu.text.vocabulary import LearnedTokenizer, count_chunks

# What no rewrite may change.
KEPT_WHOLE = f"{INLINE_SPAN}|{PRICE}"
_BATCH_SIZE = 20_000


def _token_pattern(letter: str, *syllable: str) -> str:
    word = rf"{letter}+(?:[-/]{letter}+|[.,:]\pN+)*"
    marks = r"\.\.+|--+|``|''|[^\s\pZ]\pM*"
    return f"{SPACE}*(?:{'|'.join([CLITIC, word, *syllable, marks])})"


_SCRIPT_AWARE_TOKEN = _token_pattern(LETTER, CLUSTER)
_SIMPLE_TOKEN = _token_pattern(r"(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}]|[\pN\pM_])")


@dataclasses.dataclass(frozen=True)
class Spelling:
    """How a run reads and writes words. A vocabulary fits only the spelling that it was made with.

    Attributes:
        script_aware: Thai and similar scripts are split into consonant clusters, zero-width
            joiners stay inside words, and words are lower-cased by `casing`. If false, a run of
            Thai letters is one word, and words are lower-cased by Unicode's default rules.
        casing: the language's upper and lower case.
        keeps_endings: a rewrite has final punctuation only if its source has.
    """

    script_aware: bool = True
    casing: Casing = dataclasses.field(default_factory=Casing)
    keeps_endings: bool = True

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their words and punctuation as written, each with the space before it."""
        parts = split_at_cuts(tf.strings.regex_replace(text, r"(?i)(\pL)(n['’]t\b)", rf"\1{CUT}\2"))
        words = find_all(parts.values, _SCRIPT_AWARE_TOKEN if self.script_aware else _SIMPLE_TOKEN)
        return in_rows(words.values, tf.gather(rows_of(parts), rows_of(words)), parts.nrows())

    def lookup_form(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        bare = stripped(words.values)
        lower = self.casing.lower(bare) if self.script_aware else tf.strings.lower(bare, "utf-8")
        return words.with_values(tf.strings.regex_replace(lower, "’", "'"))

    def count_words(self, lines: Sequence[str]) -> collections.Counter[str]:
        # No word crosses a space, so the slow patterns need to see each distinct chunk only once.
        counts: collections.Counter[str] = collections.Counter()
        chunks = count_chunks(lines)
        texts, times = list(chunks), list(chunks.values())
        for start in range(0, len(texts), _BATCH_SIZE):
            words = self.lookup_form(self.split(tf.constant(texts[start : start + _BATCH_SIZE])))
            for word, row in zip(words.values.numpy(), words.value_rowids().numpy(), strict=True):
                counts[word.decode()] += times[start + row]
        return counts


class WordTokenizer(LearnedTokenizer):
    def __init__(self, words: Sequence[str], spelling: Spelling | None = None) -> None:
        super().__init__(words)
        self.spelling = spelling or Spelling()

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.spelling.split(self.normalize(text))

    def ids(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        return super().ids(self.spelling.lookup_form(words))

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tf.where(tf.equal(tokens, ""), "", " " + tokens), axis=-1)
        # Remove the spaces inside Chinese or Thai. Matches cannot overlap, so it takes two passes.
        for _ in range(2):
            text = tf.strings.regex_replace(text, rf"({UNSPACED}\pM*) ({UNSPACED})", r"\1\2")
        return text
