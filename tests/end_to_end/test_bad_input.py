"""Each mistake gets one line, before training starts, and leaves the user's files alone."""

import pytest

from tests.commands import command, python, refusal
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.style_vae.settings import VAESettings


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def lines(count):
    return "".join(f"line {number} .\n" for number in range(count))


@pytest.mark.parametrize(
    ("name", "files", "flags", "words"),
    [
        ("style_transfer", {}, ["--data=nowhere"], ["nowhere"]),
        ("style_transfer", {"train.0": "", "train.1": lines(50)}, [], ["train.0", "empty"]),
        ("style_transfer", {"train.0": lines(50)}, [], ["style"]),
        ("style_transfer", {}, ["--lambda_d=-1"], ["--lambda_d", "0 or more"]),
        ("style_transfer", {}, ["--lamda_d=1"], ["lamda_d"]),
        ("style_transfer", {}, ["--init_from=nowhere"], ["nowhere", "not a run folder"]),
        (
            "translation",
            {"train.de": lines(10), "train.en": lines(11)},
            ["--source=de", "--target=en"],
            ["train.de", "10", "train.en", "11"],
        ),
        ("style_transfer", {}, ["--init_from=x", "--lambda_c=0", "--lambda_d=0"], ["nothing"]),
        ("generate", {}, [], ["--run_dir"]),
        ("generate", {}, ["--run_dir=."], ["not a run folder"]),
    ],
)
def test_bad_input_gets_one_line(tmp_path, name, files, flags, words):
    data = [f"--data={write(tmp_path / 'data', files)}"] if files else []
    message = refusal(name, *data, *flags, cwd=tmp_path)
    assert all(word in message for word in words), message
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["thesis.txt", "config.json"])
def test_a_folder_holding_something_else_is_left_alone(tmp_path, name):
    write(tmp_path, {name: '{"mine": true}'})
    assert str(tmp_path) in refusal("style_transfer", f"--run_dir={tmp_path}")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: '{"mine": true}'}


def test_a_second_process_on_the_same_folder_is_refused(tmp_path):
    with claim_run(RunFolder(tmp_path), VAESettings.resolve(), True):
        assert "Another process" in refusal("style_transfer", f"--run_dir={tmp_path}", process=True)


@pytest.mark.parametrize(
    ("name", "flag"),
    [("style_transfer", "--lambda_d"), ("translation", "--objective"), ("generate", "--n_best")],
)
def test_help_lists_the_flags_without_importing_tensorflow(name, flag):
    assert flag in command(name, "--help").stdout
    assert " tensorflow" not in python("-X", "importtime", "-m", f"trainers.{name}", "-h").stderr
