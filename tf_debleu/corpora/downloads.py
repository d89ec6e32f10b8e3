"""The published data sets that `--data` knows by name, and their download into the cache."""

import contextlib
import hashlib
import os
import tarfile
import tempfile
import zlib
from pathlib import Path

from tf_debleu.corpora.files import Notify
from tf_debleu.errors import InputError

LABELLED = ("yelp",)
# With the default source and target.
PARALLEL = {"multi30k": ("de", "en"), "iwslt14": ("de", "en"), "iwslt15": ("en", "vi")}
_CREDITS = {
    "yelp": "Li et al. 2018, with rewrites from Luo et al. 2019",
    "multi30k": "Elliott et al. 2016 and 2017, for non-commercial research",
    "iwslt14": "Cettolo et al. 2014",
    "iwslt15": "Cettolo et al. 2015, as prepared by Luong and Manning 2015; CC BY-NC-ND",
}

_SERVER = "https://raw.githubusercontent.com"
_YELP = "lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/yelp"
_YELP_REWRITES = "luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp"
_MULTI30K = "multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/tok"
_IWSLT14 = "pcyin/pytorch_nmt/bf28dae8a4c71e1f3f3fcb51e989fab905886f44/data"
_IWSLT15 = "stefan-it/nmt-en-vi/93193ddf269449c98495e3455b2bb261b4851234/data"
# Data set -> folder on the server -> file -> its Git blob id, as `git ls-tree` shows it.
_FILES = {
    "yelp": {
        _YELP: {
            "sentiment.train.0": "e99b47df0b0ff84de07ea931769a2b5bb3325ac1",
            "sentiment.train.1": "3e8e85b9d6b0b50f26541674d280fbd7c88ee2f8",
            "sentiment.dev.0": "6a3b1edc58b7af4ccf8f1ebb524ae11c4d683ce5",
            "sentiment.dev.1": "42b3eb75504547c985b3dcfecace0729ab272ace",
            "sentiment.test.0": "2644815d5cff0683587f8890337761642ae8ca2b",
            "sentiment.test.1": "248f90c61f8c20cb680bc507f587ad75b479c590",
        },
        _YELP_REWRITES: {
            "reference0.0": "5b302defbbb23f796b405c71580e69afa92e10d1",
            "reference0.1": "7405c42567426f8d7f48c736ea094034ff708a94",
            "reference1.0": "c77deefbeec2686f71c795a116cd943c96410ca4",
            "reference1.1": "af50fb44d440311dbb6fdd282eee5accca9ea805",
            "reference2.0": "07b87afa334f9517f68efbb05ee1170e15208f08",
            "reference2.1": "dd31317e54abab3d651562e77d93fe7bf6dd3e3a",
            "reference3.0": "d83986c72f77d40e3f30c97682bd62268ab5584f",
            "reference3.1": "6e8743c1c111c8e586757fc74cd853b80a99ee0e",
        },
    },
    "multi30k": {
        _MULTI30K: {
            "train.lc.norm.tok.de": "11b78d683a4b828112b7669db5cadad3fb4e85db",
            "train.lc.norm.tok.en": "c32171861a73baa8e03addf4ce68a171e5accb8e",
            "train.lc.norm.tok.fr": "30daf88ff290be782913d9fe6a5b483082f9f509",
            "val.lc.norm.tok.de": "c6857bc2d0677816724f2b1824716561680a04b2",
            "val.lc.norm.tok.en": "92e57fca89d138f53e63344e060b1537447ee0c2",
            "val.lc.norm.tok.fr": "728e7389ed4a42aa5a3eba3730b2344a9997bc07",
            "test_2016_flickr.lc.norm.tok.de": "d21afb3363f4d61e9fc5ef3044c903b44935d241",
            "test_2016_flickr.lc.norm.tok.en": "3cfeb6d491272cda612d6c22ff4ca428ba2bdd40",
            "test_2016_flickr.lc.norm.tok.fr": "bda7341eb67e6378ac27c6edf7718dd9d17e5575",
        },
    },
    "iwslt14": {
        _IWSLT14: {
            "train.de-en.de": "74772eeadbc0ec23795ebc3c1cde21beda730ce0",
            "train.de-en.en": "911261df193f8aff8ebe475ee9abfc3ef78539ae",
            "valid.de-en.de": "a8f887906bd4b1cb40c2cafdbcfaddf7e9d55bbf",
            "valid.de-en.en": "6480b1c4ded3fc7ef6fcab34bb762d4ca10629e9",
            "test.de-en.de": "4b0e83e063d51ad9bddc91a540ef8933b2b300de",
            "test.de-en.en": "6c25720daee26ea004a8aeeb9b5c785a84ba3de4",
        },
    },
    "iwslt15": {
        _IWSLT15: {
            "train-en-vi.tgz": "76ce2671526e0b05a9422020820e656b6e2a1472",
            "dev-2012-en-vi.tgz": "cd22909b078747a13aeed7fb134de8d5ad7c5151",
            "test-2013-en-vi.tgz": "39b3722a15dbf07e9a112be4051b2884b1bb0f3f",
        },
    },
}


