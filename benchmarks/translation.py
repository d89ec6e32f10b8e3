"""The translation experiment: pretrain, tune each objective on dev, then score three seeds.

    python benchmarks/translation.py --data=multi30k --runs=runs/table

Runs that have finished are skipped and others resume, so the script can be stopped at any time.
"""

import statistics
from collections.abc import Iterable, Mapping
from pathlib import Path

from _runs import Flags, Runs, check_parts
from absl import app, flags

from tf_debleu.registry import OBJECTIVES
from tf_debleu.reports.comparison import compare

PARTS = ("de-en", "losses", "sampled", "study", "en-fr", "transformer", "presets")
DATA = flags.DEFINE_string("data", "multi30k", "Parallel text in de, en and fr.")
RUNS = flags.DEFINE_string("runs", "runs/table", "Where the runs are kept.")
CHOSEN_PARTS = flags.DEFINE_list("parts", list(PARTS), "The parts to run.")

SEEDS = (0, 1, 2)
FRENCH_MASKS = "2:2,8:2,1:0"
_AS_PUBLISHED = {"free_length": False, "finetune_dropout": False, "temperature": 1.0, "top_k": 0}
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
        "sharp": {"free_length": True, "finetune_dropout": True, "temperature": 0.5, "top_k": 0},
    },
}
# By part: the method whose tuned settings they take, and what each changes. One seed each.
VARIANTS: dict[str, tuple[str, dict[str, Flags]]] = {
    "losses": (
        "debleu",
        {
            name: {"objective": name}
            for name, objective in OBJECTIVES.items()
            if objective.decode == "soft" and name != "debleu"
        }
        | {"fixed_length": {"free_length": False}},
    ),
    "sampled": ("reinforce", {name: {"objective": name} for name in ("mixer", "mrt")}),
}


# Why DEBLEU gains so little: one change at a time to its tuned settings, scored on dev only.
STUDY: dict[str, Flags] = {
    "top_8": {},
    "temperature_1": {"temperature": 1.0},
    "gumbel": {"feed": "gumbel"},
    "ce_share": {"ce_share": 0.3},
    "masked_throughout": {"masks": "2:2"},
    "never_masked": {"masks": "1:0"},
    "large_batch": {"finetune_batch_tokens": 4000, "finetune_learning_rate": 2e-4},
    "long": {"finetune_steps": 720, "eval_every": 120},
    "long_control": {"finetune_steps": 720, "eval_every": 120, "objective": "ce"},
}


_BOTH: dict[str, Flags] = {name: {"objective": name} for name in ("ce", "debleu")}
PRESETS: dict[tuple[str, str, str], dict[str, Flags]] = {
    ("de", "en", "lstm"): _BOTH | {"reinforce": {"objective": "reinforce"}},
    ("en", "fr", "lstm"): {name: f | {"masks": FRENCH_MASKS} for name, f in _BOTH.items()},
    ("de", "en", "transformer"): _BOTH | {"no-feedback": {"feedback_gradient": False}},
}


class Experiment(Runs):
    """Runs that start from one pretrained model."""

    def __init__(self, source: str, target: str, model: str = "lstm") -> None:
        folder = Path(RUNS.value, f"{source}-{target}-{model}")
        shared = {"data": DATA.value, "source": source, "target": target, "model": model}
        super().__init__("trainers.translation", folder, recipe=1, **shared)
        self.pretrained = self.train("pretrained", objective="ce")
        self.shared["init_from"] = self.pretrained.path

    def tune(self, method: str) -> str:
        """The name of the trial with the best dev BLEU."""
        scores = {}
        for trial, changes in TRIALS[method].items():
            run = self.train(f"{method}-{trial}-{SEEDS[0]}", False, objective=method, **changes)
            scores[trial] = round(run.results()["dev"]["bleu"], 2)
        print(f"{self.folder.name} {method}, dev BLEU by trial: {scores}", flush=True)
        return max(scores, key=scores.__getitem__)

    def tuned(self, methods: Iterable[str]) -> dict[str, tuple[str, Flags]]:
        """The name and the flags of each method's best trial."""
        best = {method: self.tune(method) for method in methods}
        return {
            method: (f"{method}-{trial}", {"objective": method} | TRIALS[method][trial])
            for method, trial in best.items()
        }

    def report(
        self,
        tuned: Mapping[str, tuple[str, Flags]],
        seeds: Iterable[int],
        parts: Iterable[str] = (),
    ) -> None:
        runs = [
            self.train(f"{name}-{seed}", seed=seed, **chosen)
            for seed in seeds
            for name, chosen in tuned.values()
        ]
        for method, variants in (VARIANTS[part] for part in parts):
            runs += [
                self.train(name, **tuned[method][1] | change) for name, change in variants.items()
            ]
        print(compare([self.pretrained, *runs], self.folder / "compare.html"), flush=True)

    def study(self, chosen: Flags) -> None:
        rows = ["| change | dev BLEU | mean greedy dev BLEU | length ratio |", "|---|---|---|---|"]
        for name, change in STUDY.items():
            run = self.train(f"study-{name}", False, **chosen | {"top_k": 8} | change)
            greedy = statistics.fmean(
                m.value for m in run.metrics() if m.name == "dev/bleu" and m.step
            )
            dev = run.results()["dev"]
            rows.append(
                f"| {name} | {dev['bleu']:.2f} | {greedy:.2f} | {dev['length_ratio']:.3f} |"
            )
        print("\n".join(rows), flush=True)


def presets() -> None:
    """One seed of each method as the small preset runs it, with DEBLEU's shortlist."""
    for (source, target, model), methods in PRESETS.items():
        experiment = Experiment(source, target, model)
        runs = [experiment.train(f"preset-{name}", **chosen) for name, chosen in methods.items()]
        page = experiment.folder / "presets.html"
        print(compare([experiment.pretrained, *runs], page), flush=True)


def main(_: list[str]) -> None:
    parts = CHOSEN_PARTS.value
    check_parts(parts, PARTS)
    if "presets" in parts:
        presets()
    if set(parts) == {"presets"}:
        return
    german = Experiment("de", "en")
    # Every method is tuned once, here. The other language pair and the other model inherit that.
    tuned = german.tuned(TRIALS)
    variants = [part for part in parts if part in VARIANTS]
    if "de-en" in parts or variants:
        german.report(tuned, SEEDS, variants)
    if "study" in parts:
        german.study(tuned["debleu"][1])
    if "en-fr" in parts:
        french = Experiment("en", "fr")
        french.shared["masks"] = FRENCH_MASKS
        french.report(tuned, SEEDS)
    if "transformer" in parts:
        methods = {method: tuned[method] for method in ("ce", "debleu")}
        Experiment("de", "en", "transformer").report(methods, SEEDS[:1])


if __name__ == "__main__":
    app.run(main)
