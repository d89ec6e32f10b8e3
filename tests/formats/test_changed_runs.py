"""Stored runs after Git, an editor or a broken copy has changed their files."""

import io
import json
import random
import zipfile

import numpy as np
import pytest

from tests.formats.copies import copy_of, unpack, untrained_text
from tf_debleu.api.planning import plan_run
from tf_debleu.api.stored_run import Search, StoredRun
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json, write_json, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.vocabularies import read_vocabularies, vocabulary_hash
from tf_debleu.training.checkpoint import Checkpoint

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12345\n"


def refusal(action, path):
    with pytest.raises(InputError) as error:
        action()
    (line,) = str(error.value).splitlines()
    assert str(path) in line and "pickle" not in line
    return line


def generate(run):
    return StoredRun(run.path).n_best(["the food was terrible ."], Search(2, 0, 1.0))


def resume(run, **given):
    plan = plan_run(read_json(run.config_file)["task"], given, str(run.path), None, print)
    with claim_run(run, plan.config.settings, plan.is_new):
        pass


def vocabularies(run):
    return read_vocabularies(run, RunConfig.read(run))


def test_a_first_format_run_on_other_text_is_told_that_it_may_have_been_misread(tmp_path):
    run = copy_of("v1/lstm", tmp_path)
    write_json(run.config_file, read_json(run.config_file) | {"data_hashes": {"train": "other"}})
    assert "misread" in refusal(lambda: resume(run), run.path)


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.removesuffix(b"\n"),
        lambda data: data + b"\n\n",
    ],
)
def test_text_files_mean_the_same_however_they_were_saved(save, tmp_path):
    run = copy_of("v1/lstm", tmp_path)

    def read():
        return vocabularies(run), RunConfig.read(run), run.results(), run.metrics()

    expected = read()
    for path in [*run.path.glob("vocab/*"), *run.path.glob("*.json*")]:
        path.write_bytes(save(path.read_bytes()))
    assert read() == expected


