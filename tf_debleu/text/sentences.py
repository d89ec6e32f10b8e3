"""Splitting lines into sentences.

tensorflow-text's sentence breaker would put an add-on op into the export, and it knows no
abbreviations. So this uses Unicode's sentence-ending marks and Moses's lists of abbreviations.
"""

import functools
import re
from collections.abc import Sequence

import numpy as np
import regex
import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from tf_debleu.text.patterns import CUT, SPACE, matches, split_at_cuts, valid_text

NEARLY_ALL = 0.95  # of a corpus's lines
_TERMINALS = "".join(regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x10000)))))
# Unicode's list lacks the ellipsis and Tibetan's mark.
TERMINAL = f"[{_TERMINALS}…།]"
# Full-width marks, which end a sentence even with no space after them.
WIDE_TERMINAL = "[。！？｡]"
CLOSER = r"[\p{Pe}\p{Pf}\"'“]"
_END = rf"{TERMINAL}(?:{SPACE}*{TERMINAL}|{CLOSER}|{SPACE}»)*"
# Moses has more languages, but their abbreviations are common words and names in these.
_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru", "hi")
# Moses's lists lack these, which often stand before a capital or a placeholder.
_ABBREVIATIONS = ["approx", "Approx", "incl", "excl", "esp", "Dept", "Mt", "Ft", "Fig", "Eq", "cf"]
# These often end a sentence.
_UNITS = {"kg", "mg", "km", "cm", "mm", "ml", "ft", "lb", "lbs", "oz", "hr", "hrs"}
# A full stop that is an abbreviation's, if the writer begins sentences with capitals: one before a
# small letter, as in "2 tsp. of salt", or between a short word and a number, as in "Sec. 2".
_UNLISTED = (
    rf"(\pL\.){CUT}({SPACE}+\p{{Ll}})",
    rf"((?:^|\PL)(?:\p{{Lu}}\p{{Ll}}{{0,4}}|\p{{Ll}}{{1,4}})\.){CUT}({SPACE}+\p{{Sc}}?\pN)",
)


@functools.cache
def _false_ends(trusts_capitals: bool) -> list[str]:
    """Patterns for a `CUT` that ends no sentence. The `CUT` lies between their two groups."""
    lists = NonbreakingPrefixes()
    entries = sorted({entry for language in _LANGUAGES for entry in lists.words(language)})
    words = [w for w in (entry.split()[0] for entry in entries) if len(w) > 1 and not w.isdigit()]
    words = [word for word in words if not (trusts_capitals and word in _UNITS)]
    # Words such as "art" and "No" are abbreviations only before a number or a lower-case word.
    certain = [w for w in words if not re.fullmatch("[a-zа-я]*[aeiouyаеиоуыя][a-zа-я]*|No", w)]
    certain += _ABBREVIATIONS
    initials = r"[^\P{Lu}I]|\p{Arabic}|(?:\pL\.)+\pL"
    ordinal = rf"(?i:^|{CUT}|\b(?:am|im|vom|zum|de[mnrs])){SPACE}*\d{{1,2}}"
    start = r"(?:^|[^\pL\pN\pM'’])"
    return [
        rf"((?:{start}(?:{'|'.join(map(re.escape, certain))}|{initials})|{ordinal}) ?\.){CUT}()",
        rf"({start}(?i:{'|'.join(map(re.escape, words))})\.){CUT}({SPACE}+[\p{{Ll}}\pN])",
        rf"({CLOSER}|\.\.|…){CUT}({SPACE}+\p{{Ll}})",
        rf"(){CUT}([^\pL\pN]*$)",
    ]


def split_sentences(text: tf.Tensor, *, trusts_capitals: bool = False) -> tf.RaggedTensor:
    """Lines `[B]` of `valid_text` to their sentences, each with the space before it.

    With `trusts_capitals`, a line that begins with a capital is taken to begin each sentence so.
    That finds abbreviations that no list has, but does not suit casual text such as reviews.
    """
    text = tf.strings.regex_replace(text, f"({_END})({SPACE})", rf"\1{CUT}\2")
    unspaced = rf"({WIDE_TERMINAL}[”’]?)([\pL\pN\p{{Ps}}\p{{Pi}}])"
    text = tf.strings.regex_replace(text, unspaced, rf"\1{CUT}\2")
    for pattern in _UNLISTED if trusts_capitals else ():
        mended = tf.strings.regex_replace(text, pattern, r"\1\2")
        text = tf.where(matches(text, r"\PL*\p{Lu}.*"), mended, text)
    for pattern in _false_ends(trusts_capitals):
        text = tf.strings.regex_replace(text, pattern, r"\1\2")
    return split_at_cuts(text)


def count_sentences(lines: Sequence[str], *, trusts_capitals: bool = False) -> np.ndarray:
    text = valid_text(tf.constant(lines, tf.string))
    return split_sentences(text, trusts_capitals=trusts_capitals).row_lengths().numpy()


def holds_single_sentences(lines: Sequence[str], *, trusts_capitals: bool = False) -> bool:
    return bool((count_sentences(lines, trusts_capitals=trusts_capitals) <= 1).mean() >= NEARLY_ALL)
