"""Runs of one trainer that share a folder and some flags."""

import subprocess
import sys
from pathlib import Path

from absl import app

from tf_debleu.run_folder import RunFolder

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


def check_parts(chosen: list[str], known: tuple[str, ...]) -> None:
    if unknown := set(chosen) - set(known):
        raise app.UsageError(f"Unknown parts {sorted(unknown)}. Choose from {', '.join(known)}.")
