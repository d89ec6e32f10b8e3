"""The fluent preset on a tiny random model, and two styles that are no sentiments."""

import itertools
import json
import random
import shutil
import signal

import numpy as np
import pytest

import tf_debleu
from tests import tiny_pretrained
from tests.commands import command, refusal
from tests.end_to_end.crashing import copying_at_call, keep_checkpoints
from tests.end_to_end.serving import AWKWARD_LINES, serve
from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent.generator import FluentRewriter
from tf_debleu.tasks.fluent.synthetic_pairs import PairMaker

pytestmark = pytest.mark.slow
THINGS = ["soup", "bread", "river", "fox", "dog", "cat"]
WORDS = {"hot": "warm", "icy": "cold"}


def sentence(thing, place, style):
    return f"the {thing} by the {place} was {WORDS[style]} ."


ROWS = [
    {"text": sentence(*row), "label": row[2]} for row in itertools.product(THINGS, THINGS, WORDS)
] * 5
random.Random(0).shuffle(ROWS)
DATA = {"train": ROWS, "dev": ROWS[:12], "test": ROWS[:12]}
QUICK = {"rounds": 1, "round_size": 20, "beam_size": 3, "dropout": 0.0, "verbose": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fluent")
    tiny_pretrained.write_model("t5", folder / "model")
    options = {"pretrain_steps": 1500, "learning_rate": 0.01, "finetune_learning_rate": 1e-4}
    options |= QUICK | {"model": folder / "model", "finetune_steps": 3}
    tf_debleu.train("style_transfer", DATA, run_dir=folder / "first", **options)
    shutil.rmtree(folder / "model")
    return tf_debleu.load((folder / "first").rename(folder / "moved"))


@pytest.fixture(scope="module")
def served(run):
    """The export's answers by name. One process gives them all, since each costs seconds."""
    test = {"text": read_lines(run.path / "references/test.icy"), "style": ["hot"]}
    twice = {"text": [sentence("soup", "river", "icy")] * 2, "style": ["hot"], "strength": [1.0]}
    requests = {
        "test": ("serving_default", test),
        "strong": ("with_strength", test | {"strength": [1.0]}),
        "thresholds": ("with_scores", twice | {"min_confidence": [0, 1]}),
        "awkward": ("greedy", {"text": [*AWKWARD_LINES, b"\xff \x00</s>"], "style": ["icy"]}),
        "nothing": ("greedy", {"text": [], "style": ["icy"]}),
    }
    answers = serve(run.path / "export", *requests.values(), text_ops=True)
    return dict(zip(requests, answers, strict=True))


def test_it_learns_to_change_the_style_and_nothing_else_from_unpaired_text(run):
    pairs = list(itertools.product(THINGS, THINGS))
    for old, new in itertools.permutations(WORDS):
        outputs = run.generate([sentence(*pair, old) for pair in pairs], style=new)
        right = [out == sentence(*pair, new) for out, pair in zip(outputs, pairs, strict=True)]
        assert np.mean(right) > 0.9
    assert [phase["name"] for phase in run.results["phases"]] == ["pretrain", "round_1"]
    assert run.evaluate(DATA) == run.results["test"]
    assert "Least confident" in (run.path / "report.html").read_text()


def test_a_round_trains_on_the_ranked_rewrites_of_real_sentences(run):
    real = {row["text"] for row in ROWS if row["label"] == "icy"}
    rows = json.loads((run.path / "pairs/round_1.0-1.0.json").read_text())
    assert len(rows) == 10
    for _, best, *targets in rows:
        assert targets[0] == best and len({*targets}) == len(targets) <= 3
    assert np.mean([best in real for _, best, *_ in rows]) > 0.8


def test_raw_text_keeps_its_spelling_and_never_loses_a_name_or_a_number(run):
    lines = ["The soup by the FOX was cold.", "Beşiktaş's soup was cold at 10:45!"]
    first, second = run.generate(lines, style="hot")
    assert first == "The soup by the FOX was warm."
    assert "Beşiktaş" in second and "10:45" in second


def test_the_scores_tell_a_good_rewrite_from_a_doubtful_one_in_every_interface(run, served):
    # The model cannot copy the second line's name and number, so that line stays in the old style.
    lines = [sentence("soup", "river", "icy"), "the soup by the Zanzibar 1984 was cold ."]
    good, doubtful = run.rewrite(lines, style="hot")
    assert good.style > 0.9 and 0.5 < good.content < 1
    threshold = 0.9 * good.confidence
    assert doubtful.confidence < threshold

    careful = run.rewrite(lines, style="hot", min_confidence=1.0)
    flags = (f"--run_dir={run.path}", "--style=hot", "--scores", f"--min_confidence={threshold}")
    printed = command("generate", *flags, stdin="\n".join(lines)).stdout.splitlines()

    assert careful == [good._replace(text=lines[0]), doubtful._replace(text=lines[1])]
    assert [row.split("\t")[4] for row in printed] == [good.text, lines[1]]
    assert [*map(float, printed[0].split("\t")[:4])] == pytest.approx(good[1:], abs=1e-3)
    assert served["thresholds"] == [good.text, lines[0]]


def test_the_export_writes_what_was_scored_and_takes_any_line(run, served):
    assert served["test"] == served["strong"] == read_lines(run.path / "outputs/test.icy")
    awkward = served["awkward"]
    assert awkward[0] == awkward[2] == "" and awkward[4] == AWKWARD_LINES[4]
    assert served["nothing"] == []


def test_a_run_stopped_while_it_rewrites_ends_with_the_same_weights(tmp_path, monkeypatch):
    """With two attributes, and BART's special ids."""
    tiny_pretrained.write_model("bart", tmp_path / "model", layers=1)
    rows = [row | {"size": ["big", "small"]["soup" in row["text"]]} for row in ROWS]
    options = QUICK | {"model": tmp_path / "model", "max_steps": 2, "score_test": False}
    options |= {"label_column": "label,size", "beam_size": 1}

    keep_checkpoints(monkeypatch)

    def train(name):
        data = {"train": rows, "dev": rows[:4], "test": rows[:4]}
        tf_debleu.train("style_transfer", data, run_dir=tmp_path / name, **options)
        return read_arrays(RunFolder(tmp_path / name).checkpoint_files[0])

    stopped = copying_at_call(3, FluentRewriter.best_few, tmp_path / "whole", tmp_path / "broken")
    with monkeypatch.context() as patch:
        patch.setattr(FluentRewriter, "best_few", stopped)
        expected = train("whole")
    assert len(list((tmp_path / "broken/pairs").glob("round_1.*"))) == 2
    found = train("broken")

    assert json.loads(found.pop("progress").item())["step"] == 4
    np.testing.assert_equal(found, {name: expected[name] for name in found})
    assert len(tf_debleu.load(tmp_path / "broken").generate(["the fox"], style="hot")) == 1


def test_a_signal_stops_a_run_at_once_while_it_makes_pairs(tmp_path, monkeypatch):
    tiny_pretrained.write_model("bart", tmp_path / "model", layers=1)

    def mined(_):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("The signal was put off.")

    monkeypatch.setattr(PairMaker, "mined", mined)
    with pytest.raises(KeyboardInterrupt):
        tf_debleu.train("style_transfer", DATA, run_dir=tmp_path / "run", model=tmp_path / "model")


def test_options_that_do_not_fit_get_one_line(run, tmp_path):
    flags = ("--preset=best", "--model=hf://owner/name")
    assert "Give --preset=fluent" in refusal("style_transfer", *flags, cwd=tmp_path)
    assert "no autoencoder" in refusal("perturbation", f"--run_dir={run.path}", cwd=tmp_path)
    with pytest.raises(tf_debleu.InputError, match=r"min_confidence=2\.0 cannot"):
        run.rewrite(["a"], style="hot", min_confidence=2)
