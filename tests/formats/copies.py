"""Copies of stored runs, for tests that need a run and no training. See `record.py`."""

import json
import runpy
import shutil
import sys
import tarfile
from pathlib import Path
from unittest import mock

from absl import logging  # noqa: F401  Its flags must exist before `flagsaver` lists them.
from absl.testing import flagsaver

HERE = Path(__file__).resolve().parent
RELEASES, INPUTS = HERE / "releases", HERE / "inputs"
# Where the stored configs say that their models and starting runs lay.
PROJECT = Path("/home/user/project")


def copy_of(name, folder):
    """`name` is such as `v2/style`."""
    # Here, so that `record.py` can choose which release is imported.
    from tf_debleu.runs.folder import RunFolder

    return RunFolder(shutil.copytree(HERE / name, folder / "run"))


def untrained_text(name):
    """A line, and the texts and scores that the run `name`, such as `v2/style`, writes for it."""
    ((line, expected),) = json.loads((HERE / name / "expected.json").read_text("utf-8")).items()
    # A mended fault: these releases placed the unknown word "food" by counting, not by context.
    old, new = "disgusting food bad disgusting", "disgusting bad disgusting food"
    return line, [(x.replace(old, new) if "style" in name else x, score) for x, score in expected]


def expected_of(name):
    """`name` is such as `b4cd64b/lstm`."""
    return json.loads((RELEASES / name / "expected.json").read_text("utf-8"))


def unpack(name, form, folder):
    """Returns `folder/form`, where `form` is `stopped` or `finished`.

    `folder` also gets the run's data and model, so that its command works from there.
    """
    with tarfile.open(RELEASES / name / "runs.tar.xz", "r:xz") as tar:
        for member in tar:
            if Path(member.name).parts[0] == form:
                tar.extract(member, folder, filter="data")
    shutil.copytree(INPUTS, folder, dirs_exist_ok=True)
    # Both forms were trained as `finished`, which a control names as its start.
    move_project(folder / form, PROJECT / "finished", folder / form)
    move_project(folder / form, PROJECT, folder)
    return folder / form


def move_project(run, old, new):
    """Changes the absolute paths in the configs of `run` and its control."""
    for config in run.rglob("config.json"):
        config.write_bytes(config.read_bytes().replace(bytes(old), bytes(new)))


def logged(run):
    """The run's metrics, without the times, which no two runs have in common."""
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [row for row in rows if row["name"] != "train/seconds"]


def run_command(name, *flags):
    """`python -m trainers.NAME FLAGS` in this process. Every release has that command."""
    with flagsaver.flagsaver(), mock.patch.object(sys, "argv", [name, *flags]):
        runpy.run_module(f"trainers.{name}", run_name="__main__")
