"""The style transfer experiments: the paper's Table 2, the best preset, and Hu et al.'s model.

    python benchmarks/style_transfer.py --data=yelp --runs=runs/style

Runs that have finished are skipped and others resume, so the script can be stopped at any time.
"""

import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tense
from _runs import Flags, Runs, check_parts, command, score_table
from absl import app, flags

from tf_debleu.reports.comparison import compare
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder

PARTS = ("table2", "best", "tense", "prior")
DATA = flags.DEFINE_string("data", "yelp", "Reviews in two styles, the negative first.")
RUNS = flags.DEFINE_string("runs", "runs/style", "Where the runs are kept.")
CHOSEN_PARTS = flags.DEFINE_list("parts", list(PARTS), "The parts to run.")

SEEDS = (0, 1, 2)
# The small preset's objective, which is the paper's, for 50 steps under each mask.
TABLE2: Flags = {"language_model": True, "finetune_steps": 150, "top_k": 8}
CONTENT_TERMS: dict[str, Flags] = {
    **{f"debleu-{weight}": {"lambda_d": weight} for weight in (0, 0.1, 0.5, 1.0)},
    **{f"ce-{weight}": {"lambda_d": weight, "content_loss": "ce"} for weight in (0.1, 0.5)},
}
# Without DEBLEU, these trace the trade of accuracy for self-BLEU that the others have to beat.
OTHER_LAMBDA_C = (0.03, 0.1, 0.4)
ABLATIONS = ("lambda_d", "lambda_lm", "lambda_c")
HU_ET_AL: Flags = {
    "attention": "none",
    "word_noise": 0,
    "kl_weight": 0.04,
    "kl_anneal_steps": 600,
    "lambda_c": 0.1,
    "lambda_z": 0.1,
    "lambda_u": 0.1,
    "lambda_d": 0,
    "feed": "gumbel",
    "temperature": 0.5,
    "finetune_steps": 100,
    "masks": "1:0",
    "beam_size": 1,
    "top_k": 8,
}
# The sources in the paper's Tables 3 and 4, by the style that they are to be put in.
PAPER_SENTENCES = {
    "0": [
        "very friendly guys",
        "a fun, eclectic eatery",
        "great food, friendly staff",
        "they did a fabulous job!",
        "service was great",
        "so good!",
        "what a treat!",
    ],
    "1": ["terrible experience"],
}


def generate(run: RunFolder, lines: Sequence[str] = (), **given: object) -> list[str]:
    arguments = command("trainers.generate", given | {"run_dir": run.path})
    return subprocess.check_output(arguments, input="\n".join(lines), text=True).splitlines()


def show_paper_sentences(run: RunFolder) -> None:
    for style, lines in PAPER_SENTENCES.items():
        for line, output in zip(lines, generate(run, lines, style=style), strict=True):
            print(f"| {line} | {output} |", flush=True)


def mean_scores(runs: Sequence[RunFolder]) -> tuple[float, float]:
    scores = [run.results()["test"] for run in runs]
    return tuple(statistics.fmean(s[name] for s in scores) for name in ("accuracy", "self_bleu"))


def table2(runs: Runs) -> None:
    groups: dict[str, list[RunFolder]] = {name: [] for name in CONTENT_TERMS}
    others = [
        [runs.train(f"lambda_c-{c}", lambda_c=c, lambda_d=0, **TABLE2)] for c in OTHER_LAMBDA_C
    ]
    for seed in SEEDS:
        for name, term in CONTENT_TERMS.items():
            groups[name].append(runs.train(f"{name}-{seed}", seed=seed, **TABLE2 | term))
    everything = [run for group in [*groups.values(), *others] for run in group]
    print(compare(everything, runs.folder / "table2.html"))

    print("Steps kept:", {run.path.name: run.results()["best"]["step"] for run in everything})
    frontier = zip(*sorted(map(mean_scores, [*others, groups.pop("debleu-0")])), strict=True)
    accuracies, self_bleus = frontier
    print("| term | self-BLEU gained at equal accuracy, by seed |\n|---|---|")
    for name, group in groups.items():
        points = [mean_scores([run]) for run in group]
        gains = [bleu - np.interp(a, accuracies, self_bleus, np.nan, np.nan) for a, bleu in points]
        print(f"| {name} | {', '.join(f'{gain:+.2f}' for gain in gains)} |", flush=True)
    show_paper_sentences(groups["debleu-0.1"][0])


def best(runs: Runs) -> None:
    whole = runs.train("best", preset="best")
    print(score_table(whole))
    show_paper_sentences(whole)
    ablated = [runs.train(f"no-{flag}", False, preset="best", **{flag: 0}) for flag in ABLATIONS]
    print(compare([whole, *ablated], runs.folder / "ablations.html"), flush=True)


def sentiment_and_tense(folder: Path) -> None:
    table = folder / "tense.csv"
    if not table.exists():
        tense.write_table(DATA.value, table)
    runs = Runs("trainers.style_transfer", folder, data=table, label_column="sentiment,tense")
    start = runs.train("tense-pretrained", False, lambda_c=0, lambda_d=0).path
    tuning = {"lambda_c": 0.3, "lambda_d": 0.3, "masks": "1:0", "finetune_steps": 200, "top_k": 8}
    run = runs.train("tense", init_from=start, rerank=1, **tuning)
    print(score_table(run))
    obeys = [
        path.name.endswith(f"+{tense.tense_of(line)}")
        for path in run.output_file("").iterdir()
        for line in read_lines(path)
    ]
    print(f"By the rule itself, {100 * statistics.fmean(obeys):.1f}% have the wanted tense.")
    for style in ("positive", "present", "positive+present"):
        lines = ["the food was cold and the staff were rude .", "we had a terrible time ."]
        print(style, generate(run, lines, style=style), flush=True)


def prior(folder: Path) -> None:
    run = Runs("trainers.style_transfer", folder, data=DATA.value).train("prior", **HU_ET_AL)
    print(score_table(run))
    for style in RunConfig.read(run).styles:
        lines = generate(run, style=style, sample=500)
        print(
            f"Style {style}: {len(set(lines))} distinct of 500.", *lines[:5], sep="\n", flush=True
        )


def main(_: list[str]) -> None:
    parts, folder = CHOSEN_PARTS.value, Path(RUNS.value)
    check_parts(parts, PARTS)
    folder.mkdir(parents=True, exist_ok=True)
    if {"table2", "best"}.intersection(parts):
        runs = Runs("trainers.style_transfer", folder, data=DATA.value)
        weights = {"lambda_c": 0, "lambda_d": 0, "lambda_lm": 0}
        runs.shared["init_from"] = runs.train("pretrained", False, preset="best", **weights).path
        if "table2" in parts:
            table2(runs)
        if "best" in parts:
            best(runs)
    if "tense" in parts:
        sentiment_and_tense(folder)
    if "prior" in parts:
        prior(folder)


if __name__ == "__main__":
    app.run(main)
