"""A command means to a stored run what it meant when the run began."""

import dataclasses
import shutil
from pathlib import Path

import pytest

from tests.formats import record
from tf_debleu.api import options
from tf_debleu.api.claim import as_begun, claim_run
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.translation.settings import TranslationSettings

GIVEN = record.TINY | record.TRANSLATION | {"model": "lstm"}
STORED = RunFolder(Path(__file__).parent / "v2/lstm")


def meaning(given, run_dir=None):
    readings, _ = options.resolve(TranslationSettings, given, run_dir, print)
    return as_begun(readings, readings[-1], RunConfig.read(STORED).data_hashes, run_dir)


def test_a_named_folder_keeps_its_recipe_and_a_new_one_gets_the_newest(tmp_path):
    assert meaning(GIVEN, str(STORED.path)) == RunConfig.read(STORED).settings
    assert meaning(GIVEN, str(tmp_path)).recipe == 2


def test_a_run_in_the_default_folder_is_found_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = RunConfig.read(STORED)
    assert meaning(GIVEN).recipe == 2
    # Where the release that stored the run would have put it.
    folder = shutil.copytree(STORED.path, Path("runs/translation-demo-0b89fe"))

    with claim_run(None, meaning(GIVEN), config.data_hashes) as run:
        assert run.path == folder
    assert meaning(GIVEN | {"seed": 1}).recipe == 2


@pytest.mark.parametrize("objective", ["debleu", "reinforce"])
def test_the_first_recipe_has_none_of_the_later_settings(objective):
    found = dataclasses.asdict(TranslationSettings.resolve(data="x", objective=objective, recipe=1))
    expected = {"masks": "2:2,4:2,1:0", "finetune_steps": 120, "finetune_learning_rate": 1e-4}
    expected |= {"feedback_gradient": True, "average_weights": False, "sample_temperature": 1}
    assert expected.items() <= found.items()
