"""Turns `--data` into tables or a folder, downloading a named data set the first time."""

import hashlib
import http.client
import os
import tempfile
import urllib.request
import zipfile
from collections.abc import Mapping
from pathlib import Path

import tenacity
from tqdm import tqdm

from tf_debleu.corpora.catalogue import DataSet, Source
from tf_debleu.corpora.files import Notify, Reader
from tf_debleu.corpora.folders import Folder
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.corpora.tables import Tables
from tf_debleu.errors import InputError
from tf_debleu.runs.files import replacing

_SERVER = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


def describe(data: object) -> str:
    """What messages call `--data`."""
    return "The demo" if data is None else data if isinstance(data, str) else "The data"


def find(data: str | MemoryData, known: Mapping[str, DataSet], reader: Reader) -> Tables | Folder:
    if not isinstance(data, str):
        return list(data.items())
    path = _locate(data, known, reader.notify)
    if path.is_dir():
        folder = Folder(path, reader)
    elif not path.is_file():
        raise InputError(f"--data={data} is a pipe, but is read twice. Save it to a file.")
    elif path.suffix.lower() == ".zip":
        try:
            folder = Folder(zipfile.Path(path), reader)
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot open {path}: {error}. Copy or pack it again.") from error
    else:
        return [(None, path)]
    return folder.tables() or folder


def _locate(data: str, known: Mapping[str, DataSet], notify: Notify) -> Path:
    path = Path(os.path.expanduser(data))  # noqa: PTH111 (Path's own fails on an unknown user.)
    exists = bool(data) and os.path.exists(path)  # noqa: PTH110 (Path's own can raise.)
    if data not in known:
        if not exists:
            raise InputError(
                f"--data={data} does not exist. Give a folder, a table, or {' or '.join(known)}; "
                "or leave it out for a demo."
            )
        return path
    if exists:
        notify(f"--data={data} is the published data set; for the local one, use --data=./{data}.")
    folder = _cache() / data
    if missing := _missing(known[data], folder):
        notify(f"Downloading {data} ({known[data].credit}) to {folder}.")
    try:
        for source in missing:
            for name, blob_id in source.files.items():
                _store(folder / name, _url(source) + name, blob_id)
    except (OSError, http.client.HTTPException) as error:
        wanted = "; ".join(
            f"{', '.join(source.files)} from {_url(source)}"
            for source in _missing(known[data], folder)
        )
        raise InputError(
            f"Cannot download {data} ({' '.join(str(error).split())}). Try again, or put these "
            f"files in {folder} (TF_DEBLEU_CACHE moves it): {wanted}"
        ) from error
    return folder


def _cache() -> Path:
    if chosen := os.environ.get("TF_DEBLEU_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-debleu"


def _missing(data_set: DataSet, folder: Path) -> list[Source]:
    present = {path.name for path in folder.glob("*")}
    sources = (
        source._replace(files={n: blob for n, blob in source.files.items() if n not in present})
        for source in data_set.sources
    )
    return [source for source in sources if source.files]


def _url(source: Source) -> str:
    return f"{_SERVER}/{source.repository}/{source.commit}/{source.folder}/"


def _store(path: Path, url: str, blob_id: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Workers that share a cache download at the same time, so each writes in its own folder.
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        with replacing(Path(scratch, path.name)) as file:
            file.write(_download(url, blob_id, path.name))
        Path(scratch, path.name).replace(path)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type((OSError, http.client.HTTPException)),
    stop=tenacity.stop_after_attempt(4),
    wait=tenacity.wait_exponential(0.5),
    reraise=True,
)
def _download(url: str, blob_id: str, name: str) -> bytes:
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        tqdm.wrapattr(response, "read", response.length, desc=name) as shown,
    ):
        content = b"".join(iter(lambda: shown.read(1 << 16), b""))
    if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != blob_id:
        raise OSError(f"{name} arrived with the wrong checksum")
    return content
