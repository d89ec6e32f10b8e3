"""How long a user waits for help, for a flag's error, and for the first training step.

python benchmarks/startup.py --data=yelp
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from _runs import Flags, command, first_step
from absl import app, flags

DATA = flags.DEFINE_string("data", "yelp", "Text for the style trainer, already downloaded.")
COMMANDS = ("style_transfer", "translation", "generate", "evaluate", "compare", "perturbation")
ROUNDS = 3


def answer_seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(arguments, capture_output=True, check=False)
    return time.perf_counter() - start


def first_step_seconds(given: Flags) -> float:
    with tempfile.TemporaryDirectory() as folder:
        given = given | {"data": DATA.value, "run_dir": Path(folder, "run")}
        return first_step("trainers.style_transfer", given)[0]


def main(_: list[str]) -> None:
    print("| wait | seconds |\n|---|---|")
    for argument in ("--help", "--no_such_flag"):
        each = [[*command(f"trainers.{name}", {}), argument] for name in COMMANDS]
        slowest = max(statistics.median(answer_seconds(c) for _ in range(ROUNDS)) for c in each)
        print(f"| `{argument}`, the slowest command | {slowest:.2f} |", flush=True)
    for preset in ("small", "best"):
        seconds = statistics.median(first_step_seconds({"preset": preset}) for _ in range(ROUNDS))
        print(f"| To the end of the first step, `--preset={preset}` | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
