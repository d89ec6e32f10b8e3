"""Writes the inline codes of TMX and XLIFF as placeholders and tags that a model can copy.

A code that stands for one placeholder or tag, such as `%s` or `<b>`, becomes that. Any other is
numbered: `<x1/>` if it stands alone, and `<g1>` and `</g1>` if it is half of a pair.
"""

import enum
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tf_debleu.corpora.files import clean
from tf_debleu.corpora.markup import Element, name_of

_PLACEHOLDER_OR_TAG = re.compile(
    r"%(\d+\$|\(\w+\))?[-+#0]*\d*(\.\d+)?(l{0,2}[diufsxX]|@)"
    r"|\$?\{[\w.]+(:[^\s{}]*)?\}|\{\{ ?[\w.]+ ?\}\}"
    r"|</?[A-Za-z][\w:-]*( [^<>]*)?/?>"
)


class Side(enum.StrEnum):
    """Each value is the format of a numbered token."""

    ALONE = "<x{}/>"
    START = "<g{}>"
    END = "</g{}>"


_SIDES = dict.fromkeys(("ph", "x", "it", "ut", "cp"), Side.ALONE)
_SIDES |= dict.fromkeys(("bpt", "bx", "sc"), Side.START)
_SIDES |= dict.fromkeys(("ept", "ex", "ec"), Side.END)
# Elements whose start and end tags are a pair of codes, with text between them.
SPANS = ("g", "pc")


class Code(NamedTuple):
    token: str
    element: Element
    side: Side
    id: str  # the same for both halves of a pair


class InlineCodes:
    """Those of one unit. A code has the same token in the source and in its translations."""

    def __init__(self, original_data: Mapping[str, str] | None = None) -> None:
        """`original_data` has the native codes that XLIFF 2 keeps outside the text, by id."""
        self._original_data = original_data or {}
        self._numbers: dict[tuple[bool, str], int] = {}
        self._tokens: dict[tuple[Side, str], str] = {}
        self._matches: dict[str, str] = {}

    def text(self, segment: Element) -> str:
        if not len(segment):
            return segment.text or ""
        return "".join(x if isinstance(x, str) else x.token for x in self.parts(segment))

    def parts(self, segment: Element) -> Iterator[str | Code]:
        return self._parts(segment, itertools.count())

    def _parts(self, parent: Element, places: Iterator[int]) -> Iterator[str | Code]:
        yield parent.text or ""
        for child in parent:
            name = name_of(child)
            if name in SPANS:
                code_id = self._id(child, places)
                yield self._code(child, Side.START, code_id, "Start")
                yield from self._parts(child, places)
                yield self._code(child, Side.END, code_id, "End")
            elif name in _SIDES or _is_protected(child):
                yield self._code(child, _SIDES.get(name, Side.ALONE), self._id(child, places))
            else:  # It only annotates its text.
                yield from self._parts(child, places)
            yield child.tail or ""

    def _id(self, element: Element, places: Iterator[int]) -> str:
        # In TMX, `i` pairs the halves within one language, and `x` matches codes across languages.
        if pair := element.get("i"):
            if name_of(element) == "bpt":
                self._matches[pair] = element.get("x") or pair
            return self._matches.get(pair, pair)
        ids = map(element.get, ("rid", "startRef", "id", "x", "mid"))
        return next(filter(None, ids), None) or f"#{next(places)}"

    def _code(self, element: Element, side: Side, code_id: str, suffix: str = "") -> Code:
        natives = [
            "" if suffix else "".join(element.itertext()),
            self._original_data.get(element.get(f"dataRef{suffix}"), ""),
            *(element.get(name + suffix, "") for name in ("equiv-text", "equiv", "disp")),
        ]
        token = next(filter(_PLACEHOLDER_OR_TAG.fullmatch, map(clean, natives)), None)
        if not token and {"lb", "xlf:lb"} & set(map(element.get, ("type", "ctype", "subType"))):
            token = "<br/>"
        if not (token := token or self._tokens.get((side, code_id))):
            number = self._numbers.setdefault((side == Side.ALONE, code_id), len(self._numbers) + 1)
            token = side.format(number)
        self._tokens.setdefault((side, code_id), token)
        return Code(token, element, side, code_id)


def _is_protected(marker: Element) -> bool:
    return marker.get("mtype") == "protected" or marker.get("translate") == "no"
