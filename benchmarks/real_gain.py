"""BLEU training against more cross-entropy on a real corpus, at equal time and equal tuning.

    python benchmarks/real_gain.py --part=ted [--data=FOLDER] [--sides=control,bleu]

It pretrains once. Each side then has its tries on dev, with as many steps as take the time of the
control's. Only its best is run with every seed and scored on the test set. A finished run is
skipped and a stopped one resumes, so several processes can share the sides.
"""

from pathlib import Path
from typing import NamedTuple

from _runs import Flags, Runs
from absl import app, flags

from tf_debleu.reports.comparison import compare
from tf_debleu.reports.verdict import verdict
from tf_debleu.runs.folder import RunFolder


class Try(NamedTuple):
    objective: str
    finetune_learning_rate: str
    cross_entropy_weight: str | None = None


Tries = dict[str, list[Try]]  # for each side

TWO_RATES: Tries = {
    "control": [Try("ce", "6e-4"), Try("ce", "3e-4")],
    "bleu": [Try("debleu_forced", "6e-4"), Try("debleu_forced", "3e-4")],
    "reinforce": [Try("reinforce", "3e-4")],
}
# The BLEU side tries the two objectives of a default run's trial.
TWO_OBJECTIVES: Tries = {
    "control": [Try("ce", "3e-4"), Try("ce", "6e-4")],
    "bleu": [Try("debleu_forced", "3e-4"), Try("debleu", "3e-4")],
}
TWO_WEIGHTS: Tries = {
    "control": [Try("ce", "3e-4"), Try("ce", "1e-4")],
    "bleu": [Try("debleu_forced", "3e-4"), Try("debleu_forced", "3e-4", "1")],
}


class Part(NamedTuple):
    data: str | None  # if it can be downloaded
    shared: Flags
    pretraining: Flags
    control_steps: int
    tries: Tries = TWO_OBJECTIVES
    evaluations: int = 2
    start_of: str | None = None  # another part, whose pretrained model it goes on from
    control_of: str | None = None  # or whose control


def one_try(rate: str) -> Tries:
    return {"control": [Try("ce", rate)], "bleu": [Try("debleu_forced", rate)]}


TED = {"source": "en", "target": "vi", "dropout": 0.1, "max_length": 60}
T5 = {"model": "hf://google-t5/t5-small", "freeze": "none", "length_penalty": 1, "word_reward": 0}
PARTS = {
    "ted": Part(
        "iwslt15",
        TED | {"label_smoothing": 0},
        {"pretrain_epochs": 4, "batch_tokens": 1600, "length_penalty": 1},
        1100,
        TWO_RATES,
    ),
    "ted_long": Part("iwslt15", TED, {}, 9000, one_try("1e-3"), evaluations=6, start_of="ted"),
    "ted_finish": Part(
        "iwslt15", TED | {"init_weights": "best"}, {}, 1100, TWO_WEIGHTS, control_of="ted_long"
    ),
    "ted_early": Part("iwslt15", TED, {"max_steps": 400}, 1500, one_try("3e-3")),
    "bcontrast": Part(
        None,
        T5 | {"source": "en", "target": "de", "prefix": "translate English to German:"},
        {"pretrain_steps": 400},
        200,
        one_try("2e-4"),
    ),
    "webnlg": Part(None, T5, {"pretrain_steps": 400}, 200, one_try("2e-4")),
    "subtitles": Part(None, {"source": "de", "target": "en"}, {"pretrain_epochs": 6}, 330),
    "e2e": Part(None, {"source": "noisy_mr", "target": "ref"}, {"pretrain_epochs": 3}, 330),
    "multi30k": Part("multi30k", {"source": "de", "target": "en"}, {}, 330),
}
# An LSTM's step on Multi30k, where cross-entropy's takes 1. objective_speed.py measures them.
STEP_COSTS = {"ce": 1.0, "debleu_forced": 1.1, "debleu": 1.2, "reinforce": 5.4}


def runs_of(name: str) -> Runs:
    given, part = flags.FLAGS, PARTS[name]
    if not (data := given.data or part.data):
        raise app.UsageError(f"Give the corpus of {name} as --data.")
    return Runs("trainers.translation", Path(given.folder, name), data=data, **part.shared)


def starting_run(name: str) -> RunFolder:
    part = PARTS[name]
    if part.control_of:
        return fine_tune(part.control_of, "control", ["0"], True)[0]
    if part.start_of:
        return starting_run(part.start_of)
    start = runs_of(name).train("pretrained", False, objective="ce", **part.pretraining)
    start.base_model_file.unlink(missing_ok=True)  # Or every run would score it again.
    return start


def fine_tune(name: str, side: str, seeds: list[str], score_test: bool) -> list[RunFolder]:
    part, start = PARTS[name], starting_run(name)

    def train(chosen: Try, seed: str, score_test: bool) -> RunFolder:
        steps = round(part.control_steps / STEP_COSTS[chosen.objective])
        schedule = {"finetune_steps": steps, "eval_every": -(-steps // part.evaluations)}
        given = {flag: x for flag, x in chosen._asdict().items() if x} | {"seed": seed}
        folder = "-".join(given.values())
        return runs_of(name).train(folder, score_test, init_from=start.path, **schedule, **given)

    tries = part.tries[side]
    best = tries[0]
    if len(tries) > 1:
        best = max(tries, key=lambda x: train(x, seeds[0], False).results()["dev"]["bleu"])
    return [train(best, seed, True) for seed in seeds if score_test]


def main(_: list[str]) -> None:
    given = flags.FLAGS
    sides, folder = given.sides or PARTS[given.part].tries, Path(given.folder, given.part)
    found = {side: fine_tune(given.part, side, given.seeds, given.score_test) for side in sides}
    if controls := found.pop("control", None):
        every = [*controls, *(run for seeds in found.values() for run in seeds)]
        print(compare(every, folder / "compare.html"))
        for seeds in found.values():
            pooled = verdict([*zip(seeds, controls, strict=True)])
            print("Gain: {gain:+.2f} (95% interval {low:+.2f} to {high:+.2f})".format(**pooled))


if __name__ == "__main__":
    flags.DEFINE_enum("part", "ted", [*PARTS], "The corpus and its settings.")
    flags.DEFINE_string("data", None, "Its files, if it is not to be downloaded.")
    flags.DEFINE_list("sides", None, "Of control, bleu and reinforce. Default: all of the part's.")
    flags.DEFINE_list("seeds", "0,1,2", "Of fine-tuning.")
    flags.DEFINE_bool("score_test", True, "Turn it off to see the dev scores alone.")
    flags.DEFINE_string("folder", "runs/real_gain", "Where the runs are kept.")
    app.run(main)
