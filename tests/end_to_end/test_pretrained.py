"""Tiny T5 and BART models, fine-tuned, moved, resumed and served."""

import json
import random
import shutil

import numpy as np
import pytest

import tf_debleu
from tests import tiny, tiny_pretrained
from tests.commands import command, refusal
from tests.end_to_end.crashing import copying_at_call, keep_checkpoints
from tests.end_to_end.serving import AWKWARD_LINES, serve
from tests.formats.copies import copy_of
from tf_debleu.inference.loading import make_generator
from tf_debleu.runs.arrays import read_arrays, read_weights
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.translation.task import Translation

pytestmark = pytest.mark.slow
WORDS = ["soup", "bread", "river", "fox", "dog", "cat"]
PAIRS = [(a, b) for a in WORDS for b in WORDS] * 4
random.Random(0).shuffle(PAIRS)
SOURCES = [f"{a}, {b}" for a, b in PAIRS]
# The tiny T5 cannot spell "Ž".
TARGETS = [f"the {b} was by Žo the {a}." for a, b in PAIRS]
TABLE = {"in": SOURCES, "out": TARGETS}
FEW = {name: column[:12] for name, column in TABLE.items()}
DATA = {"train": TABLE, "dev": FEW, "test": FEW}
QUICK = {"prefix": "Say it:", "beam_size": 2, "finetune_steps": 2, "verbose": False}


@pytest.fixture(scope="module", params=["t5", "bart"])
def run(request, tmp_path_factory):
    """Finished, then moved, with its model's folder gone."""
    folder = tmp_path_factory.mktemp(request.param)
    tiny_pretrained.write_model(request.param, folder / "model")
    rates = {"pretrain_steps": 200, "learning_rate": 0.01, "finetune_learning_rate": 1e-4}
    options = QUICK | rates | {"model": folder / "model", "dropout": 0.0, "masks": "2:2"}
    options["objective"] = "debleu"
    tf_debleu.train("translation", DATA, run_dir=folder / "first", **options)
    shutil.rmtree(folder / "model")
    return tf_debleu.load((folder / "first").rename(folder / "moved"))


def test_training_beats_the_untouched_model_and_the_report_shows_both(run):
    scores = run.results["test"]
    assert scores["bleu"] > scores["untouched_bleu"] + 40
    assert [phase["name"] for phase in run.results["phases"]] == ["pretrain", "mask_2_2"]
    page = (run.path / "report.html").read_text()
    assert "base model" in page and "copying the source" in page
    assert len(read_lines(run.path / "outputs/untouched.out")) == 12


def test_t5s_embeddings_stay_as_they_came_and_all_else_is_trained(run):
    folder = RunFolder(run.path)
    before, after = (read_weights(folder, p) for p in (folder.base_model_file, folder.weights_file))
    unchanged = [name for name in before if (before[name] == after[name]).all()]
    is_t5 = run.path.parent.name.startswith("t5")
    assert sorted(unchanged) == (["shared.weight", "shared.weight.gains"] if is_t5 else [])


def test_a_finished_run_holds_frozen_weights_once_and_no_optimizer(run):
    stored = {path.name: read_arrays(path) for path in run.path.glob("checkpoints/*.npz")}
    frozen = stored.pop("frozen.npz", {})
    assert stored.keys() == {"untouched.npz", "pretrained.npz", "best.npz"}
    for trained in stored.values():
        assert sorted([*frozen, *trained]) == sorted(run.model.stored_weights())


def test_the_moved_run_and_its_export_write_what_was_scored(run):
    expected = read_lines(run.path / "outputs/test.out")
    served, awkward, nothing = serve(
        run.path / "export",
        ("serving_default", {"text": SOURCES[:12]}),
        ("greedy", {"text": [*AWKWARD_LINES, b"\xff \x00</s>"]}),
        ("greedy", {"text": []}),
        text_ops=True,
    )
    assert run.generate(SOURCES[:12]) == served == expected
    assert len(awkward) == len(AWKWARD_LINES) + 1 and awkward[0] == awkward[2] == ""
    assert nothing == []


def test_an_export_is_a_model_that_writes_the_runs_text_with_its_new_letter(run, tmp_path):
    flags = [f"--run_dir={run.path}", "--format=huggingface", f"--output={tmp_path}"]
    assert "Placeholders" in command("export", *flags, cwd=tmp_path).stdout

    model, settings = tiny.pretrained(tmp_path, prefix="Say it:")
    outputs = make_generator(model, RunConfig(settings=settings)).generate(SOURCES[:12], 1)
    assert outputs == run.generate(SOURCES[:12], 1) and all("Žo" in line for line in outputs)
    card = (tmp_path / "README.md").read_text()
    assert f"| {run.results['test']['bleu']:.1f} |" in card and "prefix = 'Say it: '" in card
    assert json.loads((tmp_path / "generation_config.json").read_text())["num_beams"] == 2
    with pytest.raises(tf_debleu.InputError, match="not empty"):
        run.export(tmp_path)
    other, base = (
        copy_of("v2/t5", tmp_path).path,
        RunConfig.read(RunFolder(run.path)).settings.model,
    )
    for needed in (run.path / "model", other, other / "model", base):
        with pytest.raises(tf_debleu.InputError, match="a part of a run"):
            run.export(needed, overwrite=True)


