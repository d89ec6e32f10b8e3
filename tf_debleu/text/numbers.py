"""The numbers of a text, in one spelling for all languages, so that two texts can be compared."""

import tensorflow as tf

from tf_debleu.text.patterns import UNSPACED, contains, matches, matches_in
from tf_debleu.text.rows import numbered, selected
from tf_debleu.text.spans import OPENED, Tokens

_MINUS = OPENED  # No token holds it.
_DASH = "[-−–]"
_REWRITES = (
    (r"&#\w+;", " "),
    ("[．٫]", "."),
    (r"(^|[\s\pZ(\p{Sc}−–-])\.(\d)", r"\10.\2"),  # ".5" is "0.5".
    (rf"(\pN\pZ?[%\p{{Sc}}°年月日时時点點分]?\pZ?){_DASH}", r"\1/ "),  # A range has no minus.
    (
        rf"(^|[\s\pZ\p{{Ps}}\p{{Pi}}\p{{Sm}}\p{{Sc}}:%\"]|{UNSPACED}){_DASH}[%\p{{Sc}}]?(\p{{Nd}})",
        rf"\1{_MINUS}\2",
    ),
)
_NUMBER = (
    rf"{_MINUS}?(?:\p{{Nd}}{{1,3}}(?:['’\pZ]\d{{3}}\b)+|\p{{Nd}}+)(?:[.,]\p{{Nd}}+)*\.?|\p{{No}}"
)
# Each separator of thousands, and a number that has it. India also has groups of two digits.
_GROUPED = (
    (",", rf"{_MINUS}?[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+(?:\.\d+)?"),
    (r"\.", rf"{_MINUS}?[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d+)?"),
)
# As in "10.30", "3.5." and "05.2020", which only the other text can tell from a decimal.
_MAYBE_TIME_OR_DATE = r"(?:[1-9]|\d\d)\.(?:[0-5]\d\.?|\d\.|\d{4}\.?)|\d{4}\.\d\d?\.?"
_TIME_OR_DATE = r"\d(?:[:/]|\pZ?(?:[h时時点點시年月년월]|Uhr)\pZ?|[-.]\d\d?[-.])\d"


def numbers_in(texts: tf.Tensor) -> list[tf.Tensor]:
    """The numbers but zero, each with its row, in B sources and then their B outputs.

    A decimal is one number, with a point. Each part of a date, a time or a version is one.
    """
    count, has_time = tf.size(texts, tf.int64) // 2, contains(texts, _TIME_OR_DATE)
    for pattern, rewrite in _REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    written, rows = matches_in(texts, _NUMBER)
    numbers = tf.strings.regex_replace(written, r"['’\pZ]|\.$", "")
    for separator, pattern in _GROUPED:
        joined = tf.strings.regex_replace(numbers, separator, "")
        numbers = tf.where(matches(numbers, pattern), joined, numbers)
    numbers = tf.strings.regex_replace(numbers, ",", ".")

    is_unmatched = surplus(_without_zeros(numbers), rows, count) != 0
    other_has_time = tf.gather(has_time, (rows + count) % (2 * count))
    has_parts = is_unmatched & other_has_time & matches(written, _MAYBE_TIME_OR_DATE)
    has_parts |= contains(numbers, r"\..*\.")
    numbers = tf.where(has_parts, tf.strings.regex_replace(numbers, r"\.", " "), numbers)
    numbers, places = matches_in(numbers, "[^ ]+")
    numbers = _without_zeros(numbers)
    return selected(contains(numbers, r"\pN"), numbers, tf.gather(rows, places))


def surplus(keys: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """How many more of each key an output has than its source. Outputs' rows begin at `count`."""
    groups, signs = numbered(keys, rows % count), 2 * (rows // count) - 1
    return tf.gather(tf.math.unsorted_segment_sum(signs, groups, tf.size(groups)), groups)


def as_percentages(tokens: Tokens) -> tf.Tensor:
    """For each word that begins with a number, such as "5%", Turkish's "%5". Others are blank."""
    keys, pattern = tokens.keys(), r"^\p{Sc}?(\d+).*"
    is_number = (tokens.kinds == 0) & matches(keys, pattern)
    return tf.where(is_number, tf.strings.regex_replace(keys, pattern, r"%\1"), "")


def with_amounts_as_words(tokens: Tokens, count: tf.Tensor) -> Tokens:
    """An output's "%5" or "$1" is no placeholder if its source has that number, and no such span.

    Nor is a minus sign a symbol to compare alone. The outputs' rows begin at `count`.
    """
    keys, percentages, of_source = tokens.keys(), as_percentages(tokens), tokens.rows < count
    is_span = (tokens.kinds != 0) & matches(keys, r"[%$]\d+")
    amounts = tf.where(is_span, tf.strings.regex_replace(keys, r"\$", "%"), percentages)
    groups = numbered(amounts, tokens.rows % count)
    flags = tf.cast(tf.stack([of_source & ~is_span, of_source & is_span], 1), tf.int32)
    found = tf.gather(tf.math.unsorted_segment_sum(flags, groups, tf.size(groups)), groups) > 0
    is_amount = (is_span & found[:, 0] & ~found[:, 1]) | (keys == "−")
    return tokens._replace(kinds=tf.where(is_amount, 0, tokens.kinds))


def _without_zeros(numbers: tf.Tensor) -> tf.Tensor:
    """Without leading zeros, or a fraction that has nothing else."""
    return tf.strings.regex_replace(numbers, rf"^({_MINUS}?)0+|\.0+$", r"\1")
