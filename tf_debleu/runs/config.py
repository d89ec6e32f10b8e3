"""A run's `config.json`: its settings, and what the data decided."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec

from tf_debleu.config.settings import Settings
from tf_debleu.errors import InputError
from tf_debleu.registry import settings_class
from tf_debleu.runs.files import damaged
from tf_debleu.runs.folder import FORMAT_VERSION, RunFolder
from tf_debleu.runs.migrate import require_keys, with_key_list

_OF_STYLE_RUNS = (
    "styles",
    "attributes",
    "style_labels",
    "detached_clitics",
    "script_aware_words",
    "turkic_case",
    "keeps_endings",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """`docs/run_folder.md` describes each field."""

    format_version: int = FORMAT_VERSION
    settings: Settings
    versions: Mapping[str, str] = dataclasses.field(default_factory=dict)
    data_hashes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    bleu_tokenize: str = "13a"
    styles: Sequence[str] = ()
    attributes: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    style_labels: Mapping[str, int] = dataclasses.field(default_factory=dict)
    detached_clitics: bool = False
    script_aware_words: bool = True
    # A run that was stored without these four keeps to their defaults.
    turkic_case: bool = False
    keeps_endings: bool = False
    single_sentences: bool = False
    keeps_verbatim: bool = False
    phases: Sequence[Mapping[str, Any]] = ()
    vocabularies: Mapping[str, int] = dataclasses.field(default_factory=dict)
    vocabulary_hashes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    longest_input: int = 0
    longest_output: int = 0
    chosen_length_penalty: float | None = None

    @property
    def pools_references(self) -> bool:
        """A run of format 1 trains and chooses its weights row by row, as it began to."""
        return self.format_version > 1

    def with_words_of(self, other: "RunConfig") -> Self:
        """A vocabulary fits only the rules that it was learned by."""
        return dataclasses.replace(
            self, script_aware_words=other.script_aware_words, turkic_case=other.turkic_case
        )

    @classmethod
    def read(cls, run: RunFolder) -> Self:
        stored = run.config()
        try:
            require_keys(stored)
            stored.pop("keys", None)
            kind = settings_class(stored.pop("task"))
            msgspec.convert(stored | {"settings": {}}, cls)
            return cls(**stored | {"settings": kind.from_json(stored["settings"])})
        except KeyError as error:
            raise damaged(run.config_file, f"it lacks {error}") from error
        except (TypeError, msgspec.ValidationError) as error:
            raise InputError(
                f"{run.config_file} was edited, or a later release wrote it ({error}). "
                "Restore it, or upgrade tf-debleu."
            ) from error

    def to_json(self) -> dict[str, Any]:
        values = {"format_version": self.format_version, "task": self.settings.TASK}
        values |= dataclasses.asdict(self)
        own = {k: v for k, v in values.items() if self.styles or k not in _OF_STYLE_RUNS}
        return with_key_list(own)
