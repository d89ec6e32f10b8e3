"""Running the project's commands as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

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


def command(name, *flags, **options):
    return python("-m", f"trainers.{name}", *flags, **options)


def refusal(name, *flags, **options):
    """The one line with which a command refuses its input."""
    result = command(name, *flags, check=False, **options)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    return line
