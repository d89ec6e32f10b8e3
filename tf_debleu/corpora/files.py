"""Reads users' files as lines of text, whatever their encoding, line ends or compression."""

import bz2
import collections
import contextlib
import dataclasses
import functools
import gzip
import io
import lzma
import re
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from tf_debleu.config.data_rules import ALL_RULES, DataRule
from tf_debleu.corpora.spool import SpooledLines, keep
from tf_debleu.errors import InputError
from tf_debleu.text.spaces import NO_BREAK_SPACES

Notify = Callable[[str], None]
File = Path | zipfile.Path

MAX_LINE_LENGTH = 100_000
_GAP = re.compile(rf"\s{{2,}}|[^\S {NO_BREAK_SPACES}]")
_BUFFER_BYTES = 1 << 20
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d(1AY|\x17)": bz2, b"\xfd7zXZ": lzma}
# Regular expressions, for a file's suffix and for its first bytes.
COMPRESSED = r"\.(gz|bz2|xz)"
PARQUET = rb"PAR1[\x10-\x1f]"
WORKBOOK = rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(xl/work|\.spreadsheet)"
_NOT_TEXT = {
    rb"version https://git-lfs": "a Git LFS pointer. Run git lfs pull",
    WORKBOOK: "a workbook. Save it as CSV",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar *\0": "an archive. Unpack it",
}
# UTF-32 comes first, because its little-endian byte-order mark begins with UTF-16's.
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")


def read_lines(path: Path | None, encoding: str | None = None) -> list[str]:
    """One string per line of `path` (None: standard input), up to the last that is not blank.

    Earlier blank lines keep their places, and spacing is kept except at the end of a line.
    """
    reader = Reader(encoding, notify=lambda message: print(message, file=sys.stderr))
    lines = [
        unicodedata.normalize("NFC", line.rstrip().replace("\r", " "))
        for line in reader.lines(path)
    ]
    return lines[: _count_without_blank_end(lines)]


def clean(text: str) -> str:
    """Composes accents, and leaves single spaces between words and none around them.

    A lone no-break space stays, since it is part of the spelling of French and other languages.
    """
    text = text.strip()
    # Skip the slow path for most lines: any white space but " " makes `isprintable` false.
    if "  " in text or not text.isprintable():
        has_no_break = any(space in text for space in NO_BREAK_SPACES)
        text = _GAP.sub(" ", text) if has_no_break else " ".join(text.split())
    return unicodedata.normalize("NFC", text)


@dataclasses.dataclass(frozen=True)
class Reader:
    """Reads files in `encoding`, or else as a byte-order mark says, or else as UTF-8.

    Where it falls back on UTF-8, a line that is not valid UTF-8 is read as Windows-1252. Encoding
    detectors choose once for a whole file, so one such line would garble all the others.
    """

    encoding: str | None
    notify: Notify
    rules: Collection[DataRule] = ALL_RULES
    # A reason, such as "untranslated" -> how many rows were left out for it.
    left_out: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    def quiet(self) -> "Reader":
        """For a first look at a file. It reports and counts nothing."""
        return Reader(self.encoding, lambda _: None, self.rules)

    def sentences(self, path: File) -> list[str]:
        return list(map(clean, self.lines(path)))

    def lines(self, path: File | None, limit: int = MAX_LINE_LENGTH) -> Iterator[str]:
        """Yields lines with their ends as they come, so a pipe need not end first."""
        name, number, mended, first_mended = str(path or "Standard input"), 0, 0, 0
        with unpacked(path) as file:
            if re.match(PARQUET, head := file.peek()):
                raise InputError(f"{name} is a Parquet table. Give text, one sentence a line.")
            by_bom = [e for e in _WIDE_ENCODINGS if head.startswith("\ufeff".encode(e))]
            encoding = self.encoding or (by_bom[0] if by_bom else "utf-8")
            # A carriage return ends lines only in a file that has no line feed.
            end = "" if b"\r" in head and b"\n" not in head else "\n"
            try:
                text = io.TextIOWrapper(file, encoding, "surrogateescape", end)
                read_line = functools.partial(text.readline, limit + 3)
                for number, line in enumerate(iter(read_line, ""), 1):
                    if len(line) > limit and len(line.strip("\ufeff\r\n")) > limit:
                        raise too_long(f"{name}, line {number},", limit)
                    if "\0" in line:
                        raise UnicodeError
                    try:
                        if not line.isascii():
                            line.encode()  # Fails if the line holds an undecodable byte.
                    except UnicodeError:
                        if self.encoding or by_bom:
                            raise
                        line = _as_windows_1252(line.removeprefix("\ufeff"))
                        mended, first_mended = mended + 1, first_mended or number
                    # Files joined with `cat` have byte-order marks on later lines too.
                    if line := line.removeprefix("\ufeff"):
                        yield line
            except UnicodeError as error:
                raise InputError(
                    f"{name} is binary, or not {encoding}, from about line {number or 1}. Save it "
                    "as UTF-8, or name its encoding, as in --encoding=utf-16-le or gb18030."
                ) from error
            except LookupError as error:
                raise InputError(
                    f"--encoding={encoding} is unknown. Use a name such as utf-8 or cp1252."
                ) from error
        if mended:
            self.notify(
                f"{name} has lines that are not UTF-8 ({mended:,}, from line {first_mended} on). "
                "They were read as cp1252; --encoding overrules that."
            )


