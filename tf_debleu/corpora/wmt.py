"""WMT's test sets: SGML with one language in a file, and since 2021 XML with all of them."""

import collections
import html
import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from tf_debleu.corpora.files import File, Reader
from tf_debleu.corpora.markup import Element, parsed, streamed, with_root
from tf_debleu.corpora.rows import Row, pair_row
from tf_debleu.errors import InputError

SGML_START = with_root(rb"mteval|srcset|refset|tstset|doc(?=.*<seg\b)|seg")
XML_START = with_root(rb"dataset(?=.*<src\b)")
_KIND = "WMT XML"
# The SGML has bare & and < in its texts, which any parser would refuse or lose.
_SGML_PART = re.compile(
    r"<(?P<tag>srcset|refset|tstset|doc|seg)\b(?P<attributes>[^<>]*)>"
    r"(?:(?<!/>)(?P<text>(?:(?!<(?:doc|seg)\b).)*?)</seg\s*>)?",
    re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*("[^"]*"|'[^']*'|[^\s/]+)""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_SETS = {"src": "srcset", "ref": "refset", "hyp": "tstset"}

Role = Literal["src", "ref", "hyp"]
# A segment's document, id and count of earlier namesakes -> its text by each translator or system.
Texts = dict[tuple[str, str, int], list[str]]


def sgml_texts(text: str, role: Role, path: object) -> Texts:
    """Of the file's set for `role`, or else of its first: a reference may serve as a source."""
    sets: dict[str, Texts] = collections.defaultdict(dict)
    seen, places = collections.Counter[object](), dict[str, str]()
    for part in _SGML_PART.finditer(text):
        tag = part["tag"].lower()
        values = {k.lower(): v.strip("\"'") for k, v in _ATTRIBUTE.findall(part["attributes"])}
        if tag == "doc":
            places |= {"doc": values.get("docid", ""), "author": values.get("sysid", "")}
        elif tag != "seg":
            places = {"set": tag, "version": values.get("refid", "") + values.get("sysid", "")}
        elif part["text"] is None and not part["attributes"].endswith("/"):
            line = text.count("\n", 0, part.start()) + 1
            raise InputError(f"{path}, line {line}, opens a <seg> that is not closed. Close it.")
        else:
            seen[place := (*places.values(), values.get("id", ""))] += 1
            key = places.get("doc", ""), values.get("id", ""), seen[place] - 1
            segment = _ENTITY.sub(lambda entity: html.unescape(entity[0]), part["text"] or "")
            sets[places.get("set", "")].setdefault(key, []).append(segment)
    return sets.get(_SETS[role]) or next(iter(sets.values()), {})


def sgml_rows(path: File, _: Reader) -> Iterator[Row]:
    raise InputError(f"{path} has one language. Give the folder that holds both SGML files.")


def xml_texts(text: str, role: Role, path: object) -> Texts:
    """As in sacrebleu, a file with references gives only the segments that have one."""
    documents = list(parsed(io.BytesIO(text.encode()), "utf-8", ("doc",), path, _KIND))
    languages = {part.get("lang") for doc in documents for part in doc.iterfind(f"{{*}}{role}")}
    if len(languages) != 1:
        problem = "in several languages. Keep one" if languages else "nowhere. Give another file"
        raise InputError(f"{path} has <{role}> {problem}.")
    texts: Texts = {}
    has_references = any(doc.find("{*}ref") is not None for doc in documents)
    seen = collections.Counter[str]()
    for doc in documents:
        name = doc.get("id", "")
        sources, references, own = (
            _segments(doc.iterfind(f"{{*}}{part}")) for part in ("src", "ref", role)
        )
        for number in sources or own:
            if number in references or not has_references:
                texts[name, number, seen[name]] = own.get(number, [""])
        seen[name] += 1
    return texts


def xml_rows(path: File, reader: Reader) -> Iterator[Row]:
    """A row for each source segment that has a reference. The others are counted."""
    for doc in streamed(path, reader, ("doc",), _KIND):
        by_language = collections.defaultdict(list)
        for reference in doc.iterfind("{*}ref"):
            by_language[reference.get("lang")].append(reference)
        references = {language: _segments(parts) for language, parts in by_language.items()}
        for source in doc.iterfind("{*}src"):
            for number, (text, *_) in _segments([source]).items():
                row: Row = {}
                for language, texts in references.items():
                    if number in texts:
                        row |= pair_row(source.get("lang"), language, text, texts[number])
                if row:
                    yield row
                else:
                    reader.left_out["without a reference"] += 1


def _segments(parts: Iterable[Element]) -> dict[str, list[str]]:
    """Id -> its text in each of `parts` in which it is not blank."""
    texts: dict[str, list[str]] = {}
    for part in parts:
        for place, segment in enumerate(part.iter("{*}seg"), 1):
            if (text := "".join(segment.itertext())).strip():
                texts.setdefault(segment.get("id", str(place)), []).append(text)
    return texts
