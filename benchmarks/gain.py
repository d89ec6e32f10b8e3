"""Where training on BLEU pays: each objective against more cross-entropy from the same weights.

    python benchmarks/gain.py --data=multi30k [--webnlg=FOLDER] [--parts=unsmoothed,noisy]

Each part pretrains once. Every objective then fine-tunes for the same steps at the same rate, with
each seed. A finished run is skipped, and a stopped one resumes.
"""

import itertools
import random
from pathlib import Path

from _runs import Flags, Runs, check_parts
from absl import app, flags

from tf_debleu.corpora import load_parallel
from tf_debleu.reports.comparison import compare
from tf_debleu.runs.files import write_lines
from tf_debleu.runs.folder import RunFolder

_GERMAN: Flags = {"source": "de", "target": "en"}
_UNSMOOTHED: Flags = {"label_smoothing": 0}
PARTS: dict[str, Flags] = {
    "unsmoothed": _GERMAN | _UNSMOOTHED,
    "french": {"source": "en", "target": "fr"} | _UNSMOOTHED,
    "smoothed": _GERMAN,
    "noisy": _GERMAN | {"target_noise": 0.1},
    "misaligned": _GERMAN,
    "webnlg": {"model": "hf://google-t5/t5-small", "freeze": "none"},
    "demo": {"target_noise": 0.1},
}
_AS_MEASURED: Flags = {"length_price": False, "word_reward": 0}
_PRETRAINING: dict[str, Flags] = {"webnlg": {"pretrain_steps": 600, "precision": "mixed_bfloat16"}}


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


def main(_: list[str]) -> None:
    given = flags.FLAGS
    check_parts(given.parts, tuple(PARTS))
    for part in given.parts:
        folder = Path(given.folder, part)
        shared = _AS_MEASURED | PARTS[part] | data_of(part, folder)
        runs = Runs("trainers.translation", folder, **shared)
        start = runs.train("pretrained", True, objective="ce", **_PRETRAINING.get(part, {}))
        start.base_model_file.unlink(missing_ok=True)  # Every later run would score it again.
        for name, seed in itertools.product(given.objectives, given.seeds):
            runs.train(f"{name}-{seed}", True, objective=name, seed=seed, init_from=start.path)
        finished = [RunFolder(path.parent) for path in sorted(folder.glob("*/results.json"))]
        print(f"\n{part}\n\n{compare(finished, folder / 'compare.html')}", flush=True)


if __name__ == "__main__":
    flags.DEFINE_string("data", "multi30k", "Parallel text in de, en and fr.")
    flags.DEFINE_string("webnlg", None, "The folder that benchmarks/webnlg.py wrote.")
    flags.DEFINE_list("parts", [*PARTS], "Which to run.")
    flags.DEFINE_list(
        "objectives", "ce,debleu,debleu_reinforce,reinforce,mrt", "ce is the control."
    )
    flags.DEFINE_list("seeds", "0,1,2", "Of fine-tuning.")
    flags.DEFINE_string("folder", "runs/gain", "Where the runs are kept.")
    app.run(main)
