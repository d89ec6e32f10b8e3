"""The files of a pretrained model, as they came or as a run has adapted them.

Only JSON, a tokenizer's tables and safetensors are read, so no code comes with a model.
"""

import dataclasses
import functools
import hashlib
import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import msgspec
import safetensors

from tf_debleu.errors import InputError
from tf_debleu.registry import ARCHITECTURES, MODELS, Architecture
from tf_debleu.runs.files import replacing
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_hub import HUB, fetch, lacks, repository_and_revision

CONFIG_FILE, GENERATION_FILE = "config.json", "generation_config.json"
TOKENIZER_FILE, TOKENIZER_CONFIG_FILE = "tokenizer.json", "tokenizer_config.json"
ADDED_TOKENS_FILE, SPECIAL_TOKENS_FILE = "added_tokens.json", "special_tokens_map.json"
WEIGHTS_FILE, _INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
_OPTIONAL_FILES = (GENERATION_FILE, TOKENIZER_CONFIG_FILE, ADDED_TOKENS_FILE, SPECIAL_TOKENS_FILE)
# A run's own. The second has the weights that no model reads, which an export gives back.
ADAPTATION_FILE, UNUSED_WEIGHTS_FILE = "adaptation.json", "unused.safetensors"

BANNING_KEYS = ("bad_words_ids", "suppress_tokens", "begin_suppress_tokens")
_UNSUPPORTED_KEYS = ("forced_decoder_ids", "force_words_ids", "sequence_bias")
# What `transformers` writes in a tokenizer.json to stand for a SentencePiece model.
_SENTENCE_PIECE_STEPS = ("Precompiled", "Strip", "Replace", "WhitespaceSplit", "Metaspace")
_CONVERT = (
    "import sys, transformers as t; [kind.from_pretrained(sys.argv[1], revision=sys.argv[2])"
    ".save_pretrained(sys.argv[3]) for kind in (t.AutoModelForSeq2SeqLM, t.AutoTokenizer)]"
)


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """What a run found in a model's weights, and what it changed to suit its corpus."""

    # Whether the weights hold these, whatever the config says.
    own_head: bool = False
    own_embeddings: bool = False  # one table for the encoder, and another for the decoder
    output_bias: bool = False
    reads_added_tokens: bool = False  # whether a token such as `<hl>` is one id, or is spelled out
    source_language: str | None = None  # tokens, such as `deu_Latn`
    target_language: str | None = None
    # Whether the tokenizer can spell every training target, so that none holds an unknown token.
    spells_targets: bool = False
    new_tokens: tuple[str, ...] = ()  # Their ids count up from `first_new_id`.
    first_new_id: int = 0
    # How fast the rows of some new tokens learn, from 0 to 1. The others learn at full pace.
    paces: Mapping[str, float] = dataclasses.field(default_factory=dict)
    # New characters that are too rare to be learned. A source's word with one is copied whole.
    copied_characters: str = ""


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """`name` is `hf://OWNER/NAME` or a path. `contents` has every file but the weights."""

    name: str
    contents: Mapping[str, bytes]
    commit: str | None = None  # on the Hub

    @classmethod
    def find(cls, name: str, commit: str | None = None) -> "ModelFiles":
        """Fetches and checks all but the weights. `commit` is that of a run that has begun."""
        if not name.startswith(HUB) and not Path(name).is_dir():
            raise InputError(
                f"--model={name} cannot be used. Give one of {', '.join(MODELS)}, "
                f"{HUB}OWNER/NAME, or the folder of a pretrained model."
            )
        if not (path := fetch(name, CONFIG_FILE, commit)):
            raise _missing(name, CONFIG_FILE)
        # The cache names its folder by the commit. The other files must be of the same one.
        commit = path.parent.name if name.startswith(HUB) else None
        files = cls(name, {CONFIG_FILE: path.read_bytes()}, commit)._with_tokenizer()
        found = {file: fetch(name, file, commit) for file in _OPTIONAL_FILES}
        files = files.changed({file: path.read_bytes() for file, path in found.items() if path})
        if GENERATION_FILE not in files.contents:  # Older models have these keys in their config.
            keys = (*BANNING_KEYS, *_UNSUPPORTED_KEYS, "forced_bos_token_id", "forced_eos_token_id")
            files = files.changed({GENERATION_FILE: {key: files.config.get(key) for key in keys}})
        files._check_settings()
        return files.adapted(reads_added_tokens=True)

    @classmethod
    def of_run(cls, run: RunFolder) -> "ModelFiles":
        """The copy that a run keeps."""
        folder = run.model_dir.resolve()
        if not (folder / CONFIG_FILE).is_file():
            raise InputError(f"{run.model_dir} has no {CONFIG_FILE}. Restore it, or train again.")
        paths = (folder / file for file in (*_OPTIONAL_FILES, ADAPTATION_FILE, UNUSED_WEIGHTS_FILE))
        contents = {p.name: p.read_bytes() for p in (folder / CONFIG_FILE, *paths) if p.is_file()}
        return cls(str(folder), contents)._with_tokenizer()

    def json(self, file: str) -> dict[str, Any]:
        """A new copy of what the file holds. It is empty if there is no such file."""
        return _parsed(self.contents.get(file, b"{}"), f"{self.name}/{file}")

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return self.json(CONFIG_FILE)

    @functools.cached_property
    def generation(self) -> dict[str, Any]:
        return {k: value for k, value in self.json(GENERATION_FILE).items() if value is not None}

    @functools.cached_property
    def adaptation(self) -> Adaptation:
        try:
            return msgspec.convert(self.json(ADAPTATION_FILE), Adaptation)
        except msgspec.ValidationError as error:
            raise _damaged(f"{self.name}/{ADAPTATION_FILE}", error) from error

    @property
    def architecture(self) -> Architecture:
        kind = self.config.get("model_type")
        if "format_version" in self.config:
            raise InputError(
                f"{self.name} is a run, not a pretrained model. Give it as --init_from."
            )
        if not isinstance(kind, str) or kind not in ARCHITECTURES:
            raise InputError(
                f"{self.name} has the architecture {kind!r}, which is not supported. "
                f"Choose a model of one of these types: {', '.join(ARCHITECTURES)}."
            )
        return ARCHITECTURES[kind]

    @functools.cached_property
    def tokenizer_class(self) -> str:
        """The name of the class that `transformers` would read the tokenizer with."""
        named = self.json(TOKENIZER_CONFIG_FILE).get("tokenizer_class")
        if named := named or self.config.get("tokenizer_class"):
            return str(named).removesuffix("Fast")
        is_nllb = self.config["model_type"] == "m2m_100" and TOKENIZER_FILE in self.contents
        return "NllbTokenizer" if is_nllb else self.architecture.tokenizer_classes[0]

    def changed(self, contents: Mapping[str, Any]) -> Self:
        """With these files replaced. Each is bytes, or a value to write as JSON."""
        files = {
            file: x if isinstance(x, bytes) else json.dumps(x, ensure_ascii=False).encode()
            for file, x in contents.items()
        }
        return dataclasses.replace(self, contents={**self.contents, **files})

    def adapted(self, **changes: Any) -> Self:
        return self.changed({ADAPTATION_FILE: dataclasses.asdict(self.adaptation) | changes})

    def weight_files(self) -> list[Path]:
        """Fetches the safetensors, and checks that none is cut short."""
        if whole := fetch(self.name, WEIGHTS_FILE, self.commit):
            paths = [whole]
        elif index := fetch(self.name, _INDEX_FILE, self.commit):
            if not isinstance(places := _parsed(index.read_bytes(), index).get("weight_map"), dict):
                raise _damaged(index, "it has no weight_map")
            shards = sorted({Path(str(shard)).name for shard in places.values()})
            paths = [self._required(shard) for shard in shards]
        else:
            origin = repository_and_revision(self.name)[0] if self.commit else self.name
            line = ["python", "-c", _CONVERT, origin, self.commit or "main", "converted"]
            raise InputError(
                f"{lacks(self.name, WEIGHTS_FILE)} Pickled weights are never read, since they can "
                "run code. If it has only those and you trust them, give --model=converted after "
                f"running this where transformers and torch are installed: {shlex.join(line)}"
            )
        for path in paths:
            try:
                with safetensors.safe_open(path, "numpy"):
                    pass
            except safetensors.SafetensorError as error:
                raise _damaged(path, error) from error
        return paths

    def copy_to(self, folder: Path) -> None:
        """The config goes last, and so marks a whole copy."""
        for name in sorted(self.contents, key=CONFIG_FILE.__eq__):
            with replacing(folder / name) as file:
                file.write(self.contents[name])

    def _required(self, file: str) -> Path:
        if path := fetch(self.name, file, self.commit):
            return path
        raise _missing(self.name, file)

    def _with_tokenizer(self) -> Self:
        choices = self.architecture.tokenizer_files
        for names in choices:
            if all(fetch(self.name, name, self.commit) for name in names):
                return self.changed({name: self._required(name).read_bytes() for name in names})
        raise _missing(self.name, " or ".join(" with ".join(names) for names in choices))

    def _check_settings(self) -> None:
        found = [f"the tokenizer {self.tokenizer_class}"]
        if self.tokenizer_class in self.architecture.tokenizer_classes:
            settings = self.generation | self.json(TOKENIZER_CONFIG_FILE)
            found = [key for key in (*_UNSUPPORTED_KEYS, "separate_vocabs") if settings.get(key)]
        if not self.architecture.byte_level:
            described = self.json(TOKENIZER_FILE)
            steps = tokenizer_steps([described.get("normalizer"), described.get("pre_tokenizer")])
            types = [str(step.get("type")) for step in steps]
            found += [f"the tokenizer step {x}" for x in types if x not in _SENTENCE_PIECE_STEPS]
        if found:
            raise InputError(
                f"{self.name} uses {found[0]}, which is not supported. Choose another model."
            )


