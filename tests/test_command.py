import os
import subprocess
import sys
from pathlib import Path

import pytest
from absl import flags

from tests.commands import ROOT
from tf_debleu.commands import running

COMMAND = '''"""Say what happened."""
import os, signal, sys
from absl import flags
from tf_debleu.errors import InputError
from tf_debleu.api.environment import import_tensorflow
from tf_debleu.commands import running

flags.DEFINE_integer("foreign", 0, "A library's flag.", module_name="library")

FLAGS = [running.Flag("seed", int, "A shared flag.", 7, bounds=(0, 9))]
FLAGS += [running.Flag("do", str, "What to do.")]

def main(options, *arguments):
    if options.do == "refuse":
        raise InputError("a\\nb.txt is empty. Fill it.")
    if options.do == "open":
        open("missing.txt")
    if options.do == "interrupt":
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.raise_signal(signal.SIGINT)
    if options.do == "crash":
        raise ValueError("a bug")
    if options.do == "import":
        import_tensorflow()
        os.write(2, b"after")
    print(list(arguments))

running.run(running.Command(__doc__, FLAGS, main, "POSITIONAL" in os.environ), sys.argv[1:])
'''
# Logs as TensorFlow's C++ does, straight to the descriptor.
NOISY_TENSORFLOW = """import os, types
os.write(2, b"import noise\\n")
config = types.SimpleNamespace(list_physical_devices=lambda: os.write(2, b"device noise\\n"))
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "command.py").write_text(COMMAND)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}

    def call(*arguments, stdout=subprocess.PIPE, **environment):
        return subprocess.run(
            [sys.executable, "-m", "command", *arguments],
            cwd=tmp_path,
            env=inherited | {"PYTHONPATH": str(ROOT)} | environment,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )

    return call


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--do=refuse"], 1, "b.txt is empty. Fill it."),
        (["--do=open"], 1, "missing.txt"),
        (["--do=interrupt"], 130, "Interrupted"),
        (["--do=x", "--seeed=1"], 2, "Did you mean: seed"),
        (["--do=x", "--seed=one"], 2, "--seed=one"),
        (["--do=x", "stray"], 2, "Unexpected argument 'stray'"),
        (["--do"], 2, "--do"),
        (["--do=x", "--seed=10"], 2, "[0, 9]"),
        (["--do=x", "--foreign=1"], 2, "foreign"),
    ],
)
def test_a_failure_is_one_line(command, arguments, status, message):
    result = command(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert message in line


def test_each_call_starts_from_the_defaults_and_leaves_absls_global_flags_alone():
    seen, table = [], [running.Flag("repeated", list, "Any values.")]
    command = running.Command("", table, lambda options: seen.append(options.repeated))
    for arguments in (["--repeated=a", "--repeated=b"], ["--repeated=c"], []):
        running.run(command, arguments)
    assert seen == [["a", "b"], ["c"], None]
    assert "repeated" not in flags.FLAGS


def test_a_bug_keeps_its_traceback(command):
    result = command("--do=crash")
    assert result.returncode == 1
    assert "Traceback" in result.stderr


def test_arguments_may_stand_on_both_sides_of_flags(command):
    result = command("a", "--do=x", "b", POSITIONAL="1")
    assert (result.returncode, result.stdout) == (0, "['a', 'b']\n")


def test_help_shows_the_docstring_and_only_our_flags(command):
    result = command("--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("Say what happened.")
    assert "What to do." in result.stdout
    assert "A shared flag. (default: '7')" in result.stdout
    assert "foreign" not in result.stdout


def test_a_closed_pipe_ends_the_command_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        result = command("--do=x", stdout=pipe)
    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_named_in_one_line(command):
    with Path("/dev/full").open("w") as full:
        result = command("--help", stdout=full)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "Cannot write standard output (No space left" in line


def test_start_up_noise_is_hidden_unless_asked_for(command, tmp_path):
    (tmp_path / "tensorflow.py").write_text(NOISY_TENSORFLOW)
    assert command("--do=import").stderr == "after"
    assert "device noise" in command("--do=import", TF_CPP_MIN_LOG_LEVEL="0").stderr


def test_a_failed_import_shows_its_log_and_its_error(command, tmp_path):
    (tmp_path / "tensorflow.py").write_text(NOISY_TENSORFLOW + "raise ImportError('no library')")
    result = command("--do=import")
    assert result.returncode == 1
    assert "import noise" in result.stderr
    assert "ImportError: no library" in result.stderr
