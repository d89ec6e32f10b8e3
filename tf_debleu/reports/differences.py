"""Which words a rewrite changed."""

import difflib
import re
from typing import NamedTuple

# Punctuation, and each character of Chinese and Japanese, counts as a word. `\w` will not do
# for the rest: it cuts Hindi and Arabic words at their vowel marks.
_ALONE = r"!-&(-/:-@\u3001-\u30ff\u3400-\u9fff\uff01-\uff1f"
_WORD = re.compile(rf"([{_ALONE}]|[^\s{_ALONE}]+)")


class Span(NamedTuple):
    text: str
    changed: bool


def differences(source: str, output: str) -> tuple[list[Span], list[Span]]:
    """Cuts each text into spans that join back into it, spacing included."""
    # Spacing falls at the even places, and words at the odd ones.
    old, new = _WORD.split(source), _WORD.split(output)
    matcher = difflib.SequenceMatcher(None, old[1::2], new[1::2], autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    return _spans(old, [edit[1:3] for edit in edits]), _spans(new, [edit[3:5] for edit in edits])


def _spans(pieces: list[str], changed_words: list[tuple[int, int]]) -> list[Span]:
    spans, done = [], 0
    for start, stop in changed_words:
        if start < stop:
            spans.append(Span("".join(pieces[done : 2 * start + 1]), changed=False))
            spans.append(Span("".join(pieces[2 * start + 1 : 2 * stop]), changed=True))
            done = 2 * stop
    return [*spans, Span("".join(pieces[done:]), changed=False)]
