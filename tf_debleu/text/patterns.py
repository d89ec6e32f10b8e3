"""Regular expressions (RE2) for TensorFlow's string ops, and functions that apply them."""

from collections.abc import Callable

import tensorflow as tf

from tf_debleu.text.rows import in_rows, places_of, rows_of, selected
from tf_debleu.text.spaces import NO_BREAK_SPACES

# TensorFlow cannot split by a regular expression, so this separator is inserted at the matches and
# the text is split at it. `valid_text` removes it from a user's text.
CUT = "\x1f"
WORD_START = "▁"
SPACE = r"[\s\pZ]"
COMMA = "[,;，、،]"

# Scripts that put no space between words, and full-width marks. For use in a `[...]` class.
IDEOGRAPHIC = r"\p{Han}\p{Hiragana}\p{Katakana}\x{30fc}"
CLUSTERED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WIDE_MARKS = r"\x{3001}-\x{303f}\x{30fb}\x{ff00}-\x{ff65}"
UNSPACED = f"[{IDEOGRAPHIC}{CLUSTERED}{WIDE_MARKS}]"
# A word character in a script that uses spaces. Persian and Hindi words hold zero-width joiners.
LETTER = rf"(?:[^\PL{IDEOGRAPHIC}{CLUSTERED}]|[\pN\pM_\x{{200c}}\x{{200d}}])"

# Split off as in the Penn Treebank, so that raw "wasn't" meets tokenised "was n't".
CLITIC = r"(?i:n['’]t|['’](?:s|m|d|ve|ll|re))\b"

_AMOUNT = rf"\pN+(?:[.,{NO_BREAK_SPACES}]\pN+)*"
PRICE = rf"(?:\b[A-Z]{{1,2}})?\p{{Sc}}[{NO_BREAK_SPACES}]?{_AMOUNT}\w*|{_AMOUNT}\pZ?\p{{Sc}}\B"


def matches(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text, f"(?s){pattern}")


def contains(text: tf.Tensor, pattern: str) -> tf.Tensor:
    return matches(text, f".*(?:{pattern}).*")


def is_wordless(text: tf.Tensor) -> tf.Tensor:
    return ~contains(text, r"[\pL\pN]")


def split_at_cuts(text: tf.Tensor) -> tf.RaggedTensor:
    places, parts, _ = tf.raw_ops.StringSplitV2(input=text, sep=CUT)
    return in_rows(parts, places[:, 0], tf.size(text, tf.int64))


def find_all(text: tf.Tensor, pattern: str) -> tf.RaggedTensor:
    """Cuts lines `[B]` after each match of `pattern`, and drops what follows the last match."""
    marked = tf.strings.regex_replace(text, pattern, rf"\0{CUT}")
    places, parts, _ = tf.raw_ops.StringSplitV2(input=marked, sep=CUT)
    parts, rows = selected(tf.roll(places[:, 1], -1, 0) > 0, parts, places[:, 0])
    return in_rows(parts, rows, tf.size(text, tf.int64))


def matches_in(text: tf.Tensor, pattern: str) -> list[tf.Tensor]:
    """Every match of `pattern` in lines `[B]`, and the line of each."""
    parts = split_at_cuts(tf.strings.regex_replace(text, pattern, rf"{CUT}\0{CUT}"))
    return selected(places_of(parts) % 2 == 1, parts.values, rows_of(parts))


def split_around(
    text: tf.Tensor, whole: str, split: Callable[[tf.Tensor], tf.RaggedTensor]
) -> tuple[tf.RaggedTensor, tf.Tensor]:
    """`split(text)`, but with each match of `whole` as one token. Also returns which those are."""
    parts = split_at_cuts(tf.strings.regex_replace(text, whole, rf"{CUT}\0{CUT}"))
    is_whole = places_of(parts) % 2 == 1
    tokens = split(tf.where(is_whole, "x", parts.values))
    # Blanked first, or each token would get a copy of all the text around it.
    wholes = tf.gather(tf.where(is_whole, parts.values, ""), rows_of(tokens))
    is_whole = wholes != ""
    splits = tf.gather(tokens.row_splits, parts.row_splits)
    values = tf.where(is_whole, wholes, tokens.values)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False), is_whole


def valid_text(text: tf.Tensor) -> tf.Tensor:
    """The text with invalid UTF-8 replaced, and without `CUT`."""
    return tf.strings.regex_replace(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"), CUT, " ")


def stripped(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, f"^{SPACE}+|{SPACE}+$", "")


def space_before(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(words, r"(?s)[^\s\pZ].*", "")
