"""Reads files that match line for line: plain text, or the segments of WMT's SGML and XML."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tf_debleu.config.data_rules import DataRule
from tf_debleu.corpora import moses, wmt
from tf_debleu.corpora.files import File, Reader, align, clean
from tf_debleu.corpora.formats import format_by_content
from tf_debleu.corpora.references import listed_references, read_references
from tf_debleu.corpora.rows import HEAD_ROWS
from tf_debleu.corpora.splits import LIST_SEPARATOR
from tf_debleu.errors import InputError

_OF_SEGMENTS = {"sgml": wmt.sgml_texts, "wmt": wmt.xml_texts}
_OF_PAIRS = {"po": "a gettext", "xliff": "an XLIFF", "tmx": "a TMX"}


class LineFiles:
    """The files of one split. Marked-up ones that have the same ids come in the first one's order.

    A line with several references has `LIST_SEPARATOR` between them.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._first: wmt.Texts = {}

    def texts(self, path: File, role: wmt.Role) -> Iterable[str]:
        lines, is_plain = self._read(path, role)
        return map(clean, lines) if is_plain else lines

    def references(self, path: File, sources: Sequence[str]) -> list[str]:
        """Unlike a file of targets, this one may have columns between tabs."""
        if DataRule.TABBED_REFERENCES not in self._reader.rules:
            return read_references(path, sources, self._reader)
        lines, is_plain = self._read(path, "ref")
        listed = list(lines)
        return listed_references(path, listed, sources, self._reader.notify) if is_plain else listed

    def _read(self, path: File, role: wmt.Role) -> tuple[Iterator[str], bool]:
        """Its lines, and whether they are plain text. It may be a pipe, so it is read once."""
        rest = self._reader.lines(path)
        head = list(itertools.islice(rest, HEAD_ROWS))
        lines = itertools.chain(head, rest)
        kind = _markup_of(head) if DataRule.MARKUP in self._reader.rules else None
        if kind in _OF_PAIRS:
            raise InputError(
                f"{path} is {_OF_PAIRS[kind]} file, not a text on each line. Give it as --data."
            )
        if kind not in _OF_SEGMENTS:
            return lines, True
        texts = _OF_SEGMENTS[kind]("".join(lines), role, path)
        if role != "ref" and any(listed[1:] for listed in texts.values()):
            raise InputError(f"{path} has several texts for one segment. Keep one system's.")
        self._first = self._first or texts
        order = self._first if self._first.keys() == texts.keys() else texts
        return (LIST_SEPARATOR.join(filter(None, map(clean, texts[key]))) for key in order), False


def _markup_of(lines: Sequence[str]) -> str | None:
    """The format that begins with these lines, if its markup must not be taken for text."""
    kind = format_by_content("\n".join(lines[:HEAD_ROWS]).lstrip().encode())
    return kind if kind in _OF_SEGMENTS | _OF_PAIRS else None


def without_markup(batches: Iterator[list[str]], name: object) -> Iterator[list[str]]:
    """Batches of lines to translate. If they are WMT's SGML or XML, its source segments."""
    if not (first := next(batches, [])):
        return
    if (kind := _markup_of(first)) in _OF_PAIRS:
        raise InputError(
            f"{name} is {_OF_PAIRS[kind]} file, not a text on each line. "
            "To fill a gettext or XLIFF file, name it with --input."
        )
    if kind in _OF_SEGMENTS:
        texts = _OF_SEGMENTS[kind]("\n".join(itertools.chain(first, *batches)), "src", name)
        first = [clean(listed[0]) for listed in texts.values()]
    yield first
    yield from batches


def read_scored(
    outputs: Path, references: Sequence[Path], sources: Path | None, reader: Reader
) -> tuple[list[str], list[list[str]], list[str]]:
    """The outputs, each one's references, and the sources, of which there may be none."""
    files = LineFiles(reader)
    source_lines = list(files.texts(sources, "src")) if sources else []
    # A pipe can be read only once, though it may be named twice.
    read = {sources: list(source_lines)} if sources and not sources.is_file() else {}
    for path in references:
        if path not in read:
            read[path] = files.references(path, source_lines)
    is_read = outputs in read and not outputs.is_file()
    lines = list(read[outputs] if is_read else files.texts(outputs, "hyp"))
    align([(outputs, lines), *read.items(), *([(sources, source_lines)] if sources else [])])
    # A model that learned from Moses's text writes no escapes, though its references have them.
    if moses.is_escaped(lines) != any(moses.is_escaped(read[path]) for path in references):
        moses.undo_escapes([lines, source_lines, *read.values()])
        reader.notify("Undid Moses's escapes, such as &apos;, which only some of the files have.")
    rows = zip(*(read[path] for path in references), strict=True)
    pools = [list(filter(None, LIST_SEPARATOR.join(row).split(LIST_SEPARATOR))) for row in rows]
    return lines, [pool or [""] for pool in pools], source_lines
