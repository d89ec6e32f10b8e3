"""Turns `--data` into a path, downloading a named data set into the cache the first time."""

import hashlib
import http.client
import os
import tempfile
import urllib.request
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from tf_debleu.corpora.catalogue import DataSet, Source
from tf_debleu.corpora.files import Notify
from tf_debleu.errors import InputError
from tf_debleu.run_folder import replacing

_SERVER = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


def describe(data: object) -> str:
    """What messages call `--data`."""
    return "The demo" if data is None else data if isinstance(data, str) else "The data"


def locate(data: str, known: Mapping[str, DataSet], notify: Notify) -> Path:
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
                _download(_url(source) + name, blob_id, folder / name)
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


def _download(url: str, blob_id: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = bytearray()
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        tqdm(desc=path.name, total=response.length, unit="B", unit_scale=True) as bar,
    ):
        while block := response.read(1 << 16):
            content += block
            bar.update(len(block))
    if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != blob_id:
        raise OSError(f"{path.name} arrived with the wrong checksum")
    # Workers that share a cache download at the same time, so each writes in its own folder.
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        with replacing(Path(scratch, path.name)) as file:
            file.write(content)
        Path(scratch, path.name).replace(path)
