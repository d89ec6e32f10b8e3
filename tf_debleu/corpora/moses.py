"""Undoes the escapes that Moses's tokenizer writes, as in `we &apos;re`."""

import itertools
import re
from collections.abc import Sequence

from tf_debleu.corpora.spool import SpooledLines, encoded, rewrite

_CHARACTERS = {
    b"&amp;": b"&",
    b"&lt;": b"<",
    b"&gt;": b">",
    b"&apos;": b"'",
    b"&quot;": b'"',
    b"&#91;": b"[",
    b"&#93;": b"]",
    b"&#124;": b"|",
}
_ESCAPE = re.compile(b"(&(?:%s))" % b"|".join(escape[1:] for escape in _CHARACTERS))
_RAW = re.compile(rb"""['"<>\[\]|]""")
_TOKENISED = re.compile(rb" [.,](?!\S)")
_OF_HTML = (b"&amp;", b"&lt;", b"&gt;")
_SAMPLE_BLOCKS = 3


def undo_escapes(columns: Sequence[list[str] | SpooledLines]) -> bool:
    """Whether any column is Moses's text. If so, the escapes of all of them are undone."""
    if not any(map(is_escaped, columns)):
        return False
    for column in columns:
        rewrite(column, _unescaped)
    return True


def unescape(line: str) -> str:
    """A line that is not Moses's text stays as it is."""
    return _unescaped(line.encode()).decode() if "&" in line and is_escaped([line]) else line


def is_escaped(lines: Sequence[str]) -> bool:
    """Moses makes a token of each escape, and leaves none of the characters that they stand for.

    HTML does neither, and its entities are part of the text.
    """
    blocks = (block for block in encoded(lines) if b"&" in block and _ESCAPE.search(block))
    text = b"".join(itertools.islice(blocks, _SAMPLE_BLOCKS))
    escapes, tokens = list(_ESCAPE.finditer(text)), []
    for escape in escapes:
        start, end = escape.span()
        spaces = (not text[start - 1 : start].strip()) + (not text[end : end + 1].strip())
        # An apostrophe clings to one word: "don &apos;t", "l&apos; eau".
        if spaces == 2 or (spaces and escape[0] == b"&apos;"):
            tokens.append(escape[0])
    # The tokens <unk> and <s> are put in after Moses has run.
    raw = len(_RAW.findall(re.sub(rb"(?<!\S)</?\w+>(?!\S)", b"", text))) if tokens else 0
    if 2 * len(tokens) <= len(escapes) or 4 * raw > len(escapes):
        return False
    return any(token not in _OF_HTML for token in tokens) or bool(_TOKENISED.search(text))


def _unescaped(text: bytes) -> bytes:
    if b"&" not in text:
        return text
    parts = _ESCAPE.split(text)
    parts[1::2] = map(_CHARACTERS.__getitem__, parts[1::2])
    return b"".join(parts)
