"""Stored runs as tests' material, since they need no training."""

import shutil
from pathlib import Path

from tf_debleu.runs.folder import RunFolder


def copy_of(name, folder):
    """`name` is such as `v2/style`."""
    return RunFolder(shutil.copytree(Path(__file__).parent / name, folder / "run"))
