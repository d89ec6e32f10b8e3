"""What readers rely on in a run's JSON files. Each file is checked against its shape when read."""

from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

_Count = Annotated[int, Meta(ge=0)]
_Size = Annotated[int, Meta(ge=1)]


class Config(TypedDict):
    """Reports need the required keys. `settings/stored_keys.py` has those that a model needs."""

    settings: dict[str, Any]
    versions: dict[str, str]
    data_hashes: dict[str, str]
    bleu_tokenize: str
    phases: list[dict[str, Any]]
    keys: NotRequired[str]
    styles: NotRequired[list[str]]
    attributes: NotRequired[dict[str, list[str]]]
    style_labels: NotRequired[dict[str, _Count]]
    vocabularies: NotRequired[dict[str, _Size]]
    vocabulary_hashes: NotRequired[dict[str, str]]
    longest_input: NotRequired[_Size]
    longest_output: NotRequired[_Count]


class _Best(TypedDict):
    phase: str
    step: int


class _Phase(TypedDict):
    name: str
    steps: int
    epochs: float
    seconds: float
    tokens_per_second: float
    dev: dict[str, float]


class Results(TypedDict):
    best: _Best
    phases: list[_Phase]
    dev: dict[str, float]
    test: NotRequired[dict[str, float]]
    signatures: dict[str, str]


class MetricLine(TypedDict):
    step: int
    phase: str
    name: str
    value: float


class Segments(TypedDict):
    references: list[list[str]]
    of_rows: list[_Count]