def test_a_later_run_inherits_the_model_and_its_prefix(run, tmp_path):
    options = {"objective": "ce", "finetune_steps": 1, "score_test": False, "verbose": False}
    longer = tf_debleu.train(
        "translation", DATA, run_dir=tmp_path, init_from=run.path, init_weights="best", **options
    )
    start = RunFolder(longer.path).metrics()[0]
    assert (start.step, start.value) == (0, run.results["best"]["score"])
    assert RunConfig.read(RunFolder(longer.path)).settings.prefix == "Say it:"
    assert longer.results["dev"]["untouched_bleu"] == run.results["test"]["untouched_bleu"]


def test_a_run_notices_that_its_model_or_its_data_has_changed(tmp_path):
    tiny_pretrained.write_model("t5", tmp_path / "model", layers=1)
    table = tmp_path / "pairs.tsv"
    table.write_text("\n".join(map("\t".join, [("source", "target"), *PAIRS])))
    options = {"model": tmp_path / "model", "run_dir": tmp_path / "run", "objective": "ce"}
    options |= {"max_steps": 1, "beam_size": 1, "score_test": False, "verbose": False}
    run = tf_debleu.train("translation", table, **options)
    assert run.evaluate(split="dev") == run.results["dev"]

    tiny_pretrained.write_model("flan", tmp_path / "model", layers=1)
    with pytest.raises(tf_debleu.InputError, match="differs in the model data"):
        tf_debleu.train("translation", table, **options)
    table.write_text(table.read_text().replace("soup", "stew"))
    with pytest.raises(tf_debleu.InputError, match="no longer the data"):
        run.evaluate()


def test_a_cut_list_of_merges_is_refused(tmp_path):
    tiny_pretrained.write_model("bart", tmp_path / "model", layers=1)
    merges = tmp_path / "model/merges.txt"
    merges.write_bytes(b"".join(merges.read_bytes().splitlines(keepends=True)[:10]))
    with pytest.raises(tf_debleu.InputError, match=r"merges\.txt is cut short"):
        tf_debleu.train("translation", DATA, run_dir=tmp_path / "run", model=tmp_path / "model")


def test_a_stopped_run_ends_with_the_same_weights_and_needs_no_model(tmp_path, monkeypatch):
    tiny_pretrained.write_model("flan", tmp_path / "model", layers=1)
    options = QUICK | {"model": tmp_path / "model", "pretrain_steps": 2, "finetune_steps": 4}
    options |= {"objective": "reinforce", "eval_every": 2, "score_test": False, "beam_size": 1}

    keep_checkpoints(monkeypatch)

    def train(name):
        tf_debleu.train("translation", DATA, run_dir=tmp_path / name, **options)
        return read_arrays(RunFolder(tmp_path / name).checkpoint_files[0])

    stopped = copying_at_call(4, Translation.evaluate, tmp_path / "whole", tmp_path / "broken")
    with monkeypatch.context() as patch:
        patch.setattr(Translation, "evaluate", stopped)
        expected = train("whole")
    assert RunFolder(tmp_path / "broken").checkpoint_files[0].exists()
    shutil.rmtree(tmp_path / "model")
    found = train("broken")

    assert json.loads(found.pop("progress").item())["step"] == 6
    np.testing.assert_equal(found, {name: expected[name] for name in found})


def test_too_little_disk_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    tiny_pretrained.write_model("t5", tmp_path / "model")
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(tf_debleu.InputError, match="checkpoints need 1 MB"):
        tf_debleu.train("translation", DATA, run_dir=tmp_path / "run", model=tmp_path / "model")
    assert [(x.name, x.stat().st_size) for x in (tmp_path / "run").iterdir()] == [(".lock", 0)]


def test_no_network_and_a_wrong_name_each_get_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    # In a new process, since the hub's library reads those variables when it is imported.
    for model, words in {
        "hf://owner/name": "no network",
        "gru": "hf://OWNER/NAME, or the folder",
    }.items():
        assert words in refusal("translation", f"--model={model}", cwd=tmp_path, process=True)
    assert not (tmp_path / "runs").exists()


def test_a_name_on_the_hub_is_found_in_the_model_cache(tmp_path, monkeypatch):
    repository, commit = tmp_path / "cache/models--owner--name", "0" * 40
    tiny_pretrained.write_model("t5", repository / "snapshots" / commit, layers=1)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "pairs.tsv").write_text("\n".join(map("\t".join, [("source", "target"), *PAIRS])))
    flags = ["--data=pairs.tsv", "--objective=ce", "--max_steps=1", "--noscore_test", "--layers=9"]

    printed = command(
        "translation", "--model=hf://owner/name", *flags, cwd=tmp_path, process=True
    ).stdout

    (config,) = tmp_path.glob("runs/*/config.json")
    assert json.loads(config.read_text())["model_commit"] == commit
    assert "dev, base model" in printed and "has no use for --layers" in printed
