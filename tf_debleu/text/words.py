"""The style model's tokenizer: lower-case words, which remember how they were written."""

import collections
import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.text.casing import Casing
from tf_debleu.text.patterns import (
    CLITIC,
    CLUSTERED,
    CUT,
    LETTER,
    SPACE,
    UNSPACED,
    find_all,
    split_at_cuts,
    stripped,
)
from tf_debleu.text.rows import in_rows, rows_of
from tf_debleu.text.vocabulary import LearnedTokenizer, count_stretches


def _token(letter: str, *syllable: str) -> str:
    word = rf"{letter}+(?:[-/]{letter}+|[.,:]\pN+)*"
    marks = r"\.\.+|--+|``|''|[^\s\pZ]\pM*"
    return f"{SPACE}*(?:{'|'.join([CLITIC, word, *syllable, marks])})"


# A consonant, with the vowels written around it and the consonants stacked under it.
_CLUSTER = (
    rf"[\x{{e40}}-\x{{e44}}\x{{ec0}}-\x{{ec4}}]?[{CLUSTERED}]"
    r"(?:[\x{1039}\x{17d2}]\pL|[\pM\x{e30}\x{e32}\x{e33}\x{eb0}\x{eb2}\x{eb3}])*"
)
_TOKENS = {
    1: _token(r"(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}]|[\pN\pM_])"),
    2: _token(LETTER, _CLUSTER),
}
NEWEST_RULES = max(_TOKENS)


@dataclasses.dataclass(frozen=True)
class Spelling:
    """How a run reads and writes words.

    The first `rules` take a Thai sentence for a word, do not know that İ is the capital of i, and
    place unknown words by counting them. Runs whose vocabularies were learned so keep them.
    """

    rules: int = NEWEST_RULES
    casing: Casing = dataclasses.field(default_factory=Casing)
    keeps_endings: bool = True

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Lines `[B]` to their words and marks as written, each with the space before it."""
        parts = split_at_cuts(tf.strings.regex_replace(text, r"(?i)(\pL)(n['’]t\b)", rf"\1{CUT}\2"))
        words = find_all(parts.values, _TOKENS[self.rules])
        return in_rows(words.values, tf.gather(rows_of(parts), rows_of(words)), parts.nrows())

    def lookup_form(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        bare = stripped(words.values)
        lower = tf.strings.lower(bare, "utf-8") if self.rules == 1 else self.casing.lower(bare)
        return words.with_values(tf.strings.regex_replace(lower, "’", "'"))

    def count_words(
        self, lines: Sequence[str], chunk_size: int = 20_000
    ) -> collections.Counter[str]:
        # No word crosses a space, so the slow expressions need to see each stretch only once.
        stretches = count_stretches(lines)
        texts, times = list(stretches), list(stretches.values())
        counts: collections.Counter[str] = collections.Counter()
        for start in range(0, len(texts), chunk_size):
            words = self.lookup_form(self.split(tf.constant(texts[start : start + chunk_size])))
            for word, row in zip(words.values.numpy(), words.value_rowids().numpy(), strict=True):
                counts[word.decode()] += times[start + row]
        return counts


class WordTokenizer(LearnedTokenizer):
    def __init__(self, words: Sequence[str], spelling: Spelling | None = None) -> None:
        super().__init__(words)
        self.spelling = spelling or Spelling()

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self.spelling.split(self.vocabulary.normalize(text))

    def ids(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        return self.vocabulary.ids(self.spelling.lookup_form(words))

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tf.where(tf.equal(tokens, ""), "", " " + tokens), axis=-1)
        for _ in range(2):  # Matches cannot overlap.
            text = tf.strings.regex_replace(text, rf"({UNSPACED}\pM*) ({UNSPACED})", r"\1\2")
        return text
