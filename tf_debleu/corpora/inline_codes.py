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
_SPANS = ("g", "pc")
# The halves of an annotation that XLIFF 2 cannot write as one `<mrk>`.
_MARKERS = {"sm": Side.START, "em": Side.END}


class Code(NamedTuple):
    token: str
    element: Element
    side: Side
    id: str  # the same for both halves of a pair
    last: Element | None = None  # the `<em>`, if the code is all from an `<sm>` up to that

    @property
    def is_tag(self) -> bool:
        """Whether it is only the start tag or the end tag of its element."""
        return self.side != Side.ALONE and name_of(self.element) in (*_SPANS, "mrk")


class InlineCodes:
    """Those of one unit. A code has the same token in the source and in its translations."""

    def __init__(self, original_data: Mapping[str, str] | None = None) -> None:
        """`original_data` has the native codes that XLIFF 2 keeps outside the text, by id."""
        self._original_data = original_data or {}
        self._numbers: dict[tuple[bool, str], int] = {}
        self._tokens: dict[tuple[Side, str], str] = {}
        self._matches: dict[str, str] = {}

    def text(self, segment: Element, annotated: bool = False) -> str:
        if not len(segment):
            return segment.text or ""
        return "".join(x if isinstance(x, str) else x.token for x in self.parts(segment, annotated))

    def parts(self, segment: Element, annotated: bool) -> Iterator[str | Code]:
        """With `annotated`, annotations are codes too. In training, one side often lacks them."""
        return self._parts(segment, itertools.count(), annotated)

    def _parts(
        self, parent: Element, places: Iterator[int], annotated: bool
    ) -> Iterator[str | Code]:
        yield parent.text or ""
        children = iter(parent)
        for child in children:
            name, last = name_of(child), child
            if name in _MARKERS:
                code_id = self._id(child, places)
                if (end := _end_of_protected(child)) is not None:
                    yield self._code(child, Side.ALONE, code_id)._replace(last=end)
                    while last is not end:
                        last = next(children)
                elif annotated:
                    yield self._code(child, _MARKERS[name], code_id)
            elif name in _SPANS or (annotated and name == "mrk" and not _is_protected(child)):
                code_id = f"mrk#{next(places)}" if name == "mrk" else self._id(child, places)
                yield self._code(child, Side.START, code_id, "Start")
                yield from self._parts(child, places, annotated)
                yield self._code(child, Side.END, code_id, "End")
            elif name in _SIDES or _is_protected(child):
                yield self._code(child, _SIDES.get(name, Side.ALONE), self._id(child, places))
            else:  # It only annotates its text.
                yield from self._parts(child, places, annotated)
            yield last.tail or ""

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


def _end_of_protected(marker: Element) -> Element | None:
    """The `<em>` beside an `<sm>` whose text is not to be translated."""
    ends = marker.itersiblings("{*}em") if _is_protected(marker) else ()
    return next((end for end in ends if end.get("startRef") == marker.get("id")), None)
