"""A run's `config.json`: its settings, its phases, and what its data decided."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from tf_debleu.config.phases import Phase
from tf_debleu.config.settings import Settings
from tf_debleu.errors import InputError
from tf_debleu.registry import TRAINERS, settings_class
from tf_debleu.runs.files import damaged, read_json, write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.migrate import FORMAT_VERSION, migrated

_Count = Annotated[int, msgspec.Meta(ge=0)]


def _mapping() -> Any:
    return dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """A run's `config.json`, which also has its `task` and its `keys`.

    The file lists its own keys, so a key that was deleted from it is refused. A field or a setting
    that is newer than the file takes its default, which must therefore change no behaviour.
    """

    format_version: int = FORMAT_VERSION
    settings: Settings
    flags: Sequence[str] = ()  # the names of the settings that its first command gave
    phases: Sequence[Phase] = ()
    versions: Mapping[str, str] = _mapping()  # of the packages that began the run
    data_hashes: Mapping[str, str] = _mapping()  # of each split's cleaned text, and a local model
    data_notes: Sequence[str] = ()  # where the rows went, and any overlap of the splits
    data_was_escaped: bool = False  # whether Moses's escapes were undone
    model_commit: str | None = None  # of a model from the Hugging Face Hub
    vocabularies: Mapping[str, _Count] = _mapping()  # their sizes
    vocabulary_hashes: Mapping[str, str] = _mapping()
    ranking_weights: Mapping[str, float] = _mapping()  # of the fluent preset's candidates

    # What dev decided.
    chosen_objective: str | None = None
    chosen_length_penalty: float | None = None
    chosen_word_reward: float | None = None
    base_model_search: Mapping[str, float] = _mapping()  # those two, for the base model
    exports_control: bool = False  # whether the control's model is the one that the run gives out

    # What the corpus showed.
    bleu_tokenize: str = "13a"  # sacrebleu's tokenizer
    longest_input: _Count = 0  # in tokens; decoding allows for these two lengths
    longest_output: _Count = 0
    single_sentences: bool = False  # whether nearly every line is one sentence
    by_sentence: bool = True  # whether the task goes sentence by sentence, unlike summarising
    keeps_verbatim: bool = False  # whether a line without words is copied
    unprotected: Sequence[str] = ()  # the kinds of span that are not put back
    reads_raw_spans: bool = True  # whether the model was trained without stand-ins
    stand_ins: Sequence[tuple[str, str]] = ()  # what it reads and writes in place of spans
    reads_markup: bool = False  # whether tags get stand-ins too
    # For the checks: how often targets differ from their sources in each way, and up to 60 common
    # words of each language.
    difference_rates: Mapping[str, float] = _mapping()
    common_words: Mapping[str, Sequence[str]] = _mapping()
    styles: Sequence[str] = ()
    attributes: Mapping[str, Sequence[str]] = _mapping()  # the values of each label column
    style_labels: Mapping[str, _Count] = _mapping()  # every name for a style, with its index
    detached_clitics: bool = False  # whether the corpus writes "was n't"
    script_aware_words: bool = True  # whether scripts without spaces are split into smaller units
    turkic_case: bool = False  # whether dotted and dotless I are two letters, as in Turkish
    keeps_endings: bool = False  # whether a rewrite adds no final punctuation that its source lacks

    @property
    def length_penalty(self) -> float:
        """The one given, or else the one chosen on dev, or else the usual one."""
        candidates = (self.settings.length_penalty, self.chosen_length_penalty, 1.0)
        return next(penalty for penalty in candidates if penalty is not None)

    @property
    def word_reward(self) -> float:
        return getattr(self.settings, "word_reward", None) or self.chosen_word_reward or 0.0

    def with_search(self, chosen: Mapping[str, float]) -> Self:
        """`chosen` has the `length_penalty` and the `word_reward`, if dev chose them."""
        penalty, reward = chosen.get("length_penalty"), chosen.get("word_reward")
        return dataclasses.replace(self, chosen_length_penalty=penalty, chosen_word_reward=reward)

    @classmethod
    def read(cls, run: RunFolder) -> Self:
        stored = _read_known_format(run)
        try:
            if stored["format_version"] < FORMAT_VERSION:
                stored = migrated(stored, run)
            if missing := set(stored.pop("keys").split()).difference(_keys(stored)):
                raise KeyError(min(missing))
            if "train" not in stored["data_hashes"]:
                raise KeyError("data_hashes.train")
            kind = settings_class(stored.pop("task"), stored["settings"])
            settings = _converted(stored["settings"], kind)
            config = _converted(stored | {"settings": {}}, cls)
        except KeyError as error:
            raise damaged(run.config_file, f"it lacks {error}") from error
        except (TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"{run.config_file} was edited, or a later release wrote it ({error}). "
                "Restore it, or upgrade tf-debleu."
            ) from error
        paths = {
            name: os.path.normpath(run.path.resolve() / path)
            for name, path in _paths(settings).items()
            if path.startswith(("./", "../"))
        }
        return dataclasses.replace(config, settings=dataclasses.replace(settings, **paths))

    def write(self, run: RunFolder) -> None:
        """Paths are relative to the run, so it can move with its data, and shows no home folder."""
        values = {"task": self.settings.entry.trainer, **dataclasses.asdict(self)}
        values["format_version"] = FORMAT_VERSION
        for name, path in _paths(self.settings).items():
            if Path(path).is_absolute():
                relative = os.path.relpath(path, run.path.resolve())
                values["settings"][name] = relative if relative[:3] == "../" else f"./{relative}"
        write_json(run.config_file, values | {"keys": " ".join(_keys(values))})


def _read_known_format(run: RunFolder) -> dict[str, Any]:
    if not run.config_file.is_file():
        raise InputError(
            f"{run.path} is not a run folder: it has no config.json. "
            "Give the --run_dir of a training command."
        )
    stored = read_json(run.config_file)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(
            f"{run.config_file} has no format_version, so this is not a run folder, or the "
            "file was edited. Choose another folder, or restore it."
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{run.path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade tf-debleu."
        )
    if stored.get("task") not in [*TRAINERS]:
        raise damaged(run.config_file, f"its task is none of {', '.join(TRAINERS)}")
    return stored


def _keys(values: Mapping[str, Any]) -> list[str]:
    phases = values["phases"]
    in_all_phases = [key for key in next(iter(phases), ()) if all(key in p for p in phases)]
    inner = {"settings": values["settings"], "phases": in_all_phases}
    return [*values, *(f"{part}.{key}" for part, keys in inner.items() for key in keys)]


def _converted(values: Mapping[str, Any], kind: Any) -> Any:
    if unknown := values.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise TypeError(f"there is no key named {min(unknown)!r}")
    return msgspec.convert(values, kind)


def _paths(settings: Settings) -> dict[str, Any]:
    """The settings that may be paths. Some are a data set's or a model's name instead."""
    names = (name for name, declared in settings.declared().items() if declared.is_path)
    return {name: value for name in names if (value := getattr(settings, name))}
