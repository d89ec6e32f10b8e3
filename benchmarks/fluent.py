"""Trains the fluent preset on Yelp, and writes the rewrites that `rating_sheet.py` compares.

    python benchmarks/fluent.py --data=YELP [--parts=first,rounds,test]

`first` rewrites dev sentences with the weights from before the round, and with parts of the search
taken away. `rounds` does so with the preset, and after a round of cross-entropy in place of DEBLEU.
`test` scores the preset, and times it on the first test sentences. Nothing is made twice.
"""

import functools
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from _runs import check_parts
from absl import app, flags

import tf_debleu
from tf_debleu.corpora import load_labelled
from tf_debleu.metrics.scores import Scorer
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent import task
from tf_debleu.tasks.fluent.ngram_counts import NgramPenalty

_PARTS = ("first", "rounds", "test")
_DEV_LINES, _TEST_LINES = 150, 200
_FLUENT = "tf_debleu.tasks.fluent"


def trained(name: str, **given: Any) -> Path:
    run = RunFolder(Path(flags.FLAGS.folder, name))
    given = {"preset": "fluent", "precision": flags.FLAGS.precision, "score_test": False} | given
    if not run.results_file.exists() or (given["score_test"] and "test" not in run.results()):
        tf_debleu.train("style_transfer", flags.FLAGS.data, run_dir=run.path, **given)
    return run.path


def with_cross_entropy_round(preset: Path) -> Path:
    """It starts from the preset's first phase, and reads the pairs of the preset's round."""
    shared = functools.partial(RunFolder.pairs_file, RunFolder(preset))
    with (
        mock.patch.object(RunFolder, "pairs_file", staticmethod(shared)),
        mock.patch.object(task, "_ROUND_TERMS", task._FIRST_TERMS),
        mock.patch.dict(f"{_FLUENT}.settings._FLUENT", dev_size=20),  # Those scores are not used.
    ):
        return trained("round_ce", init_from=preset, init_weights="pretrained")


def rewrite(path: Path, lines: Sequence[Sequence[str]], split: str, name: str = "") -> None:
    """With the beam and greedily. `lines` are the negative and the positive sentences."""
    run, styles = tf_debleu.load(path), RunConfig.read(RunFolder(path)).styles
    for suffix, beam_size in (("", None), ("_greedy", 1)):
        if Path(f"{(prefix := path.parent / split / (name or path.name))}{suffix}.1").exists():
            continue
        run.rewrite(lines[0][:1], style=styles[1])  # Tracing is not timed.
        start, outputs = time.perf_counter(), []
        for old, part in enumerate(lines):
            rewrites = run.rewrite(part, beam_size, style=styles[1 - old])
            confidences = [str(r.confidence) for r in rewrites]
            write_lines(Path(f"{prefix}{suffix}.confidence.{old}"), confidences)
            write_lines(Path(f"{prefix}{suffix}.{old}"), [r.text for r in rewrites])
            outputs += [r.text for r in rewrites]
        rate = len(outputs) / (time.perf_counter() - start)
        kept = Scorer("none").bleu("bleu", outputs, [[x] for part in lines for x in part])["bleu"]
        print(f"{prefix}{suffix}: self-BLEU {kept:.1f}, {rate:.1f} sentences a second", flush=True)


def print_examples(run: RunFolder) -> None:
    """The README's: three test sentences of each style, drawn at random."""
    draw = random.Random(0)
    for style in RunConfig.read(run).styles:
        files = run.reference_file(f"test.{style}"), run.output_file(f"test.{style}")
        for source, output in draw.sample([*zip(*map(read_lines, files), strict=True)], 3):
            print(f"| {source} | {output} |")


def main(_: list[str]) -> None:
    parts, folder = flags.FLAGS.parts, Path(flags.FLAGS.folder)
    check_parts(parts, _PARTS)
    preset, corpus = trained("preset"), load_labelled(flags.FLAGS.data)
    dev = [random.Random(0).sample(list(corpus.dev[s]), _DEV_LINES) for s in corpus.styles]
    for style, lines in enumerate(dev):
        write_lines(folder / f"dev/sources.{style}", lines)
    if "first" in parts:
        with mock.patch.object(RunFolder, "weights_file", RunFolder(preset).pretrained_file):
            rewrite(preset, dev, "dev", "no_round")
            with mock.patch(f"{_FLUENT}.ranking.totals", lambda features, *_: features["search"]):
                rewrite(preset, dev, "dev", "no_ranking")
            with mock.patch(f"{_FLUENT}.generator._GUIDE", NgramPenalty(style=0.0, context=0.0)):
                rewrite(preset, dev, "dev", "no_guide")
    if "rounds" in parts:
        rewrite(preset, dev, "dev")
        rewrite(with_cross_entropy_round(preset), dev, "dev")
    if "test" in parts:
        test = [corpus.test[style][:_TEST_LINES] for style in corpus.styles]
        rewrite(trained("preset", score_test=True), test, "test", "ours")
        print_examples(RunFolder(preset))


if __name__ == "__main__":
    flags.DEFINE_string("data", "yelp", "As for the trainer.")
    flags.DEFINE_list("parts", list(_PARTS), "Which to run.")
    flags.DEFINE_string("precision", None, "As for the trainer.")
    flags.DEFINE_string("folder", "runs/fluent", "Where the runs and rewrites are kept.")
    app.run(main)
