"""A list of sentences in a temporary file, so that millions of them need not stay in memory."""

import bisect
import itertools
import operator
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tf_debleu.errors import InputError

_BLOCK_LINES = 1000
_BYTES_IN_MEMORY = 32 << 20


class SpooledLines(Sequence[str]):
    """Strings that hold no line feed. They are stored in blocks, so read them in order."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[int, int]] = []  # the offset and size of each, in bytes
        self._starts = [0]  # the first row of each block, and then of the tail
        self._tail: list[str] = []  # the last lines, which are not yet in a block
        self._last_read: tuple[object, list[str]] = (None, [])
        self.extend(lines)

    def extend(self, lines: Iterable[str]) -> None:
        lines = iter(lines)
        for line in lines:
            self.append(line)
            # Taking the rest of the block at once is quicker.
            self._tail += itertools.islice(lines, _BLOCK_LINES - len(self._tail) - 1)

    def append(self, line: str) -> None:
        self._tail.append(line)
        if len(self._tail) == _BLOCK_LINES:
            self._blocks.append(self._write(self._tail))
            self._starts.append(len(self))
            self._tail = []

    def keep(self, flags: bytes | bytearray) -> None:
        """Removes each line whose flag is 0. Only the blocks that change are written again."""
        starts, self._starts = self._starts, [0]
        for number, (start, end) in enumerate(itertools.pairwise(starts)):
            if 0 in (its_flags := flags[start:end]):
                kept = itertools.compress(self._block(number), its_flags)
                self._blocks[number] = self._write(kept)
            self._starts.append(self._starts[-1] + len(its_flags) - its_flags.count(0))
        self._tail = list(itertools.compress(self._tail, flags[starts[-1] :]))

    def encoded(self) -> Iterator[bytes]:
        """The lines in UTF-8, each with a line feed, a block at a time."""
        yield from map(self._read, self._blocks)
        yield encode(self._tail)

    def __len__(self) -> int:
        return self._starts[-1] + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(self._block, range(len(self._starts))))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = range(len(self))[index]
        number = bisect.bisect(self._starts, row) - 1
        return self._block(number)[row - self._starts[number]]

    def __delitem__(self, rows: slice) -> None:
        flags = bytearray(b"\1") * len(self)
        flags[rows] = bytes(len(flags[rows]))
        self.keep(flags)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SpooledLines | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def _block(self, number: int) -> list[str]:
        if number == len(self._blocks):
            return self._tail
        if (block := self._blocks[number]) != self._last_read[0]:
            self._last_read = (block, self._read(block).decode().split("\n")[:-1])
        return self._last_read[1]

    def _read(self, block: tuple[int, int]) -> bytes:
        self._file.seek(block[0])
        return self._file.read(block[1])

    def _write(self, lines: Iterable[str]) -> tuple[int, int]:
        try:
            block = self._file.seek(0, os.SEEK_END), self._file.write(encode(lines))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep a copy of the corpus in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        return block


def encode(lines: Iterable[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()
