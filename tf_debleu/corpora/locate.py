"""From the value of `--data` to the tables or the folder of text files that it means."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

from tf_debleu.corpora import downloads
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.tables import Tables
from tf_debleu.errors import InputError


def describe(data: object) -> str:
    """What messages call the data."""
    return "The demo" if data is None else data if isinstance(data, str) else "The data"


def locate(data: str | MemoryData, published: Mapping[str, str], reader: Reader) -> Tables | Folder:
    """`published` maps the names of the task's published data sets to their credits."""
    if not isinstance(data, str):
        return list(data.items())
    # pathlib's versions of these raise for an unknown user, or a name that is too long.
    path = Path(os.path.expanduser(data))  # noqa: PTH111
    exists = bool(data) and os.path.exists(path)  # noqa: PTH110
    if data in published:
        if exists:
            reader.notify(
                f"--data={data} is the published data set; for the local one, use --data=./{data}."
            )
        path = downloads.fetch(data, published[data], reader.notify)
    elif not exists:
        raise InputError(
            f"--data={data} does not exist. Give a folder, a table, or {' or '.join(published)}; "
            "or leave it out for a demo."
        )
    if path.is_dir():
        folder = Folder(path, reader.notify)
    elif not path.is_file():
        raise InputError(f"--data={data} is a pipe, but is read twice. Save it to a file.")
    elif path.suffix.lower() == ".zip":
        try:
            folder = Folder(zipfile.Path(path), reader.notify)
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot open {path}: {error}. Copy or pack it again.") from error
    else:
        return [(None, path)]
    return folder.tables() or folder
