"""Output files under two writers, a killed writer and a full disk."""

import contextlib
import errno
import os
import resource
import stat
import subprocess
import sys
import types
from pathlib import Path

import pytest

from tests.commands import ROOT, command, python, refusal
from tests.formats.copies import copy_of
from tests.reports.folders import make_run
from tf_debleu.api.stored_run import StoredRun
from tf_debleu.errors import InputError
from tf_debleu.reports import comparison
from tf_debleu.runs.files import remove_partial_files, replacing, updating, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.failures import explained_failures

# `generate`, with a model that copies its lines and needs no TensorFlow.
COPYING = """
import types
from tf_debleu.api.stored_run import StoredRun
from tf_debleu.commands import main
copy = lambda line: [types.SimpleNamespace(text=line, reasons=())]
StoredRun.n_best = lambda _, lines, search: [*map(copy, lines)]
main()
"""


def names(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def copied(lines):
    return [[types.SimpleNamespace(text=line, reasons=())] for line in lines]


@pytest.fixture
def run_flag(tmp_path_factory):
    return f"--run_dir={copy_of('v2/lstm', tmp_path_factory.mktemp('stored')).path}"


@pytest.mark.parametrize(
    ("flags", "status", "kept"), [([], 1, "second\n"), (["--overwrite"], 0, "first\n")]
)
def test_two_generates_at_once_each_write_whole_or_fail(
    flags, status, kept, run_flag, tmp_path, monkeypatch
):
    output = tmp_path / "out.txt"
    arguments = ("generate", run_flag, f"--output={output}", *flags)

    def n_best(_, lines, search):
        if lines == ["first"]:  # The second command starts and ends while the first one decodes.
            command(*arguments, stdin="second")
            assert output.read_text() == "second\n"
        return copied(lines)

    monkeypatch.setattr(StoredRun, "n_best", n_best)
    first = command(*arguments, stdin="first", check=False)

    assert (first.returncode, output.read_text(), names(tmp_path)) == (status, kept, {"out.txt"})
    assert [f"has just made {output}" in x for x in first.stderr.splitlines()] == [True] * status


def test_a_writer_never_publishes_the_unfinished_file_of_a_later_one(tmp_path):
    path = tmp_path / "out.txt"
    with contextlib.ExitStack() as later:
        with replacing(path) as first:
            first.write(b"first")
            second = later.enter_context(replacing(path))
        assert path.read_bytes() == b"first"
        second.write(b"second")
    assert (path.read_bytes(), names(tmp_path)) == (b"second", {"out.txt"})


def test_two_updates_of_a_folder_do_not_share_their_files(tmp_path):
    with updating(tmp_path / "export") as first:
        write_lines(first / "a", ["first"])
        with updating(tmp_path / "export") as second:
            write_lines(second / "b", ["second"])
        assert names(tmp_path / "export") == {"b"}
    assert names(tmp_path) == {"export", "export/a", "export/b"}


def test_a_disk_without_hard_links_still_gets_new_files_and_keeps_old_ones(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    path = tmp_path / "out.txt"
    refused = pytest.raises(InputError, match="has just made")
    with refused, replacing(path, overwrite=False), replacing(path, overwrite=False) as file:
        file.write(b"whole")
    assert (path.read_bytes(), names(tmp_path)) == (b"whole", {"out.txt"})


@pytest.mark.parametrize("step", ["require_writable", "write_page"])
def test_compare_keeps_a_file_that_appears_while_it_works(step, tmp_path, monkeypatch):
    run, page = make_run(tmp_path / "run"), tmp_path / "page.html"
    original = getattr(comparison, step)

    def after_another_program(*arguments, **options):
        page.write_text("mine")
        original(*arguments, **options)

    monkeypatch.setattr(comparison, step, after_another_program)
    assert str(page) in refusal("compare", run.path, f"--output={page}")
    assert page.read_text() == "mine"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_new_file_has_the_mode_that_the_umask_gives(overwrite, tmp_path):
    before = os.umask(0o027)
    try:
        with replacing(tmp_path / "new", overwrite=overwrite):
            pass
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


def test_what_a_killed_writer_leaves_is_removed_and_nothing_else(tmp_path):
    for name in ("checkpoints/last.npz", "notes.partial", ".lock"):
        write_lines(tmp_path / name, ["kept"])
    before = names(tmp_path)
    script = """
import pathlib, signal
from tf_debleu.runs.files import replacing, updating
with replacing(pathlib.Path("checkpoints/last.npz")), updating(pathlib.Path("export")) as new:
    with replacing(new / "variables/data"):
        signal.raise_signal(signal.SIGKILL)
"""
    python("-c", script, cwd=tmp_path, check=False)
    assert len(names(tmp_path) - before) == 4

    remove_partial_files(tmp_path)

    assert names(tmp_path) == before


@pytest.mark.parametrize("count", [500, 50_000], ids=["within a buffer", "beyond it"])
@pytest.mark.parametrize("to_file", [False, True])
def test_generate_names_what_it_has_no_room_for(to_file, count, run_flag, tmp_path):
    output = tmp_path / "out.txt"
    output.write_text("mine")
    flags = [f"--output={output}", "--overwrite"] if to_file else []
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (100, 100))"
    with (tmp_path / "stdout").open("w") as stdout:
        result = subprocess.run(
            [sys.executable, "-B", "-c", limit + COPYING, "generate", run_flag, *flags],
            input="a\n" * count,
            cwd=ROOT,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"Cannot write {output if to_file else 'standard output'} (File too large)" in line
    assert (output.read_text(), names(tmp_path)) == ("mine", {"out.txt", "stdout"})


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG])
def test_a_full_disk_names_the_file_and_a_training_still_recognises_it(code, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    advice = pytest.raises(InputError, match="no room left")
    with advice as raised, explained_failures(RunFolder(tmp_path), "auto"):
        write_lines(tmp_path / "vocab.txt", ["word"])
    assert raised.value.__cause__.filename == str(tmp_path / "vocab.txt")
    assert not names(tmp_path)
