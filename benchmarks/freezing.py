"""The peak memory of a whole, short run of a pretrained model: both phases, scores and export.

    python benchmarks/freezing.py --data=multi30k --freeze=encoder

Its batches have their usual size. Dev and test are cut to a few lines.
"""

import resource
import subprocess
import tempfile
from pathlib import Path

from _runs import command
from absl import app, flags

from tf_debleu.corpora import load_parallel
from tf_debleu.runs.files import write_lines

DATA = flags.DEFINE_string("data", "multi30k", "A corpus with English and German.")
MODEL = flags.DEFINE_string("model", "hf://google/flan-t5-base", "As for the trainer.")
FREEZE = flags.DEFINE_string("freeze", "encoder", "As for the trainer.")
STEPS = flags.DEFINE_integer("steps", 3, "In each phase.", lower_bound=1)
ROWS = {"train": 2000, "dev": 4, "test": 4}


def main(_: list[str]) -> None:
    corpus = load_parallel(DATA.value, "en", "de")
    with tempfile.TemporaryDirectory() as folder:
        for split, rows in ROWS.items():
            for language, lines in zip(("en", "de"), getattr(corpus, split), strict=True):
                write_lines(Path(folder, "data", f"{split}.{language}"), lines[:rows])
        given = {"data": Path(folder, "data"), "run_dir": Path(folder, "run"), "length_penalty": 1}
        given |= {"source": "en", "target": "de", "prefix": "translate English to German:"}
        given |= {"model": MODEL.value, "freeze": FREEZE.value, "max_steps": STEPS.value}
        subprocess.run(command("trainers.translation", given), check=True)
    print(f"Peak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    app.run(main)
