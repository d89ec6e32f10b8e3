"""What readers rely on in a run's JSON files. Each file is checked against its shape when read."""

from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta

_Count = Annotated[int, Meta(ge=0)]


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


class _Verdict(TypedDict):
    sentence: str


class Results(TypedDict):
    verdict: NotRequired[_Verdict]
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
