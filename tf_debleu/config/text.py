"""The terms in which a run's config says how its text is handled. `text/` does the handling."""

import re
from collections.abc import Sequence

# Each kind of span is protected or not, as the training pairs show.
ADDRESSES = ("link", "domain", "email", "handle")
PLACEHOLDERS = ("printf", "braces", "variable", "dollar")
MARKUP = ("tag", "entity", "emphasis", "anchor")
CODE = ("code", "name")
LINE_MARKERS = ("heading", "bullet", "numbering")
SPAN_KINDS = (*ADDRESSES, *PLACEHOLDERS, *MARKUP, *CODE, "emoji", *LINE_MARKERS)
# If pairs drop links, these must not come back either. An anchor is Markdown's [text](link).
LIKE_LINKS = ("domain", "anchor")
# What a model reads and writes in place of spans. They look like the placeholders of software
# manuals, which pretrained models have learned to copy, and they need no capital letter.
NUMBERED_STAND_INS = tuple((f"%{number}", f"%{number}") for number in range(1, 21))
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
# Ethiopic, Cherokee and Canadian syllabics, kana, Yi, and Hangul.
_SYLLABLE = re.compile("[\u1200-\u167f\u3040-\u30ff\ua000-\ua48f\uac00-\ud7a3]")


def size_in_letters(text: str) -> int:
    """A length that compares across scripts. A Han character is three letters, a syllable two."""
    return len(text) + 2 * len(_HAN.findall(text)) + len(_SYLLABLE.findall(text))


def shortens(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Whether targets are under half as long as their sources, as summaries and labels are."""
    return 2 * sum(map(size_in_letters, targets)) < sum(map(size_in_letters, sources))
