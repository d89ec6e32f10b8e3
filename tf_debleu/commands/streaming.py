"""Reads a file or a pipe in batches of lines, so that a pipe is answered while it is open."""

import contextlib
import os
import queue
import re
import stat
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tf_debleu.commands.running import warn
from tf_debleu.corpora.files import Reader, read_lines

_MAX_BATCH_LINES = 4096
_SECONDS_TO_FILL_BATCH = 0.05
_SECONDS_AFTER_BLANK_LINE = 1.0

# A line, the error that ended the input, or None for the end of the input.
_Item = str | Exception | None


def batches_of_lines(path: Path | None, encoding: str | None) -> Iterator[list[str]]:
    """The lines of `read_lines`. A regular file is one batch, so its errors precede any output.

    Blank lines at the end of the input are dropped. If a pipe pauses after blank lines, they are
    yielded, since its writer may be waiting for their outputs.
    """
    if path.is_file() if path else stat.S_ISREG(os.fstat(0).st_mode):
        if lines := read_lines(path, encoding):
            yield lines
        return
    pending: queue.Queue[_Item] = queue.Queue(_MAX_BATCH_LINES)
    threading.Thread(target=_read, args=(path, encoding, pending), daemon=True).start()
    blanks = 0
    while True:
        items = _take(pending, _SECONDS_AFTER_BLANK_LINE if blanks else None)
        batch: list[str] = []
        for item in items:
            if not isinstance(item, str):
                yield from filter(None, [batch])
                if item is None:
                    return
                raise item
            if item:
                batch += [*[""] * blanks, item]
            blanks = 0 if item else blanks + 1
        if not items:
            batch, blanks = [""] * blanks, 0
        if batch:
            yield batch


def fenced_lines(lines: list[str]) -> set[int]:
    """The rows inside Markdown's code fences. A fence that is never closed does not count."""
    fences = [row for row, line in enumerate(lines) if re.fullmatch(r"\s*```+[^`]*", line)]
    pairs = zip(fences[::2], fences[1::2], strict=False)
    return {row for opening, closing in pairs for row in range(opening + 1, closing)}


def _read(path: Path | None, encoding: str | None, pending: queue.Queue[_Item]) -> None:
    # Keep stdin referenced: Python aborts if it closes a stream at exit that a thread is reading.
    _held_open = sys.stdin
    try:
        for line in Reader(encoding, warn).lines(path):
            pending.put(unicodedata.normalize("NFC", line.rstrip().replace("\r", " ")))
        pending.put(None)
    except Exception as error:
        pending.put(error)


def _take(pending: queue.Queue[_Item], timeout: float | None) -> list[_Item]:
    """Waits up to `timeout` for one item, and then briefly for more."""
    items: list[_Item] = []
    with contextlib.suppress(queue.Empty):
        items.append(pending.get(timeout=timeout))
        deadline = time.monotonic() + _SECONDS_TO_FILL_BATCH
        while len(items) < _MAX_BATCH_LINES and isinstance(items[-1], str):
            items.append(pending.get(timeout=max(0, deadline - time.monotonic())))
    return items
