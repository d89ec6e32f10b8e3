"""Writes translations into the empty entries of an XLIFF file.

A parser that wrote the file anew would respell its quotes, entities and empty tags. So new text
is spliced into the file's own bytes.
"""

import collections
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape

from tf_debleu.corpora import xliff
from tf_debleu.corpora.files import File, Notify, WholeText
from tf_debleu.corpora.inline_codes import Code, Side
from tf_debleu.corpora.markup import Element, name_of, parsed
from tf_debleu.errors import InputError

_DECLARED_ENCODING = rb"""\A<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)"""
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_START_TAG = re.compile(rb"""<(?:[^"'>]|"[^"]*"|'[^']*')*>""")
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FINISHED = ("final", "signed-off", "reviewed")
# The attributes that ask for a review: of version 1's target, and of version 2's segment.
_REVIEW_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_REVIEW_SEGMENT = {"state": "translated", "subState": "tf-debleu:needs-review"}

_Edit = tuple[int, int, str]  # the bytes to replace, and their replacement


class _Place(NamedTuple):
    """The offsets of an element's bytes."""

    start: int
    content: int
    end_tag: int
    end: int


class XliffFile:
    """`sources` has the text of each empty entry, and `languages` those that the file asks for."""

    def __init__(self, path: File, encoding: str | None) -> None:
        self._file = WholeText.read(path, encoding, _DECLARED_ENCODING)
        self._data = self._file.text.encode()
        *_, self._root = parsed(io.BytesIO(self._data), "utf-8", ("xliff",), path, "XLIFF")
        self._places = dict(zip(self._root.iter("*"), _places(self._data, path), strict=True))
        units = self._root.iter(*(f"{{*}}{name}" for name in xliff.UNITS))
        self._entries = [e for unit in units for e in xliff.entries(unit) if _is_to_fill(e)]
        self.sources = list(map(_source_text, self._entries))
        self.languages = {xliff.target_language(entry.holder) or "" for entry in self._entries}

    def filled(self, outputs: Sequence[str], language: str, notify: Notify) -> bytes:
        """The file with an output for each source. `language` is theirs, if it is known."""
        edits: list[_Edit] = []
        done = zip(self._entries, outputs, strict=True)
        for holder, group in itertools.groupby(done, lambda pair: pair[0].holder):
            edits += self._edits(holder, {e: self._markup(e, output) for e, output in group})
        # Version 2 must name its target language once it has a target.
        if edits and language and self._root.get("srcLang") and not self._root.get("trgLang"):
            edits.append(self._with_attributes(self._root, {"trgLang": language}))
        notify(f"Filled {len(outputs):,} empty entries, and marked them for review.")
        return self._file.encode(self._spliced(0, len(self._data), edits), "xmlcharrefreplace")

    def _edits(self, holder: Element, contents: Mapping[xliff.Entry, str]) -> Iterator[_Edit]:
        source, target = holder.find("{*}source"), holder.find("{*}target")
        flags = _REVIEW_TARGET
        if name_of(holder) == "segment":
            flags = {}
            yield self._with_attributes(holder, _REVIEW_SEGMENT)
        first = next(iter(contents))
        if first.source is source:
            content = contents[first]
        elif first.target is not None:  # The target is cut into sentences too.
            yield self._with_attributes(target, flags)
            yield from (self._with_content(e.target, text) for e, text in contents.items())
            return
        else:
            place = self._places[holder.find("{*}seg-source")]
            edits = [self._with_content(entry.source, text) for entry, text in contents.items()]
            content = self._spliced(place.content, place.end_tag, edits)
        if target is not None:
            yield self._with_content(target, content, flags)
            return
        start = self._places[source].start
        indent = self._data[self._data.rindex(b">", 0, start) + 1 : start].decode()
        name = f"{source.prefix}:target" if source.prefix else "target"
        kept = {"xml:space": source.get(_SPACE)} if source.get(_SPACE) else {}
        end = self._places[[source, *holder.iterfind("{*}seg-source")][-1]].end
        tag = _set(f"<{name}>", kept | flags)
        yield end, end, f"{indent if indent.isspace() else ''}{tag}{content}</{name}>"

    def _markup(self, entry: xliff.Entry, output: str) -> str:
        """The output as XML, with the source's inline elements in place of their tokens."""
        pieces = []
        source = list(entry.codes.parts(entry.source, annotated=True))
        for part in _nested(_with_codes(output, source)):
            if isinstance(part, str):
                pieces.append(escape(_NOT_XML.sub("", part), {"\r": "&#13;"}))
            elif part.is_tag:
                pieces.append(self._tags(part.element)[part.side == Side.END])
            else:
                last = part.element if part.last is None else part.last
                start, end = self._places[part.element].start, self._places[last].end
                pieces.append(self._data[start:end].decode())
        return re.sub(r"\r?\n", self._file.line_end, "".join(pieces))

    def _tags(self, element: Element) -> tuple[str, str]:
        """Its start tag and its end tag, even if it was written as one empty tag."""
        place = self._places[element]
        tag = self._data[place.start : place.content].decode()
        name = tag[1:-1].split()[0].removesuffix("/")
        return tag[:-2].rstrip() + ">" if tag.endswith("/>") else tag, f"</{name}>"

    def _with_content(
        self, element: Element, content: str, attributes: Mapping[str, str] | None = None
    ) -> _Edit:
        place, (start_tag, end_tag) = self._places[element], self._tags(element)
        return place.start, place.end, _set(start_tag, attributes or {}) + content + end_tag

    def _with_attributes(self, element: Element, attributes: Mapping[str, str]) -> _Edit:
        place = self._places[element]
        return place.start, place.content, _set(self._tags(element)[0], attributes)

    def _spliced(self, start: int, end: int, edits: Iterable[_Edit]) -> str:
        pieces = []
        for first, last, text in sorted(edits):
            pieces += [self._data[start:first].decode(), text]
            start = last
        return "".join(pieces) + self._data[start:end].decode()


