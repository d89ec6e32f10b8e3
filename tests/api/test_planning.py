"""Which run a command means. Nothing is trained: a run's config is all that is read."""

import dataclasses
import json
import shutil
import stat
from pathlib import Path

import pytest

import tf_debleu
from tests.formats.copies import copy_of
from tf_debleu.api.planning import plan_run
from tf_debleu.errors import InputError
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json, write_json, write_lines
from tf_debleu.tasks.translation import presets
from tf_debleu.tasks.translation.settings import TranslationSettings

FLAGS = {"data": "pairs.csv", "source": "en", "seed": 3, "objective": "mrt", "score_test": False}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_lines(Path("pairs.csv"), ["en,de", *(f"one {n},eins {n}" for n in range(60))])
    return Path("pairs.csv")


def plan(run_dir, trainer="translation", **given):
    return plan_run(trainer, given, run_dir, None, lambda _: None)


def begin(run_dir, **given):
    begun = plan(run_dir, **given)
    begun.config.write(begun.run)
    return begun


@pytest.mark.parametrize("given", [{}, FLAGS, {"seed": 3, "score_test": False}])
def test_a_run_resumes_from_its_stored_settings_whatever_the_presets_have_become(
    given, monkeypatch
):
    begun = begin("run", **FLAGS)
    monkeypatch.setitem(presets._SMALL, "finetune_steps", 7)
    resumed = plan("run", **given)
    assert not resumed.is_new and resumed.config.settings == begun.config.settings
    assert plan("other", **FLAGS).config.settings.finetune_steps == 7


@pytest.mark.parametrize(
    ("trainer", "given", "named"),
    [
        ("translation", {"seed": 0}, r"seed \(3 there, 0 here\)"),
        ("translation", {"objective": "debleu_reinforce"}, "objective"),
        ("translation", {"model": "transformer"}, "model"),
        ("translation", {"length_penalty": 1.0}, "length_penalty"),
        ("translation", {"source": "de", "target": "en"}, "source"),
        ("translation", {"init_from": "elsewhere"}, "init_from"),
        ("style_transfer", {}, "task"),
    ],
)
def test_a_flag_that_contradicts_the_run_is_refused(trainer, given, named):
    begin("run", **FLAGS)
    with pytest.raises(InputError, match=f"differs in {named}"):
        plan("run", trainer, **given)


def test_changed_data_is_refused_and_moved_data_is_found_by_its_flag(data):
    begin("run", **FLAGS)
    moved = data.rename("moved.csv")
    with pytest.raises(InputError, match=r"pairs\.csv does not exist"):
        plan("run")
    assert plan("run", data="moved.csv").config.settings.data == str(moved.absolute())
    moved.write_text(moved.read_text().replace("eins", "zwei"))
    with pytest.raises(InputError, match="the train data"):
        plan("run", data="moved.csv")


def test_the_test_set_is_scored_once_a_command_leaves_out_the_flag_or_the_run_has_finished():
    run = begin("run", **FLAGS).run
    assert not plan("run").config.settings.score_test
    assert plan("run", data="pairs.csv").config.settings.score_test
    for path in (run.results_file, run.report_file):
        path.touch()
    assert plan("run").config.settings.score_test


def test_a_config_names_no_folder_above_the_project_and_moves_with_it(tmp_path, monkeypatch):
    run = begin("runs/one", **FLAGS).run
    assert read_json(run.config_file)["settings"]["data"] == "../../pairs.csv"
    assert str(tmp_path) not in run.config_file.read_text()
    monkeypatch.chdir(tmp_path)
    Path("project").rename("moved")
    assert plan("moved/runs/one").config.settings.data == str(tmp_path / "moved/pairs.csv")


def test_the_default_folder_is_found_by_its_command_alone_also_after_a_preset_changes(monkeypatch):
    begun = begin(None, **FLAGS)
    monkeypatch.setitem(presets._SMALL, "finetune_steps", 7)
    found = plan(None, **FLAGS)
    assert (found.run, found.config.settings) == (begun.run, begun.config.settings)
    without_seed = {name: value for name, value in FLAGS.items() if name != "seed"}
    for other in (without_seed, FLAGS | {"dropout": 0.3}, FLAGS | {"pretrain_epochs": 10.0}):
        assert plan(None, **other).is_new


@pytest.mark.parametrize("name", ["v1/lstm", "v2/lstm"])
def test_an_earlier_releases_default_folder_is_found_too(name, tmp_path):
    run = copy_of(name, tmp_path)
    config = read_json(run.config_file)
    config["settings"] |= {"source": "en", "target": "de"}
    write_json(run.config_file, config)
    folder = shutil.copytree(run.path, Path("runs/translation-demo-0b89fe"))
    given = {"embedding_size": 8, "encoder_size": 4, "hidden_size": 8, "vocabulary_size": 40}
    given |= {"learning_rate": 1e-30, "max_steps": 2, "beam_size": 1, "objective": "ce"}

    found = plan(None, **given)

    assert found.run.path == folder and found.config.settings.finetune_steps == 90
    assert plan(None, **given | {"max_steps": None}).is_new


def test_the_fluent_presets_old_round_does_not_count_as_asked_for(tmp_path):
    run = copy_of("v2/fluent", tmp_path)
    config = read_json(run.config_file)
    old = {"round_size": 2000, "finetune_steps": 150, "eval_every": 150}
    write_json(run.config_file, config | {"settings": config["settings"] | old})

    assert not old.keys() & set(RunConfig.read(run).flags)


def test_the_changelogs_flags_give_the_schedule_that_the_first_presets_had(tmp_path):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    flags = changelog[changelog.index("--objective=debleu --masks") :].split("`")[0].split()
    given = {}
    for name, _, value in (flag[2:].partition("=") for flag in flags):
        if value:
            given[name] = TranslationSettings.flags()[name](value)
        else:
            given[name.removeprefix("no")] = not name.startswith("no")
    found = dataclasses.asdict(TranslationSettings.resolve(data="any", **given))
    expected = json.loads((copy_of("v2/lstm", tmp_path).config_file).read_text())["settings"]
    expected |= {"finetune_steps": 120, "eval_every": 20}  # The stored run is the demo.
    names = ["masks", "finetune_steps", "finetune_learning_rate", "eval_every", "length_penalty"]
    assert all(found[name] == expected[name] for name in [*names, "feedback_gradient"])
    assert not any(
        found[n] for n in ("average_weights", "batch_by_source", "finetune_warmup_steps")
    )


@pytest.mark.parametrize(
    ("data_mode", "folder_mode", "file_mode"),
    [(0o600, 0o700, 0o600), (0o640, 0o750, 0o640), (0o644, 0o755, 0o644)],
)
def test_a_run_is_no_more_open_than_its_data(data, data_mode, folder_mode, file_mode):
    data.chmod(data_mode)
    new = plan("run", **FLAGS)
    new.run.path.mkdir()
    new.run.path.chmod(0o755)
    with claim_run(new.run, new.config.settings, new.is_new):
        assert stat.S_IMODE(new.run.path.stat().st_mode) == folder_mode
        write_lines(rows := new.run.reference_file("test.de"), ["eins 1"])
        rows.chmod(0o644)
    assert stat.S_IMODE(rows.stat().st_mode) == file_mode


def test_a_run_whose_trial_chose_cross_entropy_is_refused_a_control():
    begun = plan("run", data="pairs.csv", source="en")
    dataclasses.replace(begun.config, chosen_objective="ce").write(begun.run)
    with pytest.raises(InputError, match="no BLEU training to compare"):
        tf_debleu.train("translation", run_dir="run", control=True, verbose=False)
