"""Runs that earlier releases stored write the same text, and resume to the same losses.

`record.py` makes them. Only the public command and API are used, so the internals may change.
"""

import json
import shutil

import pytest

import tf_debleu
from tests.formats.copies import (
    HERE,
    RELEASES,
    expected_of,
    logged,
    run_command,
    unpack,
    untrained_text,
)

NAMES = sorted(
    path.parent.relative_to(RELEASES).as_posix() for path in RELEASES.glob("*/*/expected.json")
)
# Each run takes seconds to trace, so the others are marked slow.
QUICK_TO_GENERATE = {"b4cd64b/lstm", "b4cd64b/t5", "b4cd64b/style"}
QUICK_TO_RESUME = {"b4cd64b/lstm"}
ROUNDING = 2e-4  # Relative. It allows for another CPU, and not for another dropout mask.
# Untrained runs, from before `record.py` trained them. `v2` lacks keys that its format gained.
UNTRAINED = sorted(path.relative_to(HERE).as_posix() for path in HERE.glob("v*/*"))


def case(name, *values, quick):
    return pytest.param(name, *values, marks=[] if name in quick else [pytest.mark.slow])


def fields(row):
    """A row of `--n_best` or `--scores` is numbers and then a text, between tabs."""
    *numbers, text = row.split("\t")
    return [float(number) for number in numbers], text


@pytest.mark.parametrize("name", [case(name, quick=QUICK_TO_GENERATE) for name in NAMES])
def test_a_finished_run_writes_its_releases_text(name, tmp_path):
    run, expected = unpack(name, "finished", tmp_path), expected_of(name)
    lines, output = tmp_path / "lines.txt", tmp_path / "output.txt"
    lines.write_text("\n".join(expected["lines"]), "utf-8")

    for flags, rows in expected["generated"].items():
        files = (f"--run_dir={run}", f"--input={lines}", f"--output={output}", "--overwrite")
        run_command("generate", *files, *flags.split())

        tied = expected.get("tied", {})
        found = [fields(tied.get(row, row)) for row in output.read_text("utf-8").splitlines()]
        right = [fields(expected["mended"].get(row, row)) for row in rows]
        assert [text for _, text in found] == [text for _, text in right]
        assert [x for x, _ in found] == [pytest.approx(x, abs=2e-3) for x, _ in right]


@pytest.mark.parametrize(
    ("name", "way"),
    [
        case(name, ("folder_alone", "first_command")[number % 2], quick=QUICK_TO_RESUME)
        for number, name in enumerate(NAMES)
    ],
)
def test_a_stopped_run_resumes_to_its_releases_losses(name, way, tmp_path, monkeypatch):
    run, expected = unpack(name, "stopped", tmp_path), expected_of(name)
    trainer, *flags = expected["command"]
    monkeypatch.chdir(tmp_path)

    # A length penalty must now gain beyond noise, so the beam is compared at the release's.
    config_file = f"{expected['stopped_in']}/config.json"
    stopped, finished = (
        x / config_file for x in (run, unpack(name, "finished", tmp_path / "other"))
    )
    if (penalty := json.loads(finished.read_bytes()).get("chosen_length_penalty")) not in (None, 1):
        config = json.loads(stopped.read_bytes()) | {"chosen_length_penalty": penalty}
        stopped.write_text(json.dumps(config), "utf-8")

    # `--recipe` is gone, and the changelog says to resume such a run from its folder alone.
    flags = flags if way == "first_command" and "--recipe=1" not in flags else []
    run_command(trainer, *flags, f"--run_dir={run}", "--noscore_test")

    resumed = run / expected["stopped_in"]
    assert_holds(by_name(logged(resumed)), by_name(expected["metrics"]), ROUNDING)
    results, stored = tf_debleu.load(resumed).results, expected["results"]
    assert results["best"]["step"] == stored["best"]["step"]
    assert [x["steps"] for x in results["phases"]] == [x["steps"] for x in stored["phases"]]
    # The first release's translators had one reference for each row in their final scores.
    if not (name.startswith("39f7d50/") and trainer == "translation"):
        assert_holds(results["dev"], stored["dev"], ROUNDING)


def assert_holds(found, expected, tolerance):
    """Later releases may measure more."""
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, tolerance, 1e-5)


def by_name(metrics):
    return {(row["step"], row["phase"], row["name"]): row["value"] for row in metrics}


@pytest.mark.parametrize("name", UNTRAINED)
def test_an_untrained_run_writes_the_same_text(name, tmp_path, capfd):
    run = shutil.copytree(HERE / name, tmp_path / "run")
    line, expected = untrained_text(name)
    (tmp_path / "line.txt").write_text(line, "utf-8")
    style = ["--style=negative"] if run.joinpath("vocab/words.txt").exists() else []

    run_command(
        "generate", f"--run_dir={run}", f"--input={tmp_path}/line.txt", "--n_best=2", *style
    )

    found = [fields(row) for row in capfd.readouterr().out.splitlines()]
    assert found == [([1, pytest.approx(score, rel=1e-4, abs=1e-4)], x) for x, score in expected]
