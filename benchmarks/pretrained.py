"""Fine-tunes t5-small beside the built-in Transformer, on WebNLG and on BConTrasT.

    python benchmarks/webnlg.py --tables=FOLDER
    python benchmarks/pretrained.py --webnlg=runs/pretrained/webnlg --bcontrast=FOLDER

Give either corpus, or both. BConTrasT's folder holds {train,valid,test}.{en,de}. A stopped run
resumes, and a finished one is only scored. It ends by asking the first WebNLG model's export.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from _runs import Flags, command
from absl import app, flags

from tf_debleu.corpora import ParallelCorpus, load_parallel, read_lines
from tf_debleu.metrics.scores import Scorer
from tf_debleu.reports.tables import Table
from tf_debleu.runs.folder import RunFolder

T5 = {"model": "hf://google-t5/t5-small", "length_penalty": 1, "word_reward": 0, "freeze": "none"}
TRANSFORMER = {"model": "transformer", "max_length": 256, "length_penalty": 1}
# The Transformer's steps are about six times quicker than T5's.
WEBNLG = {
    "t5-small": T5 | {"pretrain_steps": 1000},
    "transformer": TRANSFORMER | {"pretrain_steps": 12_000},
}
BCONTRAST = {
    "t5-small": T5 | {"pretrain_steps": 400, "prefix": "translate English to German:"},
    "transformer": TRANSFORMER | {"pretrain_steps": 2500},
}
_ASK_EXPORT = """
import sys, tensorflow as tf, tensorflow_text
answer = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
for line in answer(text=tf.constant(sys.argv[2:]))["text"].numpy():
    print(line.decode())
"""


def chosen(models: Mapping[str, Flags]) -> list[tuple[str, Flags]]:
    return [(name, models[name]) for name in flags.FLAGS.models]


def train(name: str, given: Flags) -> RunFolder:
    """The peak memory of the whole command, scoring and export too, is noted beside the run."""
    run = RunFolder(Path(flags.FLAGS.folder, name))
    if not run.results_file.exists() or "test" not in run.results():
        given = given | {"objective": "ce", "run_dir": run.path}
        process = subprocess.Popen(command("trainers.translation", given))
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Training {name} failed.")
        with run.path.with_suffix(".peaks").open("a") as peaks:
            print(usage.ru_maxrss * 1024 / 1e9, file=peaks)
    return run


def compare(
    title: str,
    corpus: ParallelCorpus,
    runs: Mapping[str, RunFolder],
    subsets: Mapping[str, Sequence[bool]],
) -> None:
    """Each subset says, for each distinct test source, whether it belongs."""
    segments, scorer = corpus.segments["test"], Scorer("13a")

    def scores(outputs: Sequence[str]) -> list[str]:
        cells = []
        for chosen in subsets.values():
            rows = [row for row, belongs in enumerate(chosen) if belongs]
            sides = ([side[row] for row in rows] for side in (outputs, segments.references))
            cells.append("{bleu:.1f} ({chrf:.1f})".format(**scorer.translation(*sides)))
        return cells

    def outputs(run: RunFolder, kind: str) -> list[str]:
        lines = run.output_file(f"{kind}.{corpus.target}").read_text("utf-8").split("\n")
        return list(dict(zip(segments.of_rows, lines, strict=False)).values())

    rows = [["copying the source", *scores(segments.sources), "-", "-"]]
    for name, run in runs.items():
        if run.base_model_file.exists():
            rows.append([f"{name}, untouched", *scores(outputs(run, "untouched")), "-", "-"])
        minutes = sum(phase["seconds"] for phase in run.results()["phases"]) / 60
        peak = max(map(float, run.path.with_suffix(".peaks").read_text().split()))
        rows.append([name, *scores(outputs(run, "test")), f"{minutes:.0f}", f"{peak:.1f}"])
    header = [f"{name} ({sum(chosen):,})" for name, chosen in subsets.items()]
    print(f"\n{Table([f'{title}: BLEU (chrF)', *header, 'minutes', 'peak GB'], rows).markdown()}")
    print(scorer.signatures["bleu"])


def webnlg(data: str) -> None:
    runs = {n: train(f"webnlg-{n}", given | {"data": data}) for n, given in chosen(WEBNLG)}
    corpus = load_parallel(data, None, None)
    known, test = (
        [json.loads(line)["category"] for line in read_lines(Path(data, f"{split}.jsonl"))]
        for split in ("train", "test")
    )
    categories = dict(zip(corpus.segments["test"].of_rows, test, strict=True)).values()
    seen = [category in known for category in categories]
    subsets = {"all": [True] * len(seen), "seen": seen, "unseen": [not s for s in seen]}
    compare("WebNLG", corpus, runs, subsets)
    sources = corpus.test.sources[::400]
    print("\n".join(["\nThe export is asked:", *sources, "\nIt answers:"]), flush=True)
    export = runs[flags.FLAGS.models[0]].export_dir
    subprocess.run([sys.executable, "-c", _ASK_EXPORT, export, *sources], check=True)


def bcontrast(data: str) -> None:
    shared = {"data": data, "source": "en", "target": "de"}
    runs = {n: train(f"bcontrast-{n}", given | shared) for n, given in chosen(BCONTRAST)}
    corpus = load_parallel(data, "en", "de")
    known = set(corpus.train.sources)
    new = [source not in known for source in corpus.segments["test"].sources]
    compare("BConTrasT", corpus, runs, {"all": [True] * len(new), "not in train": new})


def main(_: list[str]) -> None:
    if flags.FLAGS.webnlg:
        webnlg(flags.FLAGS.webnlg)
    if flags.FLAGS.bcontrast:
        bcontrast(flags.FLAGS.bcontrast)


if __name__ == "__main__":
    flags.DEFINE_string("webnlg", None, "The folder that webnlg.py wrote.")
    flags.DEFINE_string("bcontrast", None, "The folder of the chat corpus.")
    flags.DEFINE_list("models", [*WEBNLG], "Those to train.")
    flags.DEFINE_string("folder", "runs/pretrained", "Where the runs are kept.")
    app.run(main)
