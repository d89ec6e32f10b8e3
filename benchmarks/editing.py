"""Fine-tunes t5-small to simplify (ASSET) and to correct grammar (JFLEG), beside copying.

    python benchmarks/editing.py --asset=FOLDER --jfleg=FOLDER

Each folder holds {train,valid,test}.csv, with a row of `source,target` for each reference. Neither
corpus has training data, so the first two are cut from its dev set.
"""

from pathlib import Path

from _runs import Runs
from absl import app, flags

import tf_debleu
from tf_debleu.reports.scores import evaluation_table

T5 = {"model": "hf://google-t5/t5-small", "objective": "ce", "length_penalty": 1, "word_reward": 0}
TASKS = {"asset": ("simplify:", "sari"), "jfleg": ("grammar:", "gleu")}


def main(_: list[str]) -> None:
    runs = Runs("trainers.translation", Path(flags.FLAGS.folder), **T5)
    for name, (prefix, metric) in TASKS.items():
        if data := flags.FLAGS[name].value:
            steps = flags.FLAGS.steps
            run = runs.train(name, False, data=data, prefix=prefix, pretrain_steps=steps)
            run.base_model_file.unlink(missing_ok=True)  # It does not know these prefixes.
            scores = tf_debleu.load(run.path).evaluate(split="test", metrics=["ter", metric])
            print(evaluation_table(name, scores, run.results()["signatures"]))


if __name__ == "__main__":
    for task in TASKS:
        flags.DEFINE_string(task, None, "The corpus's folder.")
    flags.DEFINE_integer("steps", 200, "Of training.")
    flags.DEFINE_string("folder", "runs/editing", "Where the runs are kept.")
    app.run(main)
