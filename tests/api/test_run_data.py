"""A run keeps its split, and one that starts from it tests on nothing that it trained on."""

import dataclasses
import shutil
from pathlib import Path

import pytest

from tf_debleu.api.planning import plan_run
from tf_debleu.api.run_data import stored_corpus
from tf_debleu.corpora import load_parallel
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import write_arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json, write_json, write_lines

LINES = [f"it &apos;s {n} .,es ist {n % 50} .,{'test' if n < 9 else 'train'}" for n in range(200)]
UNIT = (
    '<tu><tuv lang="en"><seg>a<ph>%s</ph>{0}</seg></tuv><tuv lang="de"><seg>b{0}</seg></tuv></tu>'
)
SGML = ["<srcset>", *(f'<seg id="{n}">text {n}</seg>' for n in range(40)), "</srcset>"]
# Files that today's rules read otherwise, and how the hash of train began in the release b4cd64b.
EARLIER = {
    "5bb993b644": {"train.csv": ["en,de,split", *LINES]},
    "827f1edc7c": {"a.tmx": ["<tmx><body>", *map(UNIT.format, range(40)), "</body></tmx>"]},
    "b0d1e1b997": {"train.en.sgm": SGML, "train.de.sgm": SGML},
    "5bb993b64": {"train.csv": ["en,de,x", *LINES], "test.po": ['msgid "a"', 'msgstr "b"']},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(LINES)


def save(lines):
    write_lines(Path("pairs.csv"), ["en,de,note", *lines])


def plan(run_dir, **given):
    given = {"data": "pairs.csv", "source": "en", "target": "de"} | given
    return plan_run("translation", given, run_dir, None, print)


def begin(run_dir, has_rules=True, **given):
    """Writes what `begin_run` does, with empty files for the vocabularies and the weights."""
    run, config, _, corpus, *_ = plan(run_dir, **given)
    if has_rules:
        write_arrays(run.trained_on_file, {"sources": corpus.trained_on()})
    else:
        corpus = load_parallel(config.settings.data, "en", "de", rules=())
    dataclasses.replace(config, data_hashes=corpus.hashes).write(run)
    write_arrays(run.pretrained_file, {})
    if not has_rules:
        stored = read_json(run.config_file)
        del stored["settings"]["data_rules"]
        write_json(run.config_file, stored | {"keys": ""})
    return run, corpus


@pytest.fixture(autouse=True)
def no_vocabularies(monkeypatch):
    monkeypatch.setattr("tf_debleu.api.planning.check_tokenizer_files", lambda *_: None)


@pytest.mark.parametrize("run_dir", ["run", None])
@pytest.mark.parametrize("train_hash", EARLIER)
def test_a_run_without_todays_rules_resumes_on_the_text_that_it_began_with(train_hash, run_dir):
    for name, lines in EARLIER[train_hash].items():
        write_lines(Path("data", name), lines)
    run, _ = begin(run_dir, has_rules=False, data="data")
    if not run_dir:
        run.path.rename("runs/translation-data-abc123")
    resumed = plan(run_dir, data="data")
    assert not resumed.is_new and resumed.corpus.hashes["train"].startswith(train_hash)
    assert plan("new", data="data").corpus.hashes != resumed.corpus.hashes


@pytest.mark.parametrize("has_rules", [True, False])
def test_a_run_on_the_data_of_its_start_has_the_same_split(has_rules):
    _, corpus = begin("first", has_rules)
    assert begin("second", init_from="first")[1] == corpus
    assert plan("third", init_from="second").corpus == corpus


@pytest.mark.parametrize("has_rules", [True, False])
def test_on_edited_data_it_tests_on_unseen_rows_and_resumes_without_its_start(has_rules):
    _, first = begin("first", has_rules)
    write_lines(Path("edited.csv"), ["en,de,note", *LINES[40:]])
    run, second = begin("second", data="edited.csv", init_from="first")
    trained = {line.replace("&apos;", "'") for line in first.train.sources}
    assert second.test.sources and trained.isdisjoint(second.test.sources)
    shutil.rmtree("first")
    assert plan("second", data="edited.csv").corpus == second
    settings = RunConfig.read(run).settings
    assert stored_corpus(run, settings, settings.data, print)[1] == second


def test_a_start_with_no_record_and_changed_data_needs_a_given_test_split(capsys):
    begin("first", has_rules=False)
    save(LINES[1:])
    with pytest.raises(InputError, match="give a test split that it never saw"):
        plan("second", init_from="first")
    write_lines(Path("pairs.csv"), ["en,de,split", *LINES])
    assert len(plan("second", init_from="first").corpus.test.sources) == 9
    assert "Make sure that it never saw" in capsys.readouterr().out
