"""The data sets that `--data` knows by name."""

from collections.abc import Mapping
from pathlib import Path

from tf_debleu.corpora.files import Notify
from tf_debleu.errors import InputError

LABELLED: dict[str, object] = {}
PARALLEL: dict[str, object] = {}


def locate(data: str, known: Mapping[str, object], notify: Notify) -> Path:
    path = Path(data).expanduser()
    if not data or not path.exists():
        raise InputError(f"--data={data} does not exist. Give a folder or a table.")
    return path
