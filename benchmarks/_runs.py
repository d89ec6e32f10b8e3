"""Runs of one trainer that share a folder and some flags."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from absl import app

from tf_debleu import reports
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder

Flags = dict[str, object]


def command(module: str, flags: Flags) -> list[str]:
    return [sys.executable, "-m", module, *(f"--{flag}={value}" for flag, value in flags.items())]


class Runs:
    def __init__(self, module: str, folder: Path, **shared: object) -> None:
        self.module, self.folder, self.shared = module, folder, shared

    def train(self, name: str, score_test: bool = True, **flags: object) -> RunFolder:
        """A stopped run resumes. A finished one is skipped, so delete it if its flags change."""
        run = RunFolder(self.folder / name)
        if not run.results_file.exists() or (score_test and "test" not in run.results()):
            given = self.shared | flags | {"run_dir": run.path, "score_test": score_test}
            subprocess.run(command(self.module, given), check=True)
        return run


def first_step(module: str, flags: Flags) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak GB from a trainer's command to the end of its first step."""
    run, start = RunFolder(Path(str(flags["run_dir"]))), time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        # A phase's last step is logged at once.
        arguments = command(module, flags | {"max_steps": 1})
        process = subprocess.Popen(arguments, stdout=log, stderr=log)
        try:
            while not (run.metrics_file.exists() and run.metrics_file.stat().st_size):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"The command stopped before its first step:\n{log.read()}")
                time.sleep(0.05)
            seconds = time.perf_counter() - start
        finally:
            process.kill()
    *_, usage = os.wait4(process.pid, 0)
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def new_task(kind: Any, settings: Any, corpus: Any) -> Any:
    config = RunConfig(settings=settings, data_hashes=corpus.hashes)
    return kind(kind.described(config, corpus, None), corpus)


def score_table(run: RunFolder) -> str:
    return reports.score_table(run, RunConfig.read(run))


def check_parts(chosen: list[str], known: tuple[str, ...]) -> None:
    if unknown := set(chosen) - set(known):
        raise app.UsageError(f"Unknown parts {sorted(unknown)}. Choose from {', '.join(known)}.")
