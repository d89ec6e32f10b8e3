"""Running the project's commands as a user would."""

import contextlib
import io
import logging
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def python(*arguments, stdin="", cwd=ROOT, check=True):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        input=stdin,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        encoding="utf-8",
    )
    assert not check or result.returncode == 0, result.stderr[-3000:]
    return result


def command(name, *flags, stdin="", cwd=ROOT, check=True, process=False):
    """Calls a command in this process, which saves importing TensorFlow again.

    Ask for a `process` to test what only a new one shows: variables that libraries read when they
    are imported, locks, or that TensorFlow's C++ logs nothing.
    """
    if process:
        return python("-m", f"trainers.{name}", *flags, stdin=stdin, cwd=cwd, check=check)
    # Imported here, since the losses' tests use this module without the commands' dependencies.
    from tf_debleu.commands import main

    arguments, status = [name, *map(str, flags)], 0
    contents = {"stdin": stdin.encode(), "stdout": b"", "stderr": b""}
    streams = {
        stream: io.TextIOWrapper(io.BytesIO(data), "utf-8", write_through=True)
        for stream, data in contents.items()
    }
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ),  # Later processes must not inherit what the command sets.
        mock.patch.multiple(sys, **streams),
        _warnings_on_stderr(),
    ):
        try:
            main(arguments)
        except SystemExit as stopped:
            status = stopped.code
    stdout, stderr = (streams[x].buffer.getvalue().decode() for x in ("stdout", "stderr"))
    assert not check or status == 0, stderr[-3000:]
    return subprocess.CompletedProcess(arguments, status, stdout, stderr)


def refusal(name, *flags, **options):
    """The one line with which a command refuses its input."""
    result = command(name, *flags, check=False, **options)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line


@contextlib.contextmanager
def _warnings_on_stderr():
    """pytest collects the warnings and log records that a user would see on standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setLevel(logging.WARNING)
    with warnings.catch_warnings(), mock.patch.object(logging.root, "handlers", [handler]):
        for hidden_by_default in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden_by_default)
        warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
        yield
