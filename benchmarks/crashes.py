"""Kills each trainer at random moments, and checks that it ends as an unbroken run does.

    python benchmarks/crashes.py --kills=10

Each trainer runs its demo, shortened. The first kill comes as the folder is set up, and the last
during the export. Half of the others wait for a checkpoint to be half written.
"""

import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from _runs import Flags, command
from absl import app, flags

from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.folder import RunFolder

KILLS = flags.DEFINE_integer("kills", 10, "Kills of each trainer.", lower_bound=2)
SEED = flags.DEFINE_integer("seed", 0, "Seed of the moments.")

_SHORT: Flags = {"pretrain_steps": 120, "finetune_steps": 60, "eval_every": 5, "feed": "gumbel"}
TRAINERS: dict[str, Flags] = {
    "trainers.translation": _SHORT | {"patience": 2, "masks": "2:2,1:0", "control": False},
    "trainers.style_transfer": _SHORT | {"patience": 2, "masks": "2:2,1:0"},
}


# Kinds of kill that wait for a file.
_MARKS = {"start": "config.json", "export": ".export.*.partial"}


def run_until(arguments: list[str], stop: Callable[[], bool]) -> bool:
    """Whether the command had to be killed."""
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and not stop():
            time.sleep(0.002)
        if process.poll():
            raise RuntimeError(f"Failed: {' '.join(arguments)}")
        process.kill()
    return bool(process.returncode)


def moment(run: RunFolder, kind: str, logged: int, delay: float) -> Callable[[], bool]:
    """A `delay` after the log has grown to `logged` bytes, or the next save or export after it."""
    began, reached = time.time_ns(), None

    def is_writing(pattern: str) -> bool:
        try:
            return any(path.stat().st_mtime_ns > began for path in run.path.glob(pattern))
        except FileNotFoundError:
            return False

    def stop() -> bool:
        nonlocal reached
        if kind in _MARKS:
            return is_writing(_MARKS[kind])
        if (
            not reached
            and is_writing("metrics.jsonl")
            and run.metrics_file.stat().st_size >= logged
        ):
            reached = time.monotonic()
        if reached and kind == "save":
            return is_writing("checkpoints/.*.partial")
        return bool(reached and time.monotonic() > reached + delay)

    return stop


def outcome(run: RunFolder) -> dict[str, object]:
    return {
        "best weights": read_arrays(run.weights_file),
        "outputs": {path.name: path.read_bytes() for path in run.output_file("").iterdir()},
        "dev scores": [metric for metric in run.metrics() if metric.name.startswith("dev/")],
        "last losses": [m for m in run.metrics() if m.name == "train/loss"][-1:],
        "export": sorted(path.name for path in run.export_dir.iterdir()),
    }


def main(_: list[str]) -> None:
    rng = random.Random(SEED.value)
    for module, given in TRAINERS.items():
        with tempfile.TemporaryDirectory() as folder:
            whole, broken = (RunFolder(Path(folder, name)) for name in ("whole", "broken"))
            run_until(command(module, given | {"run_dir": whole.path}), lambda: False)
            arguments = command(module, given | {"run_dir": broken.path})
            places = sorted(
                rng.sample(range(whole.metrics_file.stat().st_size * 4 // 5), KILLS.value)
            )
            kinds = ["start", *(["save", "step"] * KILLS.value)[: KILLS.value - 2], "export"]
            torn = 0
            for kind, place in zip(kinds, places, strict=True):
                if not run_until(arguments, moment(broken, kind, place, rng.uniform(0, 0.3))):
                    raise RuntimeError("The run ended before its kill. Try another --seed.")
                torn += kind == "save" and any(broken.path.glob("checkpoints/.*.partial"))
                where = [f"{last.phase} step {last.step}" for last in broken.metrics()[-1:]]
                print(f"{module}: killed at {kind}", *where, flush=True)
            print(f"{module}: {torn} kills left a checkpoint half written.")
            run_until(arguments, lambda: False)
            np.testing.assert_equal(outcome(broken), outcome(whole))
            print(f"{module}: identical {', '.join(outcome(whole))}.", flush=True)


if __name__ == "__main__":
    app.run(main)
