"""The files of a pretrained model: in a folder, or fetched from the Hugging Face Hub.

Only JSON, a tokenizer's tables and safetensors are read, so no code comes with a model.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors

from tf_debleu.errors import InputError
from tf_debleu.registry import ARCHITECTURES, MODELS, Architecture
from tf_debleu.runs.files import replacing
from tf_debleu.runs.folder import RunFolder

HUB = "hf://"
CONFIG_FILE, TOKENIZER_FILE = "config.json", "tokenizer.json"
_WEIGHTS_FILE, _INDEX_FILE = "model.safetensors", "model.safetensors.index.json"


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """`name` is `hf://OWNER/NAME` or a path. `folder` has the model's config and tokenizer."""

    name: str
    folder: Path
    config: dict[str, Any]

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        """Fetches and checks all but the weights."""
        if not name.startswith(HUB) and not Path(name).is_dir():
            raise InputError(
                f"--model={name} cannot be used. Give one of {', '.join(MODELS)}, "
                f"{HUB}OWNER/NAME, or the folder of a pretrained model."
            )
        path = _required(name, CONFIG_FILE)
        files = cls(name, path.parent, read_model_json(path))
        kind = files.config.get("model_type")
        if "format_version" in files.config:
            raise InputError(f"{name} is a run, not a pretrained model. Give it as --init_from.")
        if not isinstance(kind, str) or kind not in ARCHITECTURES:
            raise InputError(
                f"{name} has the architecture {kind!r}, which is not supported. "
                f"Choose a model of the type {' or '.join(ARCHITECTURES)}."
            )
        files._check_tokenizer()
        return files

    @classmethod
    def of_run(cls, run: RunFolder) -> "ModelFiles":
        """The copy that a run keeps."""
        if not (run.model_dir / CONFIG_FILE).is_file():
            raise InputError(f"{run.model_dir} has no {CONFIG_FILE}. Restore it, or train again.")
        return cls.find(str(run.model_dir.resolve()))

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.config["model_type"]]

    def weight_files(self) -> list[Path]:
        """Fetches the safetensors, and checks that none is cut short."""
        if whole := _fetch(self.name, _WEIGHTS_FILE):
            paths = [whole]
        elif index := _fetch(self.name, _INDEX_FILE):
            if not isinstance(places := read_model_json(index).get("weight_map"), dict):
                raise _damaged(index, "it has no weight_map")
            shards = set(map(str, places.values()))
            paths = [_required(self.name, Path(shard).name) for shard in sorted(shards)]
        else:
            raise _missing(self.name, _WEIGHTS_FILE, " Pickled weights are never read.")
        for path in paths:
            try:
                with safetensors.safe_open(path, "numpy"):
                    pass
            except safetensors.SafetensorError as error:
                raise _damaged(path, error) from error
        return paths

    def copy_to(self, folder: Path) -> None:
        """All but the weights. The config goes last, and so marks a whole copy."""
        has_one = (self.folder / TOKENIZER_FILE).exists()
        for name in (
            *([TOKENIZER_FILE] if has_one else self.architecture.tokenizer_files),
            CONFIG_FILE,
        ):
            with replacing(folder / name) as file:
                file.write((self.folder / name).read_bytes())

    def _check_tokenizer(self) -> None:
        if path := _fetch(self.name, TOKENIZER_FILE):
            added = read_model_json(path).get("added_tokens") or []
            if words := [token["content"] for token in added if not token.get("special")]:
                raise InputError(
                    f"{self.name} has tokens that were added to its tokenizer, such as "
                    f"{words[0]!r}, which is not supported. Start from the model it was made from."
                )
        elif not all(_fetch(self.name, name) for name in self.architecture.tokenizer_files):
            older = " with ".join(self.architecture.tokenizer_files)
            raise _missing(self.name, f"{TOKENIZER_FILE} or {older}")


def folder_hash(name: str) -> dict[str, str]:
    """Of a local model's weights, under "model", since a folder's name outlasts them."""
    digest, paths = hashlib.sha256(), sorted(Path(name).glob("*.safetensors"))
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return {"model": digest.hexdigest()[:16]} if paths else {}


def read_model_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from error
    if not isinstance(value, dict):
        raise _damaged(path, "it holds no JSON object")
    return value


def _required(name: str, file: str) -> Path:
    if path := _fetch(name, file):
        return path
    raise _missing(name, file)


def _fetch(name: str, file: str) -> Path | None:
    if not name.startswith(HUB):
        return path if (path := Path(name, file)).is_file() else None
    # Here, to keep --help quick.
    from huggingface_hub import errors, hf_hub_download

    try:
        with _without_log("huggingface_hub"):
            return Path(hf_hub_download(name.removeprefix(HUB), file))
    except errors.EntryNotFoundError:
        return None
    except errors.HFValidationError as error:
        raise InputError(f"--model={name} is not a model's name. Write {HUB}OWNER/NAME.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{name} is not on the Hugging Face Hub, or needs a login. Check the name, or set "
            "HF_TOKEN."
        ) from error
    except Exception as error:  # The client's transports each raise their own.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot download {file} of {name} ({cause}). Check the network and the room in the "
            "model cache (HF_HOME moves it), or give a folder as --model."
        ) from error


@contextlib.contextmanager
def _without_log(name: str) -> Iterator[None]:
    """The client logs each retry, and we report the outcome."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _missing(name: str, file: str, remark: str = "") -> InputError:
    if name.startswith(HUB):
        return InputError(
            f"Cannot get {file} of {name}: there is no network, or the Hub has no such file."
            f"{remark} Check the connection and the name, or give a folder as --model."
        )
    return InputError(
        f"{name} has no {file}.{remark} Give a folder in which save_pretrained has written a "
        "model and its tokenizer."
    )


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged or cut short ({cause}). Delete it and get it again.")
