"""`generate` among pipes and other people's files."""

import contextlib
import dataclasses
import os
import queue
import subprocess
import sys
import threading

import pytest

import tf_debleu
from tests.commands import ROOT, command, refusal
from tests.formats.copies import copy_of, unpack
from tf_debleu.api.stored_run import StoredRun
from tf_debleu.commands.streaming import batches_of_lines
from tf_debleu.corpora.files import MAX_LINE_LENGTH, read_lines
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Candidate
from tf_debleu.runs.config import RunConfig

PATIENCE = 300


@pytest.fixture
def start(tmp_path):
    run, started = copy_of("v2/style", tmp_path), []

    def start(*flags):
        flags = (f"--run_dir={run.path}", "--style=positive", *flags)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        arguments = [sys.executable, "-m", "trainers.generate", *flags]
        started.append(subprocess.Popen(arguments, cwd=ROOT, bufsize=0, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_a_pipe_is_answered_line_by_line_in_rows_of_three_fields(start):
    process, rows = start("--n_best=1"), queue.Queue()
    threading.Thread(target=lambda: [*map(rows.put, process.stdout)], daemon=True).start()
    lines = ["the\tfood\twas\tzork\t.", "", "a\vb\u2028c\td ."]
    for number, line in enumerate(lines, 1):
        process.stdin.write(f"{line}\n".encode())
        (row,) = rows.get(timeout=PATIENCE).decode().splitlines()
        found, score, text = row.split("\t")
        assert int(found) == number and float(score) <= 0 and bool(text) == bool(line)

    process.stdin.write(b"x" * (MAX_LINE_LENGTH + 9000))  # The line has no end, nor has the pipe.
    assert process.wait(PATIENCE) == 1
    assert b"line 4, is longer than" in process.stderr.read()


def test_a_fault_of_the_run_ends_the_command_while_its_pipe_is_open(start, tmp_path):
    (tmp_path / "run/vocab/words.txt").write_text("")
    process = start()
    process.stdin.write(b"the food .\n")
    assert process.wait(PATIENCE) == 1
    (line,) = process.stderr.read().splitlines()
    assert b"words.txt" in line


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pipe_gives_the_lines_that_a_file_does(encoding, tmp_path):
    lines = [f"cafe\u0301\t{number} " if number % 7 else "" for number in range(9000)]
    data = "\r\n".join([*lines, "", "", ""]).encode(encoding)
    (tmp_path / "file").write_bytes(data)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(data,), daemon=True).start()
    batches = [*batches_of_lines(tmp_path / "pipe", None)]
    assert len(batches) > 1
    assert [line for batch in batches for line in batch] == read_lines(tmp_path / "file")


def test_the_lines_of_a_pipe_before_a_bad_one_are_still_given(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(b"one\ntwo\na\0b\n",), daemon=True).start()
    lines = []
    with pytest.raises(InputError, match="line 3"):
        for batch in batches_of_lines(pipe, None):
            lines += batch
    assert lines == ["one", "two"]


@pytest.mark.parametrize("output", ["run/config.json/out.txt", "x" * 300, "loop"])
def test_an_output_that_cannot_be_written_is_refused_before_any_line_is_read(
    start, output, tmp_path
):
    (tmp_path / "loop").symlink_to("loop")
    process = start(f"--output={tmp_path / output}", "--overwrite")
    assert process.wait(PATIENCE) == 1
    (line,) = process.stderr.read().decode().splitlines()
    assert f"--output={tmp_path / output}" in line


def test_a_failure_leaves_the_old_output(tmp_path):
    run, output = copy_of("v2/lstm", tmp_path), tmp_path / "out.txt"
    output.write_text("mine")
    flags = (f"--run_dir={run.path}", f"--output={output}", "--overwrite")
    assert "binary" in refusal("generate", *flags, stdin="a\0b\n")
    assert output.read_text() == "mine" and set(tmp_path.iterdir()) == {output, run.path}


def test_marked_lines_are_counted_and_shown_and_fenced_code_is_left_alone(tmp_path, monkeypatch):
    searches = []

    def n_best(_, lines, search):
        searches.append(search)
        return [[Candidate(x.upper(), 0.0, tuple(x.split()[1:]))] for x in lines]

    monkeypatch.setattr(StoredRun, "n_best", n_best)
    run = unpack("b4cd64b/lstm", "finished", tmp_path)
    flags = ("generate", f"--run_dir={run}", f"--input={tmp_path}/in.md")
    (tmp_path / "in.md").write_text("a\nb digits loop\n```\nc loop\n```\nd truncated\n")
    plain = command(*flags)
    shown = command(*flags, "--checks", "--length_penalty=0.5", "--nosplit_sentences")
    assert plain.stdout == "A\nB DIGITS LOOP\n```\nc loop\n```\nD TRUNCATED\n"
    assert "marked 2 of 6 lines (digits 1, loop 1, truncated 1)" in plain.stderr
    assert shown.stdout.splitlines()[:2] == ["\tA", "digits,loop\tB DIGITS LOOP"]
    assert [search[-2:] for search in searches] == [(None, None), (0.5, False)]
    assert "Give 0 to 10" in refusal(*flags, "--length_penalty=nan")

    loaded = tf_debleu.load(run)
    assert loaded.generate([" a\nloop"], checks=True) == [(" A\nLOOP", ("loop",))]
    with pytest.warns(UserWarning, match="1 of 2 texts are longer"):
        loaded.generate(["a", "b truncated"])


def test_only_moses_text_is_unescaped_and_fenced_code_gives_no_address_back(tmp_path, monkeypatch):
    class Shouter:
        def searching_with(self, *_):
            return contextlib.nullcontext()

        def n_best(self, lines, *_):
            return [[Candidate(x.upper().replace("JO@A.ORG", "X"), 0.0, ())] for x in lines]

    run = unpack("b4cd64b/lstm", "finished", tmp_path)
    config = dataclasses.replace(
        StoredRun(run).config, data_was_escaped=True, unprotected=["email"]
    )
    monkeypatch.setattr(RunConfig, "read", lambda _: config)
    monkeypatch.setattr(StoredRun, "generator", Shouter())
    (tmp_path / "in.md").write_text("it &apos;s\nType &lt;b&gt;\n```\nTo: jo@a.org\nls\n```\n")
    (tmp_path / "in.po").write_text('msgid "it &apos;s"\nmsgstr ""\n')
    text, po = (
        command("generate", f"--run_dir={run}", f"--input={tmp_path}/in.{suffix}").stdout
        for suffix in ("md", "po")
    )
    assert text == "IT 'S\nTYPE &LT;B&GT;\n```\nTO: X\nls\n```\n"
    assert 'msgstr "IT &APOS;S"' in po
