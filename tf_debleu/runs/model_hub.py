"""Finding one file of a pretrained model: in a folder, or on the Hugging Face Hub."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from tf_debleu.errors import InputError

HUB = "hf://"


def repository_and_revision(name: str) -> tuple[str, str | None]:
    """The parts of `hf://OWNER/NAME@REVISION`."""
    repository, _, revision = name.removeprefix(HUB).partition("@")
    return repository, revision or None


def fetch(name: str, file: str, commit: str | None = None) -> Path | None:
    """None if the model has no such file. `commit` overrules a revision in the name."""
    if not name.startswith(HUB):
        return path if (path := Path(name, file)).is_file() else None
    # Here, to keep --help quick.
    from huggingface_hub import errors, hf_hub_download

    repository, revision = repository_and_revision(name)
    try:
        with _without_log("huggingface_hub"):
            return Path(hf_hub_download(repository, file, revision=commit or revision))
    except errors.EntryNotFoundError:
        return None
    except errors.HFValidationError as error:
        raise InputError(f"--model={name} is not a model's name. Write {HUB}OWNER/NAME.") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(
            f"{HUB}{repository} has no revision {revision!r}. After the @, give one of its "
            "branches, tags or commits."
        ) from error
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


def lacks(name: str, file: str) -> str:
    """The first sentence of an error about a file that `fetch` did not find."""
    if name.startswith(HUB):
        return f"Cannot get {file} of {name}: there is no network, or the Hub has no such file."
    return f"{name} has no {file}."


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
