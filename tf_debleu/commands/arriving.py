"""The lines of a file or a pipe, in batches of whatever has come so far."""

import contextlib
import os
import queue
import stat
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tf_debleu.corpora.files import Reader, read_lines

_MOST_LINES = 4096
# Seconds to wait for the rest of a batch, and for a line after a blank one.
_GATHERING, _AFTER_BLANK = 0.05, 1.0

# A line, the error that ended the input, or None at its end.
_Arrival = str | Exception | None


def batches_of_lines(path: Path | None, encoding: str | None) -> Iterator[list[str]]:
    """The lines of `read_lines`. A plain file is one batch, so its faults come before any answer.

    Blank lines at the end are dropped. Those after which a pipe only pauses are not, since its
    writer may be waiting for their answers.
    """
    if path.is_file() if path else stat.S_ISREG(os.fstat(0).st_mode):
        if lines := read_lines(path, encoding):
            yield lines
        return
    arrivals: queue.Queue[_Arrival] = queue.Queue(_MOST_LINES)
    threading.Thread(target=_read, args=(path, encoding, arrivals), daemon=True).start()
    blanks = 0
    while True:
        found = _gather(arrivals, _AFTER_BLANK if blanks else None)
        batch: list[str] = []
        for arrival in found:
            if not isinstance(arrival, str):
                yield from filter(None, [batch])
                if arrival is None:
                    return
                raise arrival
            if arrival:
                batch += [*[""] * blanks, arrival]
            blanks = 0 if arrival else blanks + 1
        if not found:
            batch, blanks = [""] * blanks, 0
        if batch:
            yield batch


def _read(path: Path | None, encoding: str | None, arrivals: queue.Queue[_Arrival]) -> None:
    # Python aborts if, as it exits, it closes a stream that this thread is still waiting on.
    _held_open = sys.stdin
    reader = Reader(encoding, lambda message: print(message, file=sys.stderr))
    try:
        for line in reader.lines(path):
            arrivals.put(unicodedata.normalize("NFC", line.rstrip().replace("\r", " ")))
    except Exception as error:
        arrivals.put(error)
    else:
        arrivals.put(None)


def _gather(arrivals: queue.Queue[_Arrival], patience: float | None) -> list[_Arrival]:
    """Waits for one arrival, and then a moment for more. Empty if `patience` runs out first."""
    found: list[_Arrival] = []
    with contextlib.suppress(queue.Empty):
        found.append(arrivals.get(timeout=patience))
        deadline = time.monotonic() + _GATHERING
        while len(found) < _MOST_LINES and isinstance(found[-1], str):
            found.append(arrivals.get(timeout=max(0, deadline - time.monotonic())))
    return found
