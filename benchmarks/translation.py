"""The translation experiment: pretrain, tune each objective on dev, then score three seeds.

    python benchmarks/translation.py --data=multi30k --runs=runs/table

Runs that have finished are skipped and others resume, so the script can be stopped at any time.
"""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from absl import app, flags

from tf_debleu.reports.comparison import compare
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.translation import SOFT_OBJECTIVES

Flags = dict[str, object]

PARTS = ("de-en", "losses", "sampled", "en-fr", "transformer")
DATA = flags.DEFINE_string("data", "multi30k", "Parallel text in de, en and fr.")
RUNS = flags.DEFINE_string("runs", "runs/table", "Where the runs are kept.")
CHOSEN_PARTS = flags.DEFINE_list("parts", list(PARTS), "The parts to run.")

SEEDS = (0, 1, 2)
_AS_PUBLISHED = {"free_length": False, "finetune_dropout": False, "temperature": 1.0}
# Each method gets four trials with the first seed. The rate is 1e-4 unless a trial says otherwise.
TRIALS: dict[str, dict[str, Flags]] = {
    "ce": {
        "plain": {},
        "fast": {"finetune_learning_rate": 3e-4},
        "slow": {"finetune_learning_rate": 3e-5},
        "unsmoothed": {"label_smoothing": 0.0},
    },
    "reinforce": {
        "plain": {},
        "fast": {"finetune_learning_rate": 3e-4},
        "dropout": {"finetune_dropout": True},
        "greedy": {"samples": 1, "baseline": "greedy"},
    },
    "debleu": {
        "plain": _AS_PUBLISHED,
        "fast": _AS_PUBLISHED | {"finetune_learning_rate": 3e-4},
        "free": _AS_PUBLISHED | {"free_length": True},
        "sharp": {"free_length": True, "finetune_dropout": True, "temperature": 0.5},
    },
}
# By part: the method whose tuned settings they take, and what each changes. One seed each.
VARIANTS: dict[str, tuple[str, dict[str, Flags]]] = {
    "losses": (
        "debleu",
        {name: {"objective": name} for name in SOFT_OBJECTIVES if name != "debleu"}
        | {"fixed_length": {"free_length": False}},
    ),
    "sampled": ("reinforce", {name: {"objective": name} for name in ("mixer", "mrt")}),
}


class Experiment:
    """Runs that start from one pretrained model."""

    def __init__(self, source: str, target: str, model: str = "lstm") -> None:
        self.folder = Path(RUNS.value, f"{source}-{target}-{model}")
        self.settings: Flags = {
            "data": DATA.value,
            "source": source,
            "target": target,
            "model": model,
        }
        self.pretrained = self.train("pretrained", objective="ce")
        self.settings["init_from"] = self.pretrained.path

    def train(self, name: str, score_test: bool = True, **settings: object) -> RunFolder:
        run = RunFolder(self.folder / name)
        if not run.results_file.exists() or (score_test and "test" not in run.results()):
            given = self.settings | settings | {"run_dir": run.path, "score_test": score_test}
            arguments = [f"--{flag}={value}" for flag, value in given.items()]
            subprocess.run([sys.executable, "-m", "trainers.translation", *arguments], check=True)
        return run

    def tune(self, method: str) -> str:
        """The name of the trial with the best dev BLEU."""
        scores = {}
        for trial, changes in TRIALS[method].items():
            run = self.train(f"{method}-{trial}-{SEEDS[0]}", False, objective=method, **changes)
            scores[trial] = round(run.results()["dev"]["bleu"], 2)
        print(f"{self.folder.name} {method}, dev BLEU by trial: {scores}", flush=True)
        return max(scores, key=scores.__getitem__)

    def report(
        self, methods: Iterable[str], seeds: Iterable[int], parts: Iterable[str] = ()
    ) -> None:
        best = {method: self.tune(method) for method in methods}
        tuned = {method: {"objective": method} | TRIALS[method][best[method]] for method in best}
        runs = [
            self.train(f"{method}-{best[method]}-{seed}", seed=seed, **tuned[method])
            for seed in seeds
            for method in best
        ]
        for method, variants in (VARIANTS[part] for part in parts):
            runs += [
                self.train(name, **tuned[method] | change) for name, change in variants.items()
            ]
        print(compare([self.pretrained, *runs], self.folder / "compare.html"), flush=True)


def main(_: list[str]) -> None:
    parts = CHOSEN_PARTS.value
    if unknown := set(parts) - set(PARTS):
        raise app.UsageError(f"Unknown parts {sorted(unknown)}. Choose from {', '.join(PARTS)}.")
    variants = [part for part in parts if part in VARIANTS]
    if "de-en" in parts or variants:
        Experiment("de", "en").report(TRIALS, SEEDS, variants)
    if "en-fr" in parts:
        experiment = Experiment("en", "fr")
        experiment.settings["masks"] = "2:2,8:2,1:0"
        experiment.report(TRIALS, SEEDS)
    if "transformer" in parts:
        Experiment("de", "en", "transformer").report(["ce", "debleu"], SEEDS[:1])


if __name__ == "__main__":
    app.run(main)
