"""Millions of sentences in a temporary file, since training needs only their ids in memory."""

import bisect
import itertools
import operator
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, overload

from tf_debleu.errors import InputError

_BLOCK_LINES = 1000
_BYTES_IN_MEMORY = 32 << 20


class _Block(NamedTuple):
    offset: int
    size: int


class SpooledLines(Sequence[str]):
    """Lines without line feeds, stored in blocks. Read them in order of row."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[_Block] = []
        # The row at which each block starts, and then the tail, which is not yet stored.
        self._starts = [0]
        self._tail: list[str] = []
        self._last_read: tuple[_Block | None, list[str]] = (None, [])
        self.extend(lines)

    def extend(self, lines: Iterable[str]) -> None:
        lines = iter(lines)
        for line in lines:
            self.append(line)
            # The rest of a block needs no checks.
            self._tail += itertools.islice(lines, _BLOCK_LINES - len(self._tail) - 1)

    def append(self, line: str) -> None:
        self._tail.append(line)
        if len(self._tail) == _BLOCK_LINES:
            self._add_block(self._write(self._tail), _BLOCK_LINES)
            self._tail = []

    def keep(self, flags: bytes | bytearray) -> None:
        """Removes each line whose flag is 0."""
        blocks, starts = self._blocks, self._starts
        self._blocks, self._starts = [], [0]
        for block, (start, end) in zip(blocks, itertools.pairwise(starts), strict=True):
            if 0 not in flags[start:end]:
                self._add_block(block, end - start)
            elif kept := list(itertools.compress(self._read(block), flags[start:end])):
                self._add_block(self._write(kept), len(kept))
        self._tail = list(itertools.compress(self._tail, flags[starts[-1] :]))

    def encoded(self) -> Iterator[bytes]:
        """The lines in UTF-8, each with a line feed, a block at a time."""
        for block in self._blocks:
            yield self._bytes_of(block) + b"\n"
        yield "\n".join([*self._tail, ""]).encode()

    def __len__(self) -> int:
        return self._starts[-1] + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(
            itertools.chain.from_iterable(map(self._read, self._blocks)), self._tail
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
        if not isinstance(other, SpooledLines | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def _add_block(self, block: _Block, count: int) -> None:
        self._blocks.append(block)
        self._starts.append(self._starts[-1] + count)

    def _lines_of(self, number: int) -> list[str]:
        if number == len(self._blocks):
            return self._tail
        if (block := self._blocks[number]) is not self._last_read[0]:
            self._last_read = (block, self._read(block))
        return self._last_read[1]

    def _write(self, lines: list[str]) -> _Block:
        try:
            offset = self._file.seek(0, os.SEEK_END)
            size = self._file.write("\n".join(lines).encode())
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep a copy of the corpus in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return _Block(offset, size)

    def _read(self, block: _Block) -> list[str]:
        return self._bytes_of(block).decode().split("\n")

    def _bytes_of(self, block: _Block) -> bytes:
        self._file.seek(block.offset)
        return self._file.read(block.size)
