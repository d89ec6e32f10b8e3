"""Where sentences end.

tensorflow-text's sentence breaker is an add-on op, which an export may not need, and it knows no
abbreviation. So the marks come from Unicode, and the abbreviations from Moses.
"""

import functools
import re

import regex
import tensorflow as tf
from sacremoses.corpus import NonbreakingPrefixes

from tf_debleu.text.patterns import CUT, SPACE, split_at_cuts

_TERMINALS = "".join(regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x10000)))))
# With the ellipsis, and Tibetan's mark, which Unicode does not count.
TERMINAL = f"[{_TERMINALS}…།]"
# These need no space after them.
WIDE_TERMINAL = "[。！？｡]"
CLOSER = r"[\p{Pe}\p{Pf}\"'“]"
_END = rf"{TERMINAL}(?:{SPACE}*{TERMINAL}|{CLOSER}|{SPACE}»)*"
# The other lists hold common names and words of these languages.
_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru", "hi")


@functools.cache
def _false_ends() -> list[str]:
    """Expressions that hold a `CUT` between their two groups."""
    lists = NonbreakingPrefixes()
    entries = sorted({entry for language in _LANGUAGES for entry in lists.words(language)})
    words = [w for w in (entry.split()[0] for entry in entries) if len(w) > 1 and not w.isdigit()]
    # "art" and "No" are abbreviations only if no new sentence can follow.
    certain = [w for w in words if not re.fullmatch("[a-zа-я]*[aeiouyаеиоуыя][a-zа-я]*|No", w)]
    initials = r"[^\P{Lu}I]|\p{Arabic}|(?:\pL\.)+\pL"
    ordinal = rf"(?i:^|{CUT}|\b(?:am|im|vom|zum|de[mnrs])){SPACE}*\d{{1,2}}"
    start = r"(?:^|[^\pL\pN\pM'’])"
    return [
        rf"((?:{start}(?:{'|'.join(map(re.escape, certain))}|{initials})|{ordinal}) ?\.){CUT}()",
        rf"({start}(?i:{'|'.join(map(re.escape, words))})\.){CUT}({SPACE}+[\p{{Ll}}\pN])",
        rf"({CLOSER}|\.\.|…){CUT}({SPACE}+\p{{Ll}})",
        rf"(){CUT}([^\pL\pN]*$)",
    ]


def split_sentences(text: tf.Tensor) -> tf.RaggedTensor:
    """Lines `[B]` of `valid_text` to their sentences, each with the space before it."""
    text = tf.strings.regex_replace(text, f"({_END})({SPACE})", rf"\1{CUT}\2")
    unspaced = rf"({WIDE_TERMINAL}[”’]?)([\pL\pN\p{{Ps}}\p{{Pi}}])"
    text = tf.strings.regex_replace(text, unspaced, rf"\1{CUT}\2")
    for pattern in _false_ends():
        text = tf.strings.regex_replace(text, pattern, r"\1\2")
    return split_at_cuts(text)
