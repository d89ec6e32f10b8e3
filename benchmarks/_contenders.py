"""Toolkits that take turns at one job, each in its own process and environment. Linux only."""

import json
import subprocess
import venv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import sacrebleu

_DECODE_ROWS = 64


class Turn(NamedTuple):
    seconds: float
    peak_mb: float
    loaded_mb: float  # before the first step
    bleu: float


class Contender:
    """A script of `contenders/`, which reads the job in `folder`."""

    def __init__(self, python: Path | str, script: str, folder: Path) -> None:
        self._log = folder / f"{script}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, Path(__file__).parent / "contenders" / f"{script}.py", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.first_reply = self._reply()

    def ask(self, action: str, **arguments: Any) -> dict[str, Any]:
        print(json.dumps({"action": action, **arguments}), file=self._process.stdin, flush=True)
        return self._reply()

    def translate(self, rows: Sequence[Any], references: Sequence[str], beam: int) -> Any:
        """Seconds and BLEU."""
        batches = [rows[at : at + _DECODE_ROWS] for at in range(0, len(rows), _DECODE_ROWS)]
        reply = self.ask("translate", batches=batches, beam=beam)
        bleu = sacrebleu.BLEU(tokenize="none", force=True)
        return reply["seconds"], bleu.corpus_score(reply["lines"], [references]).score

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _reply(self) -> dict[str, Any]:
        if not (line := self._process.stdout.readline()):
            raise OSError(f"A contender has stopped. See {self._log}.")
        return json.loads(line)


def install(environment: Path, packages: Sequence[str]) -> Path:
    """The environment's Python."""
    python, installed = environment.absolute() / "bin" / "python", environment / "installed"
    if not installed.exists():
        venv.create(environment, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        installed.touch()
    return python


def seconds_to_bleu(turns: list[Turn], bleu: float, before: float = 0.0) -> float:
    """Interpolated within the turn that got there."""
    seconds = 0.0
    for turn in turns:
        if turn.bleu >= bleu:
            return seconds + turn.seconds * (bleu - before) / (turn.bleu - before)
        seconds, before = seconds + turn.seconds, turn.bleu
    return float("inf")