def fetch(data_set: str, notify: Notify) -> Path:
    """The data set's folder in the cache, after downloading the files that it lacks."""
    folder = _cache() / data_set
    if _missing(data_set, folder):
        notify(f"Downloading {data_set} ({_CREDITS[data_set]}) to {folder}.")
    try:
        for url, files in _missing(data_set, folder).items():
            _download(url, files, folder)
    except (OSError, ValueError) as error:
        missing = _missing(data_set, folder)
        wanted = "; ".join(f"{', '.join(files)} from {url}" for url, files in missing.items())
        raise InputError(
            f"Cannot download {data_set} ({' '.join(str(error).split())}). Try again, or put these "
            f"files in {folder} (TF_DEBLEU_CACHE moves it): {wanted}"
        ) from error
    return _unpacked(folder) if data_set == "iwslt15" else folder


def _unpacked(folder: Path) -> Path:
    """Unpacks each `<split>-*.tgz` into `text/<split>`, which appears only when all are whole."""
    import pooch

    if not (text := folder / "text").exists():
        try:
            with tempfile.TemporaryDirectory(dir=folder) as partial:
                for archive in folder.glob("*.tgz"):
                    inner = Path(Path(partial).name, "text", archive.name.split("-")[0])
                    pooch.Untar(extract_dir=inner)(str(archive), "download", None)
                with contextlib.suppress(OSError):  # Another process may have been quicker.
                    Path(partial, "text").rename(text)
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise InputError(
                f"Cannot unpack the archives in {folder}. Check that it can be written to, "
                "or delete them to download them again."
            ) from error
    return text


def _cache() -> Path:
    if chosen := os.environ.get("TF_DEBLEU_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf-debleu"


def _missing(data_set: str, folder: Path) -> dict[str, dict[str, str]]:
    """URL of a folder -> name -> blob id, for the files that are not yet in `folder`."""
    present = {path.name for path in folder.glob("*")}
    return {
        f"{_SERVER}/{remote}/": missing
        for remote, files in _FILES[data_set].items()
        if (missing := {name: files[name] for name in files if name not in present})
    }


def _download(base_url: str, blob_ids: dict[str, str], folder: Path) -> None:
    import pooch

    def download_and_check(url: str, temporary: str, _: object) -> None:
        """pooch has no algorithm for Git's blob ids. It tries again after a ValueError."""
        Path(temporary).unlink()  # Only its owner could read it, and users may share a cache.
        pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16)(url, temporary, None)
        name, content = url.removeprefix(base_url), Path(temporary).read_bytes()
        if hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() != blob_ids[name]:
            raise ValueError(f"{name} arrived with the wrong checksum")

    cache = pooch.Pooch(folder, base_url, dict.fromkeys(blob_ids), retry_if_failed=3)
    for name in blob_ids:
        cache.fetch(name, downloader=download_and_check)