def folder_hash(name: str) -> dict[str, str]:
    """Of a local model's weights, under "model", since a folder's name outlasts them."""
    digest, paths = hashlib.sha256(), sorted(Path(name).glob("*.safetensors"))
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return {"model": digest.hexdigest()[:16]} if paths else {}


def tokenizer_steps(steps: Any) -> list[dict[str, Any]]:
    """Flattens a tokenizer.json's normalisers or pre-tokenisers, which may stand in sequences."""
    if isinstance(steps, dict):
        inner = steps.get("normalizers", steps.get("pretokenizers"))
        return [steps] if inner is None else tokenizer_steps(inner)
    return [x for step in steps for x in tokenizer_steps(step)] if isinstance(steps, list) else []


def _parsed(content: bytes, path: object) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from error
    if not isinstance(value, dict):
        raise _damaged(path, "it holds no JSON object")
    return value


def _missing(name: str, file: str) -> InputError:
    fix = "Give a folder in which save_pretrained has written a model and its tokenizer."
    if name.startswith(HUB):
        fix = "Check the connection and the name, or give a folder as --model."
    return InputError(f"{lacks(name, file)} {fix}")


def _damaged(path: object, cause: object) -> InputError:
    return InputError(f"{path} is damaged or cut short ({cause}). Delete it and get it again.")