class WholeText(NamedTuple):
    """A file that declares its encoding, with all that is needed to write it back as it was."""

    text: str
    encoding: str
    bom: str
    line_end: str

    @classmethod
    def read(cls, path: File, encoding: str | None, declaration: bytes) -> Self:
        """`declaration` is a regular expression whose group is the name of the file's encoding."""
        with unpacked(path) as file:
            data = file.read()
        by_bom = [e for e in (*_WIDE_ENCODINGS, "utf-8") if data.startswith("\ufeff".encode(e))]
        declared = re.search(declaration, data)
        encoding = by_bom[0] if by_bom else encoding or (declared[1].decode() if declared else "")
        try:
            text = data.decode(encoding := encoding or "utf-8")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{path} cannot be read as {encoding}. Name its encoding, as in --encoding=cp1252."
            ) from error
        line_end = re.search(r"\r\n?|\n", text)
        bom = "\ufeff" if by_bom else ""
        return cls(text.removeprefix(bom), encoding, bom, line_end[0] if line_end else "\n")

    def encode(self, text: str, errors: str = "strict") -> bytes:
        return (self.bom + text).encode(self.encoding, errors)

    def can_hold(self, text: str) -> bool:
        return text.encode(self.encoding, "ignore") == text.encode(self.encoding, "replace")


def first_bytes(path: File) -> bytes:
    """Without zero bytes and byte-order marks, so ASCII patterns match UTF-16 and UTF-32 too."""
    with unpacked(path) as file:
        return file.peek().replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")


def _as_windows_1252(line: str) -> str:
    """Decodes the whole line anew or, if that gives mojibake, only its undecodable bytes."""
    from ftfy.badness import is_bad

    whole = line.encode(errors="surrogateescape").decode("cp1252", "replace")
    if is_bad(whole) or "\ufffd" in whole:
        return _ESCAPED_BYTES.sub(
            lambda stray: stray[0].encode(errors="surrogateescape").decode("cp1252"), line
        )
    return whole


@contextlib.contextmanager
def unpacked(path: File | None) -> Iterator[Any]:
    """Opens a file, or standard input, as bytes. Undoes gzip, bzip2 and xz."""
    name = str(path or "Standard input")
    try:
        with path.open("rb") if path else contextlib.nullcontext(sys.stdin.buffer) as source:
            file = io.BufferedReader(_NonClosing(source), _BUFFER_BYTES)
            for magic, library in _UNPACKERS.items():
                if re.match(magic, file.peek()):
                    file = io.BufferedReader(library.open(file), _BUFFER_BYTES)
            for magic, kind in _NOT_TEXT.items():
                if re.match(magic, file.peek(), re.DOTALL):
                    raise InputError(f"{name} is {kind} first.")
            yield file
    except RuntimeError as error:  # How zipfile refuses a password or a rare method.
        raise InputError(f"Cannot unpack {name}. Unpack it first.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {name}: {reason}. Check the path.") from error
        raise InputError(f"{name} is damaged or cut short. Copy or pack it again.") from error


class _NonClosing(io.RawIOBase):
    """Wraps a stream without ever closing it. A read returns what is ready, and does not wait."""

    def __init__(self, stream: Any) -> None:
        self.readinto, self.readable = stream.readinto1, stream.readable  # type: ignore[method-assign]


def too_long(place: str, limit: int = MAX_LINE_LENGTH) -> InputError:
    return InputError(
        f"{place} is longer than {limit:,} characters. Put one sentence on each line."
    )


def align(files: Sequence[tuple[object, list[str] | SpooledLines]]) -> None:
    """Checks that named files match line for line, and removes the blank lines that end all."""
    counts = [(path, _count_without_blank_end(lines)) for path, lines in files]
    first, count = counts[0]
    if len({len(lines) for _, lines in files}) > 1:
        for other, other_count in counts:
            if other_count != count:
                raise InputError(
                    f"{first} has {count} lines but {other} has {other_count}. They must match "
                    "line for line; if you filtered one file, filter the other the same way."
                )
    for _, lines in files:
        keep(lines, b"\1" * max(count for _, count in counts))


def _count_without_blank_end(lines: Sequence[str]) -> int:
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1]), 0)
