"""Training and decoding speed beside another release, and the disk that a finished run takes.

    python benchmarks/release_speed.py --other=CHECKOUT --data=multi30k

The two run the same commands at the same time, each on one thread, and go by CPU time.
Both then decode with the other release's weights, since a model's outputs decide the time too.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from _runs import Flags
from absl import app, flags

from tf_debleu.corpora import load_parallel
from tf_debleu.runs.files import write_lines
from tf_debleu.runs.folder import RunFolder

_BUILT_IN: Flags = {"pretrain_steps": 100, "finetune_steps": 40, "max_steps": 100}
_T5: Flags = {"model": "hf://google-t5/t5-small", "prefix": "translate English to German:"}
# Each model's flags, and the lines that it decodes.
MODELS: dict[str, tuple[Flags, int]] = {
    "lstm": (_BUILT_IN | {"model": "lstm"}, 500),
    "transformer": (_BUILT_IN | {"model": "transformer"}, 250),
    "t5-small": (_T5 | {"pretrain_steps": 10, "finetune_steps": 10}, 40),
}
_ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
_TRAIN = """
import runpy, time
time.perf_counter = time.process_time  # The clock by which a run measures its steps.
runpy.run_module("trainers.translation", run_name="__main__")
"""
_DECODE = """
import sys, time, tf_debleu
run, lines = tf_debleu.load(sys.argv[1]), open(sys.argv[2]).read().splitlines()
run.generate(lines[:2], 5)
start = time.process_time()
run.generate(lines, 5)
print(time.process_time() - start)
"""


def together(commands: dict[Path, list[str]]) -> list[str]:
    """Runs each command in its checkout. Returns what they print."""
    processes = [
        subprocess.Popen(line, cwd=path, env=os.environ | _ONE_THREAD, stdout=subprocess.PIPE)
        for path, line in commands.items()
    ]
    printed = [process.communicate()[0].decode() for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("A command failed.")
    return printed


def measure(name: str, checkouts: list[Path], folder: Path) -> str:
    given, lines = MODELS[name]
    given = given | {"data": folder / "data", "source": "en", "target": "de", "beam_size": 1}
    runs = [RunFolder(folder / f"{name}-{number}") for number in range(2)]
    train = [sys.executable, "-c", _TRAIN, "--objective=debleu"]
    train += [f"--{flag}={value}" for flag, value in given.items()]
    pairs = zip(checkouts, runs, strict=True)
    together({path: [*train, f"--run_dir={run.path}"] for path, run in pairs})
    ours, theirs = ([p["tokens_per_second"] for p in run.results()["phases"]] for run in runs)
    sources = folder / "sources.txt"
    write_lines(sources, (folder / "data/train.en").read_text().splitlines()[:lines])
    decode = [sys.executable, "-c", _DECODE, str(runs[1].path), str(sources)]
    seconds = [float(text) for text in together(dict.fromkeys(checkouts, decode))]
    sizes = [sum(path.stat().st_size for path in run.path.rglob("*")) / 1e9 for run in runs]
    ratios = [ours[0] / theirs[0], ours[-1] / theirs[-1], seconds[1] / seconds[0]]
    return (
        f"| {name} | {' | '.join(f'{x:.2f}x' for x in ratios)} | {sizes[0]:.2f} ({sizes[1]:.2f}) |"
    )


def main(_: list[str]) -> None:
    checkouts = [Path(__file__).resolve().parent.parent, Path(flags.FLAGS.other).resolve()]
    corpus = load_parallel(flags.FLAGS.data, "en", "de")
    print("| | cross-entropy | DEBLEU | beam 5 | GB on disk (theirs) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for split, size in {"train": 5000, "dev": 8, "test": 8}.items():
            for language, lines in zip(("en", "de"), getattr(corpus, split), strict=True):
                write_lines(Path(folder, "data", f"{split}.{language}"), [*lines][:size])
        for name in flags.FLAGS.models:
            print(measure(name, checkouts, Path(folder)), flush=True)


if __name__ == "__main__":
    flags.DEFINE_string("other", None, "A checkout of the other release.", required=True)
    flags.DEFINE_string("data", "multi30k", "Parallel text in en and de.")
    flags.DEFINE_list("models", [*MODELS], "Which to time.")
    app.run(main)
