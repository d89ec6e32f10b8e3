"""A contender's side of the talk with a benchmark: one JSON line for each request and reply.

It runs in every toolkit's environment, so it needs only the standard library.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# A batch of sentences and a beam size, to as many translations.
Translate = Callable[[list[Any], int], list[str]]


class Turns:
    def __init__(self) -> None:
        self.folder = Path(sys.argv[1])
        self.job = json.loads((self.folder / "job.json").read_text())
        self.settings = self.job["settings"]
        self._loaded_mb = 0.0
        # What a toolkit prints goes to the log, and not among the replies.
        self._replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._start = time.perf_counter()

    def begin_training(self) -> None:
        self._start, self._loaded_mb = time.perf_counter(), _peak_mb()

    def batches(self) -> Iterator[list[list[list[int]]]]:
        """The source and target ids of each step, in the order that tf-debleu reads them."""
        with (self.folder / "batches.jsonl").open() as lines:
            yield from map(json.loads, lines)

    def wait(self, translate: Translate, export: Callable[[], None] = lambda: None) -> None:
        """Ends a turn, and answers requests until the next one."""
        self._reply()
        for line in sys.stdin:
            request = json.loads(line)
            self._start = time.perf_counter()
            if request["action"] == "train":
                return
            if request["action"] == "export":
                export()
            batches = request.get("batches", [])
            self._reply(
                lines=[text for rows in batches for text in translate(rows, request["beam"])]
            )
        os._exit(0)  # A toolkit would catch an exception, and go on to save or score.

    def _reply(self, **values: Any) -> None:
        values |= {"seconds": time.perf_counter() - self._start}
        values |= {"peak_mb": _peak_mb(), "loaded_mb": self._loaded_mb}
        print(json.dumps(values), file=self._replies, flush=True)


def _peak_mb() -> float:
    """`getrusage` would count what the parent held when it forked."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def join_pieces(pieces: list[str]) -> str:
    words = [piece for piece in pieces if piece not in ("<pad>", "<s>", "</s>", "<unk>")]
    return " ".join("".join(words).replace("▁", " ").split())


def length_limit(sources: list[list[str]]) -> int:
    """tf-debleu's limit on the output, for the longest of a batch."""
    return 2 * (max(map(len, sources)) + 1) + 10
