"""BLEU training against more cross-entropy on a real corpus, at equal time and equal tuning.

    python benchmarks/real_gain.py --part=ted [--data=FOLDER] [--objectives=ce,debleu_forced]

It pretrains once. Each objective then tries the same rates on dev, with as many steps as take the
time of the control's. Only its best rate is run with every seed and scored on the test set. A
finished run is skipped and a stopped one resumes, so several processes can share the objectives.
"""

from pathlib import Path
from typing import NamedTuple

from _runs import Flags, Runs
from absl import app, flags

from tf_debleu.reports.comparison import compare
from tf_debleu.reports.verdict import verdict
from tf_debleu.runs.folder import RunFolder


class Part(NamedTuple):
    data: str | None  # if it can be downloaded
    shared: Flags
    pretraining: Flags
    control_steps: int


PARTS = {
    "ted": Part(
        "iwslt15",
        {"source": "en", "target": "vi", "label_smoothing": 0, "dropout": 0.1, "max_length": 60},
        {"pretrain_epochs": 4, "batch_tokens": 1600, "length_penalty": 1},
        1100,
    ),
    "subtitles": Part(None, {"source": "de", "target": "en"}, {"pretrain_epochs": 6}, 550),
    "e2e": Part(None, {"source": "noisy_mr", "target": "ref"}, {"pretrain_epochs": 3}, 550),
    "multi30k": Part("multi30k", {"source": "de", "target": "en"}, {}, 550),
}
# An LSTM's step, where cross-entropy's takes 1. objective_speed.py measures them.
STEP_COSTS = {"ce": 1.0, "debleu_forced": 1.1, "debleu": 1.2, "reinforce": 5.4}


def fine_tune(runs: Runs, objective: str, start: RunFolder, control_steps: int) -> list[RunFolder]:
    given, steps = flags.FLAGS, round(control_steps / STEP_COSTS[objective])

    def train(rate: str, seed: str, score_test: bool) -> RunFolder:
        schedule = {"finetune_steps": steps, "eval_every": -(-steps // 2)}
        chosen = {"objective": objective, "finetune_learning_rate": rate, "seed": seed}
        name = f"{objective}-{rate}-{seed}"
        return runs.train(name, score_test, init_from=start.path, **schedule, **chosen)

    best, first = given.rates[0], given.seeds[0]
    if len(given.rates) > 1:
        best = max(given.rates, key=lambda rate: train(rate, first, False).results()["dev"]["bleu"])
    return [train(best, seed, True) for seed in given.seeds if given.score_test]


def main(_: list[str]) -> None:
    given = flags.FLAGS
    part, folder = PARTS[given.part], Path(given.folder, given.part)
    if not (data := given.data or part.data):
        raise app.UsageError(f"Give the corpus of {given.part} as --data.")
    runs = Runs("trainers.translation", folder, data=data, **part.shared)
    start = runs.train("pretrained", False, objective="ce", **part.pretraining)
    found = {name: fine_tune(runs, name, start, part.control_steps) for name in given.objectives}
    if controls := found.pop("ce", None):
        every = [*controls, *(run for seeds in found.values() for run in seeds)]
        print(compare(every, folder / "compare.html"))
        for seeds in found.values():
            print(verdict([*zip(seeds, controls, strict=True)]))


if __name__ == "__main__":
    flags.DEFINE_enum("part", "ted", [*PARTS], "The corpus and its settings.")
    flags.DEFINE_string("data", None, "Its files, if it is not to be downloaded.")
    flags.DEFINE_list("objectives", [*STEP_COSTS], "ce is the control.")
    flags.DEFINE_list("rates", "3e-4,6e-4,1e-3", "Those that each objective tries on dev.")
    flags.DEFINE_list("seeds", "0,1,2", "Of fine-tuning.")
    flags.DEFINE_bool("score_test", True, "Turn it off to see the dev scores alone.")
    flags.DEFINE_string("folder", "runs/real_gain", "Where the runs are kept.")
    app.run(main)
