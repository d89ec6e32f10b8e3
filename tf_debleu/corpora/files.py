"""Users' files as lines of text, whatever their encoding, line ends or compression."""

import contextlib
import dataclasses
import gzip
import io
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer

from tf_debleu.corpora.spool import SpooledLines
from tf_debleu.errors import InputError

Notify = Callable[[str], None]

MAX_LINE_LENGTH = 100_000
# Among all the code pages, a few accented letters fit many, and the guess is often wrong.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# The library's 0.2 refuses a short line with curly quotes as too messy to be text.
_MAX_MESS = 1.0
_SAMPLE_BYTES = 16 << 20


def read_lines(path: Path | None, encoding: str | None = None) -> list[str]:
    """One string per line of `path` (None: standard input), up to the last that is not blank.

    Earlier blank lines keep their places, and spacing is kept except at the end of a line.
    """
    reader = Reader(encoding, notify=lambda message: print(message, file=sys.stderr))
    lines = [
        unicodedata.normalize("NFC", line.rstrip().replace("\r", " "))
        for line in reader.lines(path)
    ]
    return lines[: _count_to_last_sentence(lines)]


def clean(text: str) -> str:
    """Composes accents, and leaves single spaces between words and none around them."""
    text = text.strip()
    # Most lines need no splitting, which is slow. Of all white space, only " " is printable.
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    return unicodedata.normalize("NFC", text)


@dataclasses.dataclass(frozen=True)
class Reader:
    """Reads files in `encoding`, or in the one that each seems to have."""

    encoding: str | None
    notify: Notify

    def sentences(self, path: Path) -> list[str]:
        return [clean(line) for line in self.lines(path)]

    def lines(self, path: Path | None) -> Iterator[str]:
        """Yields lines with their ends, so that no large file is ever held whole."""
        name = str(path or "Standard input")
        try:
            with _open(path) as file:
                yield from self._decode(file, name)
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {getattr(error, 'encoding', self.encoding)} throughout. "
                "Save it as UTF-8, or name its encoding, as in --encoding=cp1252."
            ) from error
        except LookupError as error:
            raise InputError(
                f"--encoding={self.encoding} is unknown. Use a name such as utf-8 or cp1252."
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{name} is a damaged gzip file. Copy or pack it again.") from error
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error

    def _decode(self, file: Any, name: str) -> Iterator[str]:
        sample = _sample(file)
        encoding = self.encoding or self._guess_encoding(sample, name)
        # A carriage return ends lines only in a file that has no line feed.
        text = io.TextIOWrapper(file, encoding, newline="\n" if b"\n" in sample else "\r")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 3), ""), 1):
            if "\0" in line:
                raise _not_text(f"{name}, with a NUL on line {number},")
            if len(line) > MAX_LINE_LENGTH and len(line.strip("\ufeff\r\n")) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{name}, line {number}, is longer than {MAX_LINE_LENGTH:,} characters. "
                    "Put one sentence on each line."
                )
            # Files joined with `cat` have byte-order marks on later lines too.
            if line := line.removeprefix("\ufeff"):
                yield line

    def _guess_encoding(self, sample: bytes, name: str) -> str:
        match = charset_normalizer.from_bytes(
            sample, threshold=_MAX_MESS, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise _not_text(name)
        if not match.encoding.startswith("utf"):
            self.notify(f"Reading {name} as {match.encoding}; --encoding overrules that.")
        return match.encoding


def align(columns: Mapping[Path, list[str] | SpooledLines]) -> None:
    """Checks that files match line for line, and removes the blank lines that end them all."""
    counts = {path: _count_to_last_sentence(lines) for path, lines in columns.items()}
    if len({len(lines) for lines in columns.values()}) > 1 and len(set(counts.values())) > 1:
        first, *others = counts
        other = next(path for path in others if counts[path] != counts[first])
        raise InputError(
            f"{first} has {counts[first]} lines but {other} has {counts[other]}. They must match "
            "line for line; if you filtered one file, filter the other the same way."
        )
    for lines in columns.values():
        del lines[max(counts.values()) :]


def _count_to_last_sentence(lines: Sequence[str]) -> int:
    return next((count for count in range(len(lines), 0, -1) if lines[count - 1]), 0)


@contextlib.contextmanager
def _open(path: Path | None) -> Iterator[Any]:
    """Opens unpacked bytes that can be read twice, which a pipe's cannot."""
    with path.open("rb") if path else io.BytesIO(sys.stdin.buffer.read()) as source:
        file = source if source.seekable() else io.BytesIO(source.read())
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield gzip.GzipFile(fileobj=file) if is_gzip else file


def _sample(file: Any) -> bytes:
    sample = file.read(_SAMPLE_BYTES)
    file.seek(0)
    if len(sample) < _SAMPLE_BYTES:
        return sample
    # An even offset beside a line feed splits no character, in UTF-8 or in UTF-16.
    return sample[: (sample.rfind(b"\n") + 1) // 2 * 2 or None]


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is binary, or text in an encoding that it does not show. Save it as plain text "
        "in UTF-8, or name its encoding, as in --encoding=gb18030 or --encoding=utf-16-le."
    )
