"""Where training on BLEU pays: each objective against more cross-entropy from the same weights.

    python benchmarks/gain.py --data=multi30k [--webnlg=FOLDER] [--parts=unsmoothed,noisy]

Every objective tries the same multiples of the preset's rate with the first seed. Its best on dev
is trained with each seed, and scored on test. A finished run is skipped, and a stopped one resumes.
"""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from _runs import Flags, Runs, check_parts
from absl import app, flags

from tf_debleu.corpora import load_parallel
from tf_debleu.reports.comparison import compare
from tf_debleu.run_folder import RunFolder, write_lines

_GERMAN: Flags = {"source": "de", "target": "en"}
_UNSMOOTHED: Flags = {"label_smoothing": 0}
PARTS: dict[str, Flags] = {
    "unsmoothed": _GERMAN | _UNSMOOTHED,
    "french": {"source": "en", "target": "fr"} | _UNSMOOTHED,
    "smoothed": _GERMAN,
    "noisy": _GERMAN | {"target_noise": 0.1},
    "misaligned": _GERMAN,
    "webnlg": {"model": "hf://google-t5/t5-small"},
    "demo": {"target_noise": 0.1},
}
# A step of these takes about four of DEBLEU's, so they get the same time and not the same steps.
_SHARE_OF_STEPS = {"reinforce": 0.25, "mrt": 0.25}


def half_misaligned(folder: Path) -> Path:
    """A copy of the corpus in which every other training pair has another's target."""
    corpus = load_parallel(flags.FLAGS.data, "de", "en")
    for split in ("train", "dev", "test"):
        sources, targets = map(list, getattr(corpus, split))
        if split == "train":
            targets[::2] = random.Random(0).sample(targets[::2], len(targets[::2]))
        write_lines(folder / f"{split}.de", sources)
        write_lines(folder / f"{split}.en", targets)
    return folder


def data_of(part: str, folder: Path) -> Flags:
    if part == "demo":
        return {}
    if part == "webnlg" and not flags.FLAGS.webnlg:
        raise app.UsageError("Give --webnlg, the folder that benchmarks/webnlg.py wrote.")
    if part == "misaligned":
        return {"data": half_misaligned(folder / "data")}
    return {"data": flags.FLAGS.webnlg if part == "webnlg" else flags.FLAGS.data}


def tuned_runs(runs: Runs, objective: str, usual: Mapping[str, Any]) -> list[RunFolder]:
    def train(factor: str, seed: str, score_test: bool) -> RunFolder:
        given: Flags = {"objective": objective, "seed": seed}
        given["finetune_learning_rate"] = float(factor) * usual["finetune_learning_rate"]
        share = _SHARE_OF_STEPS.get(objective, 1)
        for name, kind in (
            ("finetune_epochs", float),
            ("finetune_steps", int),
            ("eval_every", int),
        ):
            given |= {name: kind(share * usual[name])} if usual[name] else {}
        return runs.train(f"{objective}-{factor}-{seed}", score_test, **given)

    factors, seeds = flags.FLAGS.factors, flags.FLAGS.seeds
    if len(factors) > 1:
        scores = {x: round(train(x, seeds[0], False).results()["dev"]["bleu"], 2) for x in factors}
        print(f"{objective}, dev BLEU by multiple of the rate: {scores}", flush=True)
        factors = [max(scores, key=scores.__getitem__)]
    return [train(factors[0], seed, True) for seed in seeds]


def main(_: list[str]) -> None:
    check_parts(flags.FLAGS.parts, tuple(PARTS))
    for part in flags.FLAGS.parts:
        folder = Path(flags.FLAGS.folder, part)
        runs = Runs("trainers.translation", folder, **PARTS[part] | data_of(part, folder))
        start = runs.train("pretrained", objective="ce")
        runs.shared["init_from"], usual = start.path, start.config()["settings"]
        tuned = [run for name in flags.FLAGS.objectives for run in tuned_runs(runs, name, usual)]
        print(f"\n{part}\n\n{compare([start, *tuned], folder / 'compare.html')}", flush=True)


if __name__ == "__main__":
    flags.DEFINE_string("data", "multi30k", "Parallel text in de, en and fr.")
    flags.DEFINE_string("webnlg", None, "The folder that benchmarks/webnlg.py wrote.")
    flags.DEFINE_list("parts", [*PARTS], "Which to run.")
    flags.DEFINE_list("objectives", "ce,debleu,reinforce,mrt", "The control, and the others.")
    flags.DEFINE_list("factors", "0.33,1", "The multiples of the preset's rate to try.")
    flags.DEFINE_list("seeds", "0,1,2", "Of fine-tuning.")
    flags.DEFINE_string("folder", "runs/gain", "Where the runs are kept.")
    app.run(main)
