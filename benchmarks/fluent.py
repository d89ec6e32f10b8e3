"""Trains the fluent preset on Yelp, and writes the rewrites that `rating_sheet.py` compares.

    python benchmarks/fluent.py --data=YELP [--parts=decoding,rounds,test]

The preset's two phases are trained as two runs, so that variants can share the first. `decoding`
and `rounds` rewrite dev sentences with each variant. `test` scores the preset, and times it on the
first test sentences. What has been written is not made again.
"""

import functools
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from _runs import Runs, check_parts
from _soft_terms import SoftTerms
from absl import app, flags

import tf_debleu
from tf_debleu.corpora import load_labelled
from tf_debleu.metrics.scores import Scorer
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent import generator as fluent
from tf_debleu.tasks.fluent.ngram_counts import NgramPenalty

_PARTS = ("decoding", "rounds", "test")
_DEV_LINES, _TEST_LINES = 100, 200
# Changes to the constants of the search.
_DECODINGS: dict[str, dict[str, Any]] = {
    "no_round": {},
    "no_guide": {"_GUIDE": NgramPenalty(0.0, 0.0)},
    "no_ranking": {"_WEIGHTS": dict.fromkeys(fluent._WEIGHTS, 0.0) | {"search": 1.0}},
}
# The terms that a round adds to the preset's.
_ROUNDS: dict[str, dict[str, float]] = {
    "round": {},
    "round_critic": {"attribute": 0.1},
    "round_critic_debleu": {"attribute": 0.1, "debleu": 0.1},
}


def rewrite(path: Path, lines: Sequence[Sequence[str]], prefix: Path) -> None:
    """`lines` are the negative and the positive sentences."""
    if Path(f"{prefix}.1").exists():
        return
    run, styles = tf_debleu.load(path), RunConfig.read(RunFolder(path)).styles
    run.rewrite(lines[0][:1], style=styles[1])  # Tracing is not timed.
    start, outputs = time.perf_counter(), []
    for old, part in enumerate(lines):
        rewrites = run.rewrite(part, style=styles[1 - old])
        write_lines(Path(f"{prefix}.confidence.{old}"), [str(r.confidence) for r in rewrites])
        write_lines(Path(f"{prefix}.{old}"), [r.text for r in rewrites])
        outputs += [r.text for r in rewrites]
    rate = sum(map(len, lines)) / (time.perf_counter() - start)
    kept = Scorer("none").bleu("bleu", outputs, [[line] for part in lines for line in part])["bleu"]
    print(f"{prefix}: self-BLEU {kept:.1f}, {rate:.1f} sentences a second", flush=True)


def print_examples(run: RunFolder) -> None:
    """The README's: three test sentences of each style, drawn at random."""
    draw = random.Random(0)
    for style in RunConfig.read(run).styles:
        files = run.reference_file(f"test.{style}"), run.output_file(f"test.{style}")
        for source, output in draw.sample([*zip(*map(read_lines, files), strict=True)], 3):
            print(f"| {source} | {output} |")


def after_round(name: str, start: Path, score_test: bool = False) -> Path:
    """Every round would make the same pairs, so they share them. Its dev scores are not used."""
    run = RunFolder(start.with_name(name))
    if run.results_file.exists() and (not score_test or "test" in run.results()):
        return run.path
    shared = functools.partial(RunFolder.pairs_file, RunFolder(start.with_name("rounds")))
    given = {"preset": "fluent", "rounds": 1, "init_from": start, "score_test": score_test}
    with (
        mock.patch.object(RunFolder, "pairs_file", staticmethod(shared)),
        mock.patch.dict("tf_debleu.tasks.fluent.settings._FLUENT", dev_size=20),
        mock.patch.dict("tf_debleu.tasks.fluent.task._TERMS", _ROUNDS[name]),
        mock.patch("tf_debleu.tasks.fluent.task.FluentTerms", SoftTerms),
    ):
        return tf_debleu.train("style_transfer", flags.FLAGS.data, run_dir=run.path, **given).path


def main(_: list[str]) -> None:
    parts, folder = flags.FLAGS.parts, Path(flags.FLAGS.folder)
    check_parts(parts, _PARTS)
    runs = Runs("trainers.style_transfer", folder, data=flags.FLAGS.data, preset="fluent")
    start, corpus = runs.train("yelp", False, rounds=0).path, load_labelled(flags.FLAGS.data)
    dev = [random.Random(0).sample(list(corpus.dev[s]), _DEV_LINES) for s in corpus.styles]
    for style, lines in enumerate(dev):
        write_lines(folder / f"dev/sources.{style}", lines)
    for name, changes in _DECODINGS.items() if "decoding" in parts else ():
        with mock.patch.dict(vars(fluent), changes):
            rewrite(start, dev, folder / "dev" / name)
    for name in _ROUNDS if "rounds" in parts else ():
        rewrite(after_round(name, start), dev, folder / "dev" / name)
    if "test" in parts:
        test = [corpus.test[style][:_TEST_LINES] for style in corpus.styles]
        rewrite(path := after_round("round", start, score_test=True), test, folder / "test/ours")
        print_examples(RunFolder(path))


if __name__ == "__main__":
    flags.DEFINE_string("data", "yelp", "As for the trainer.")
    flags.DEFINE_list("parts", list(_PARTS), "Which to run.")
    flags.DEFINE_string("folder", "runs/fluent", "Where the runs and rewrites are kept.")
    app.run(main)
