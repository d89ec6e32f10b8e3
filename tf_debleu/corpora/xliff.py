"""The entries of XLIFF 1.2 and 2.0 files."""

from collections.abc import Iterator
from typing import NamedTuple

from tf_debleu.corpora.files import File, Reader
from tf_debleu.corpora.inline_codes import InlineCodes
from tf_debleu.corpora.markup import Element, name_of, streamed, with_root
from tf_debleu.corpora.rows import Row, pair_row

START = with_root(b"xliff")
UNITS = ("trans-unit", "unit")  # of version 1, and of version 2
_NOT_BEGUN = ("new", "needs-translation", "initial")


class Entry(NamedTuple):
    """A text and its translation.

    `holder` is the parent of `<source>` and `<target>`. Where version 1.2 cuts those into
    sentences, an entry's own `source` and `target` are the `<mrk>` elements of one sentence.
    """

    holder: Element
    source: Element
    target: Element | None
    codes: InlineCodes

    def texts(self) -> tuple[str, str]:
        """A copy of the source in an entry that nobody has begun is no translation."""
        source = self.codes.text(self.source)
        target = "" if self.target is None else self.codes.text(self.target)
        is_copy = target.split() == source.split() and self.state in _NOT_BEGUN
        return source, "" if is_copy else target.strip()

    @property
    def state(self) -> str:
        if self.holder.get("approved") == "yes":
            return "final"
        target = self.holder.find("{*}target")
        return self.holder.get("state") or ("" if target is None else target.get("state", ""))

    @property
    def needs_review(self) -> bool:
        state, sub_state = self.state, self.holder.get("subState", "")
        is_flagged = state == "translated" and "needs-review" in sub_state
        return is_flagged or state.startswith(("needs-", *_NOT_BEGUN))

    @property
    def is_locked(self) -> bool:
        return inherited(self.holder, "translate") == "no"


def entries(unit: Element) -> Iterator[Entry]:
    data = {x.get("id"): x.text or "" for x in unit.iterfind("{*}originalData/{*}data")}
    codes = InlineCodes(data)
    for holder in unit.iterfind("{*}segment") if name_of(unit) == "unit" else [unit]:
        source, target = holder.find("{*}source"), holder.find("{*}target")
        sources, targets = sentences(holder.find("{*}seg-source")), sentences(target)
        if sources and (targets or target is None or not "".join(target.itertext()).strip()):
            for number, sentence in sources.items():
                yield Entry(holder, sentence, targets.get(number), codes)
        elif source is not None:
            yield Entry(holder, source, target, codes)


def sentences(element: Element | None) -> dict[str, Element]:
    markers = () if element is None else element.iter("{*}mrk")
    return {marker.get("mid"): marker for marker in markers if marker.get("mtype") == "seg"}


def inherited(element: Element, *attributes: str) -> str | None:
    """The value that the element or its nearest ancestor has for one of `attributes`."""
    values = (x.get(name) for x in (element, *element.iterancestors()) for name in attributes)
    return next(filter(None, values), None)


def target_language(unit: Element) -> str | None:
    return inherited(unit, "target-language", "trgLang")


def rows(path: File, reader: Reader) -> Iterator[Row]:
    """A row for each finished entry. The others are counted."""
    for unit in streamed(path, reader, UNITS, "XLIFF"):
        languages = inherited(unit, "source-language", "srcLang"), target_language(unit)
        for entry in entries(unit):
            source, target = entry.texts()
            if entry.is_locked:
                reader.left_out["marked as not to be translated"] += 1
            elif not target:
                reader.left_out["untranslated"] += 1
            elif entry.needs_review:
                reader.left_out["marked for review"] += 1
            else:
                yield pair_row(*languages, source, target)