@pytest.mark.parametrize("name", ["v2/style", "v2/bart"])
def test_a_run_checked_out_on_windows_writes_the_same_text(name, tmp_path):
    run = copy_of(name, tmp_path)
    for path in run.path.rglob("*.txt"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    line, expected = untrained_text(name)
    (found,) = StoredRun(run.path).n_best([line], Search(2, 0, 1.0))
    assert [x[:2] for x in found] == [
        (text, pytest.approx(score, rel=1e-4)) for text, score in expected
    ]


@pytest.mark.parametrize("use", [generate, resume])
@pytest.mark.parametrize(
    "edit", [sorted, reversed, lambda tokens: tokens[:-1], lambda tokens: [*tokens, "new"]]
)
def test_a_vocabulary_that_was_sorted_or_resized_is_refused(edit, use, tmp_path):
    run = copy_of("v1/lstm", tmp_path)
    write_lines(run.vocabulary_file("target"), edit(vocabularies(run)["target"]))
    refusal(lambda: use(run), run.vocabulary_file("target"))


def test_its_hash_shows_any_other_edit(tmp_path):
    run = copy_of("v2/style", tmp_path)
    tokens = vocabularies(run)["words"]
    hashes = {"vocabulary_hashes": {"words": vocabulary_hash(tokens)}}
    write_json(run.config_file, read_json(run.config_file) | hashes)
    assert vocabularies(run) == {"words": tokens}
    write_lines(run.vocabulary_file("words"), [*tokens[:-2], tokens[-1], tokens[-2]])
    refusal(lambda: generate(run), run.vocabulary_file("words"))


@pytest.mark.parametrize("name", ["v1/style", "v1/lstm", "v2/style", "v2/t5"])
@pytest.mark.parametrize("as_written_today", [False, True])
def test_every_key_of_the_config_is_missed_and_checked(name, as_written_today, tmp_path):
    run = copy_of(name, tmp_path)
    if as_written_today:
        RunConfig.read(run).write(run)
    whole = run.config_file.read_bytes()

    def edited(part, key, *value):
        config = json.loads(whole)
        section = config[part] if part else config
        section.pop(key, None)
        section.update(dict.fromkeys([key], *value) if value else {})
        run.config_file.write_text(json.dumps(config))
        return refusal(lambda: (RunConfig.read(run), vocabularies(run)), run.config_file)

    for part in (None, "settings", "vocabularies"):
        for key in json.loads(whole)[part] if part else json.loads(whole):
            assert key == "keys" or key in edited(part, key)
            edited(part, key, [["x"]])
    assert all("colour" in edited(part, "colour", 1) for part in (None, "settings"))
    assert "dropout" in edited("settings", "dropout", 7)


@pytest.mark.parametrize("key", ["best", "phases", "dev", "signatures"])
def test_a_key_of_the_results_is_missed(key, tmp_path):
    run = copy_of("v2/lstm", tmp_path)
    write_json(run.results_file, {k: v for k, v in run.results().items() if k != key})
    assert key in refusal(lambda: StoredRun(run.path), run.results_file)


@pytest.mark.parametrize("line", ['{"step": 2, "pha', "\0\0\0", "[1]", '{"step": 2}'])
def test_a_spoiled_line_of_metrics_is_named(line, tmp_path):
    run = copy_of("v2/lstm", tmp_path)
    lines, metrics = run.metrics_file.read_text().splitlines(), run.metrics()
    write_lines(run.metrics_file, [*lines[:3], line, *lines[3:]])
    assert "line 4" in refusal(run.metrics, run.metrics_file)
    refusal(lambda: run.keep_first_metrics(5), run.metrics_file)
    # Lines after the checkpoint are logged again, so they may be anything.
    assert run.keep_first_metrics(3) == 3 and run.metrics() == metrics[:3]


def test_a_last_line_that_a_crash_cut_is_dropped_while_the_run_is_unfinished(tmp_path):
    run = copy_of("v2/lstm", tmp_path)
    metrics = run.metrics()
    run.metrics_file.write_bytes(run.metrics_file.read_bytes()[:-9])
    refusal(run.metrics, run.metrics_file)
    run.results_file.unlink()
    assert run.keep_first_metrics(len(metrics)) == len(metrics) - 1
    assert run.metrics() == metrics[:-1]


@pytest.mark.parametrize(
    "file", ["checkpoints/best.npz", "model/spiece.model", "vocab/words.txt", "results.json"]
)
def test_a_git_lfs_pointer_is_called_one(file, tmp_path):
    run = copy_of("v2/fluent", tmp_path)
    (run.path / file).write_bytes(POINTER)
    assert "git lfs pull" in refusal(lambda: generate(run), run.path / file)


def test_spoiled_weights_are_refused_or_read_rightly(tmp_path):
    path, rng, weights = tmp_path / "best.npz", random.Random(0), {"w": np.arange(9.0)}
    one_array, objects, other_zip, whole = (io.BytesIO() for _ in range(4))
    np.save(one_array, weights["w"])
    np.savez(objects, w=np.array([{}]))
    with zipfile.ZipFile(other_zip, "w") as archive:
        archive.writestr("data.pkl", "x")
    for content in (b"", b"<html>", *(f.getvalue() for f in (one_array, objects, other_zip))):
        path.write_bytes(content)
        refusal(lambda: read_arrays(path), path)

    np.savez_compressed(whole, **weights)
    for place in range(len(whole.getvalue())):
        spoiled = bytearray(whole.getvalue())
        spoiled[place] ^= rng.randrange(1, 256)
        path.write_bytes(spoiled)
        try:
            found = read_arrays(path)
        except InputError as error:
            assert str(path) in str(error)
        else:  # The byte was of a date or a comment. `restore` misses an array that is gone.
            np.testing.assert_equal(found, weights if found else {})


def test_no_checkpoint_is_removed_unless_another_can_take_its_place(tmp_path):
    run = copy_of("v2/lstm", tmp_path)
    for path in run.checkpoint_files:
        path.write_bytes(POINTER)
    refusal(lambda: Checkpoint.read(run, print, tidy=True), run.checkpoint_files[0])
    assert all(path.exists() for path in run.checkpoint_files)


def test_a_finished_run_without_its_checkpoints_is_not_trained_over(tmp_path):
    run = copy_of("v2/lstm", tmp_path)
    resume(run)
    for path in run.checkpoint_files:
        path.unlink()
    assert "finished" in refusal(lambda: resume(run), run.path)


def test_an_old_run_that_seems_to_redact_or_to_summarise_is_not_repaired(tmp_path):
    run = RunFolder(unpack("b4cd64b/lstm", "finished", tmp_path))
    before = RunConfig.read(run)
    with run.vocabulary_file("source").open("a") as file:
        file.write("@\n")
    samples = [{"source": "It rained. " * 9, "reference": "Rain."}]
    run.samples_file.write_text(json.dumps({"samples": samples}))
    after = RunConfig.read(run)
    assert before.by_sentence and not before.unprotected
    assert not after.by_sentence and "email" in after.unprotected
