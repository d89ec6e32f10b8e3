"""A list of sentences in a temporary file, so that millions of them need not stay in memory."""

import bisect
import io
import itertools
import operator
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tf_debleu.errors import InputError

_BLOCK_LINES = 1000
_BYTES_IN_MEMORY = 32 << 20
_Item = TypeVar("_Item")


class SpooledLines(Sequence[str]):
    """Strings that hold no line feed. They are stored in blocks, so read them in order."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[int, int]] = []  # the offset and size of each, in bytes
        self._starts = [0]  # the first row of each block, and then the count of rows
        self._last_read: tuple[object, list[bytes]] = (None, [])
        self.extend(lines)

    def extend(self, lines: Iterable[str]) -> None:
        for block in in_blocks(lines):
            self._blocks.append(self._write(_encode(block)))
            self._starts.append(len(self) + len(block))

    def keep(self, flags: bytes) -> None:
        """Keeps the lines whose flag is 1. Only the blocks that change are written again."""
        starts, self._starts = self._starts, [0]
        for number, (start, end) in enumerate(itertools.pairwise(starts)):
            if (count := flags.count(1, start, end)) < end - start:
                kept = itertools.compress(self._lines(self._blocks[number]), flags[start:end])
                self._blocks[number] = self._write(b"".join(kept))
            self._starts.append(len(self) + count)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        blocks = (self._read(block).decode().split("\n")[:-1] for block in self._blocks)
        return itertools.chain.from_iterable(blocks)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        number = bisect.bisect(self._starts, row) - 1
        return self._lines(self._blocks[number])[row - self._starts[number]][:-1].decode()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SpooledLines | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def _lines(self, block: tuple[int, int]) -> list[bytes]:
        """With their line feeds, and not decoded, since often only one is wanted."""
        if block != self._last_read[0]:
            self._last_read = (block, io.BytesIO(self._read(block)).readlines())
        return self._last_read[1]

    def _read(self, block: tuple[int, int]) -> bytes:
        self._file.seek(block[0])
        return self._file.read(block[1])

    def _write(self, data: bytes) -> tuple[int, int]:
        try:
            block = self._file.seek(0, os.SEEK_END), self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep a copy of the corpus in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return block


def keep(lines: list[str] | SpooledLines, flags: bytes) -> None:
    """Keeps the lines whose flag is 1, and none beyond the last flag."""
    if isinstance(lines, SpooledLines):
        lines.keep(flags)
    elif flags.count(1) < len(lines):
        lines[:] = itertools.compress(lines, flags)


def rewrite(lines: list[str] | SpooledLines, change: Callable[[bytes], bytes]) -> None:
    """Changes each block that `encoded` gives. `change` must keep its line feeds."""
    if not isinstance(lines, SpooledLines):
        blocks = [change(block).decode().split("\n")[:-1] for block in encoded(lines)]
        lines[:] = itertools.chain.from_iterable(blocks)
        return
    for number, block in enumerate(encoded(lines)):
        if (changed := change(block)) != block:
            lines._blocks[number] = lines._write(changed)


def has_blanks(lines: Sequence[str]) -> bool:
    if isinstance(lines, SpooledLines):  # Searching its bytes is quicker than making strings.
        return any(b"\n" in io.BytesIO(block) for block in encoded(lines))
    return "" in lines


def encoded(lines: Sequence[str]) -> Iterator[bytes]:
    """The lines in UTF-8, each with a line feed, a block at a time."""
    if isinstance(lines, SpooledLines):
        return map(lines._read, lines._blocks)
    return map(_encode, in_blocks(lines))


def in_blocks(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    items = iter(items)
    while block := list(itertools.islice(items, _BLOCK_LINES)):
        yield block


def _encode(lines: Iterable[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()