def _is_to_fill(entry: xliff.Entry) -> bool:
    source, target = entry.texts()
    # A sentence that a cut target leaves out was joined to another one.
    is_joined = entry.target is None and xliff.sentences(entry.holder.find("{*}target"))
    is_settled = entry.is_locked or entry.state in _FINISHED or is_joined
    return bool(source.strip()) and not target and not is_settled


def _source_text(entry: xliff.Entry) -> str:
    """An indented line continues the one before it, unless the file asks to preserve its spaces."""
    text = entry.codes.text(entry.source, annotated=True)
    is_preserved = xliff.inherited(entry.source, _SPACE) == "preserve"
    return text if is_preserved else re.sub(r"(?<=\S) *\n[ \t]+(?=\S)", " ", text)


def _places(data: bytes, path: File) -> list[_Place]:
    """Of each element, in order. lxml keeps no offsets, but expat does."""
    parser, places, unclosed = expat.ParserCreate("utf-8"), list[_Place](), list[int]()

    def opened(*_: object) -> None:
        if not (tag := _START_TAG.match(data, parser.CurrentByteIndex)):
            raise expat.ExpatError("an entity holds an element")
        unclosed.append(len(places))
        places.append(_Place(tag.start(), tag.end(), tag.end(), tag.end()))

    def closed(_: str) -> None:
        place = places[number := unclosed.pop()]
        if not data.endswith(b"/>", 0, place.content):
            end_tag = parser.CurrentByteIndex
            places[number] = place._replace(end_tag=end_tag, end=data.index(b">", end_tag) + 1)

    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise InputError(f"{path} cannot be filled ({error}). Export it again.") from error
    return places


def _set(start_tag: str, attributes: Mapping[str, str]) -> str:
    others = _ATTRIBUTE.sub(lambda old: "" if old[1] in attributes else old[0], start_tag[:-1])
    return others + "".join(f' {name}="{value}"' for name, value in attributes.items()) + ">"


def _with_codes(output: str, source: Sequence[str | Code]) -> list[str | Code]:
    """The output with each of the source's codes once. Those that it lacks go last."""
    if not (codes := [part for part in source if isinstance(part, Code)]):
        return [output]
    tokens = sorted({code.token for code in codes}, key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, tokens))})")
    # What each token stands for, in turn. The source may also have it as plain text.
    meanings = {token: collections.deque[str | Code]() for token in tokens}
    for part in source:
        for token in pattern.findall(part) if isinstance(part, str) else [part.token]:
            meanings[token].append(token if isinstance(part, str) else part)
    parts: list[str | Code] = []
    for number, piece in enumerate(pattern.split(output)):
        if number % 2 == 0:
            parts.append(piece)
        elif meanings[piece]:
            parts.append(meanings[piece].popleft())
    placed = set(parts)
    return parts + [code for code in codes if code not in placed]


def _nested(parts: Sequence[str | Code]) -> Iterator[str | Code]:
    """Moves ends as XML demands: none before its start, and an inner span's before an outer's."""
    unstarted = {part.id for part in parts if isinstance(part, Code) and part.side == Side.START}
    spans: list[Code] = []  # the ends of the spans that are open
    early: list[Code] = []
    for part in parts:
        if isinstance(part, str):
            yield part
        elif part.side != Side.END:
            yield part
            if part.side == Side.START:
                unstarted.discard(part.id)
            if part.is_tag:
                spans.append(part._replace(side=Side.END))
        elif part.is_tag:
            while any(span.element is part.element for span in spans):
                yield spans.pop()
        elif part.id in unstarted:
            early.append(part)
        else:
            yield part
    yield from reversed(spans)
    yield from early
