"""Regular expressions (RE2) for TensorFlow's string ops, and functions that apply them."""

import tensorflow as tf

from tf_debleu.text.rows import in_rows, selected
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
_WIDE_MARKS = r"\x{3001}-\x{303f}\x{30fb}\x{ff00}-\x{ff65}"
UNSPACED = f"[{IDEOGRAPHIC}{CLUSTERED}{_WIDE_MARKS}]"
# A word character in a script that uses spaces. Persian and Hindi words hold zero-width joiners.
LETTER = rf"(?:[^\PL{IDEOGRAPHIC}{CLUSTERED}]|[\pN\pM_\x{{200c}}\x{{200d}}])"

# Split off as in the Penn Treebank, so that raw "wasn't" meets tokenised "was n't".
CLITIC = r"(?i:n['’]t|['’](?:s|m|d|ve|ll|re))\b"

_IN_PATH = rf"[^\s\pZ\pC<>()\"“”«»{IDEOGRAPHIC}{CLUSTERED}{_WIDE_MARKS}]"
# A URL's path. Trailing punctuation and an unmatched closing bracket belong to the sentence.
_PATH = rf"(?:{_IN_PATH}|\([\w-]*\))*(?:{LETTER}|[/=#-]|\([\w-]*\))"
_HOST = r"(?:[A-Za-z0-9-]+\.)+"
# Web and mail addresses, handles, hashtags, markup and placeholders.
ADDRESS = "|".join(
    [
        rf"(?:(?i:[a-z]{{2,8}}://|www\.|mailto:)|{_HOST}[a-z]{{2,6}}/){_PATH}",
        rf"{LETTER}(?:{LETTER}|[.+%-])*@{_HOST}[A-Za-z]{{2,}}",
        rf"{_HOST}(?:com|org|net|edu|gov|io|co\.uk)\b/?",
        rf"\B[@#]{LETTER}+",
        r"""</?[A-Za-z][\w-]*(?: [\w-]+=["'][^"'<>]*["'])* ?/?>|\{\{?\w+\}\}?""",
    ]
)
# An emoji includes its skin tone and any emoji joined to it. A flag is two regional indicators.
_PICTURE = r"[\x{2190}-\x{2bff}\x{1f000}-\x{1faff}][\pM\x{1f3fb}-\x{1f3ff}\x{e0020}-\x{e007f}]*"
EMOJI = rf"[\x{{1f1e6}}-\x{{1f1ff}}]{{2}}|{_PICTURE}(?:\x{{200d}}{_PICTURE})*"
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


def valid_text(text: tf.Tensor) -> tf.Tensor:
    """The text with invalid UTF-8 replaced, and without `CUT`."""
    return tf.strings.regex_replace(tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"), CUT, " ")


def stripped(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, f"^{SPACE}+|{SPACE}+$", "")


def space_before(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(words, r"(?s)[^\s\pZ].*", "")
