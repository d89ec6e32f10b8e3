"""Millions of sentences in about a third of the memory that a list of them takes."""

import bisect
import itertools
import operator
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

_BLOCK_LINES = 1000


class PackedLines(Sequence[str]):
    """Lines without line feeds, in compressed blocks. Read them in order of row."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._blocks: list[bytes] = []
        # The row at which each block starts, and then the tail, which is not yet packed.
        self._starts = [0]
        self._tail: list[str] = []
        self._last_read: tuple[bytes, list[str]] = (b"", [])
        for line in lines:
            self.append(line)

    def append(self, line: str) -> None:
        self._tail.append(line)
        if len(self._tail) == _BLOCK_LINES:
            self._add_block(_pack(self._tail), _BLOCK_LINES)
            self._tail = []

    def keep(self, flags: bytes | bytearray) -> None:
        """Removes each line whose flag is 0."""
        blocks, starts = self._blocks, self._starts
        self._blocks, self._starts = [], [0]
        for block, (start, end) in zip(blocks, itertools.pairwise(starts), strict=True):
            if 0 not in flags[start:end]:
                self._add_block(block, end - start)
            elif kept := list(itertools.compress(_unpack(block), flags[start:end])):
                self._add_block(_pack(kept), len(kept))
        self._tail = list(itertools.compress(self._tail, flags[starts[-1] :]))

    def __len__(self) -> int:
        return self._starts[-1] + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(
            itertools.chain.from_iterable(map(_unpack, self._blocks)), self._tail
        )

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        number = bisect.bisect(self._starts, row) - 1
        return self._lines_of(number)[row - self._starts[number]]

    def __delitem__(self, rows: slice) -> None:
        flags = bytearray(b"\1") * len(self)
        flags[rows] = bytes(len(flags[rows]))
        self.keep(flags)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PackedLines | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def _add_block(self, block: bytes, count: int) -> None:
        self._blocks.append(block)
        self._starts.append(self._starts[-1] + count)

    def _lines_of(self, number: int) -> list[str]:
        if number == len(self._blocks):
            return self._tail
        if (block := self._blocks[number]) is not self._last_read[0]:
            self._last_read = (block, _unpack(block))
        return self._last_read[1]


def _pack(lines: list[str]) -> bytes:
    return zlib.compress("\n".join(lines).encode(), level=1)


def _unpack(block: bytes) -> list[str]:
    return zlib.decompress(block).decode().split("\n")
