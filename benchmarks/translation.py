"""The translation experiment: pretrain, tune each objective on dev, then score three seeds.

    python benchmarks/translation.py --data=multi30k --runs=runs/table

Runs that have finished are skipped and others resume, so the script can be stopped at any time.
"""

import subprocess
import sys
from pathlib import Path

from absl import app, flags

from tf_debleu.reports.comparison import compare
from tf_debleu.run_folder import RunFolder

PARTS = ("de-en", "others", "en-fr", "transformer")
DATA = flags.DEFINE_string("data", "multi30k", "Parallel text in de, en and fr.")
RUNS = flags.DEFINE_string("runs", "runs/table", "Where the runs are kept.")
CHOSEN_PARTS = flags.DEFINE_list("parts", PARTS, "The parts to run.")

SEEDS = (0, 1, 2)
# Each of the three main methods gets these trials, with the first seed.
LEARNING_RATES = (1e-4, 3e-4)
METHODS = ["ce", "reinforce", "debleu"]
# One seed each, at the rate tuned for the method that it resembles.
OTHERS = {
    "mixer": ("reinforce", {"objective": "mixer"}),
    "mrt": ("reinforce", {"objective": "mrt"}),
    "free_length": ("debleu", {"free_length": True}),
    **{
        name: ("debleu", {"objective": name})
        for name in ("lower_bound", "soft_bleu", "lcs", "eisl", "bag_of_ngrams")
    },
}


class Experiment:
    """Runs that start from one pretrained model."""

    def __init__(self, source: str, target: str, model: str = "lstm") -> None:
        self.folder = Path(RUNS.value, f"{source}-{target}-{model}")
        self.settings = {"data": DATA.value, "source": source, "target": target, "model": model}
        self.pretrained = self.train("pretrained", objective="ce")
        self.settings["init_from"] = self.pretrained.path

    def train(self, name: str, score_test: bool = True, **settings: object) -> RunFolder:
        run = RunFolder(self.folder / name)
        if not run.results_file.exists() or (score_test and "test" not in run.results()):
            given = self.settings | settings | {"run_dir": run.path, "score_test": score_test}
            arguments = [f"--{flag}={value}" for flag, value in given.items()]
            subprocess.run([sys.executable, "-m", "trainers.translation", *arguments], check=True)
        return run

    def finetune(self, name: str, rate: float, seed: int, **settings: object) -> RunFolder:
        settings |= {"finetune_learning_rate": rate, "seed": seed}
        return self.train(f"{name}-{rate:g}-{seed}", **settings)

    def tuned_rate(self, method: str) -> float:
        def dev_bleu(rate: float) -> float:
            settings = {"objective": method, "score_test": False}
            return self.finetune(method, rate, SEEDS[0], **settings).results()["dev"]["bleu"]

        scores = {rate: dev_bleu(rate) for rate in LEARNING_RATES}
        print(f"{self.folder.name} {method}, dev BLEU by learning rate: {scores}", flush=True)
        return max(scores, key=scores.__getitem__)

    def report(self, methods: list[str], seeds: tuple[int, ...], others: bool = False) -> None:
        rates = {method: self.tuned_rate(method) for method in methods}
        runs = [
            self.finetune(method, rates[method], seed, objective=method)
            for seed in seeds
            for method in methods
        ]
        for name, (like, settings) in OTHERS.items() if others else ():
            runs.append(
                self.finetune(name, rates[like], seeds[0], **{"objective": like} | settings)
            )
        print(compare([self.pretrained, *runs], self.folder / "compare.html"), flush=True)


def main(_: list[str]) -> None:
    parts = CHOSEN_PARTS.value
    if unknown := set(parts) - set(PARTS):
        raise app.UsageError(f"Unknown parts {sorted(unknown)}. Choose from {', '.join(PARTS)}.")
    if "de-en" in parts or "others" in parts:
        Experiment("de", "en").report(METHODS, SEEDS, others="others" in parts)
    if "en-fr" in parts:
        experiment = Experiment("en", "fr")
        experiment.settings["masks"] = "2:2,8:2,1:0"
        experiment.report(METHODS, SEEDS)
    if "transformer" in parts:
        Experiment("de", "en", "transformer").report(["ce", "debleu"], SEEDS[:1])


if __name__ == "__main__":
    app.run(main)
