"""Declaring a setting. Its flag, its checks and its notices all follow from the declaration."""

import dataclasses
import math
import typing
from typing import Any, Literal, NamedTuple

from tf_debleu.errors import InputError

# What a setting means for a stored run:
# - training: it cannot change when the run resumes;
# - architecture: nor in a run that starts from this one, which inherits it;
# - incidental: it may change, and the run then keeps the new value;
# - command: it holds only for the command that gives it.
Role = Literal["training", "architecture", "incidental", "command"]


class Option(NamedTuple):
    help: str | None = None  # Without one there is no flag, and only presets choose the value.
    role: Role = "training"
    # The parts of a run that it acts on. If `Settings.skipped_parts` has one, it has no effect.
    acts_on: tuple[str, ...] = ()
    is_path: bool = False  # It may name a file, which a run stores relative to its own folder.
    choices: tuple[str, ...] = ()
    at_least: float | None = None
    above: float | None = None
    below: float | None = None

    def unmet_limit(self, value: Any) -> str | None:
        if isinstance(value, float) and not math.isfinite(value):
            return "a finite number"
        if self.choices and value not in self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.at_least is not None and value < self.at_least:
            return f"{self.at_least} or more"
        if self.above is not None and value <= self.above:
            return f"more than {self.above}"
        if self.below is not None and value >= self.below:
            return f"less than {self.below}"
        return None


def option(default: Any, help: str | None = None, *acts_on: str, **details: Any) -> Any:
    """A field of a `Config`. `details` are the other fields of `Option`."""
    declared = Option(help, acts_on=acts_on, **details)
    return dataclasses.field(default=default, metadata={"option": declared})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The settings of one component. A task's `Settings` inherits from those that it uses."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            value = getattr(self, name)
            if value is not None and (need := declared.unmet_limit(value)):
                raise InputError(f"--{name}={value} cannot be used. Give {need}.")

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {f.name: f.metadata.get("option", Option()) for f in dataclasses.fields(cls)}

    @classmethod
    def flags(cls) -> dict[str, type]:
        """The type of each setting that has a flag: `int` for `int | None`."""
        hints: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(cls)}
        types = {name: (*typing.get_args(hint), hint)[0] for name, hint in hints.items()}
        return {name: types[name] for name, declared in cls.declared().items() if declared.help}

    @classmethod
    def with_role(cls, *roles: Role) -> list[str]:
        return [name for name, declared in cls.declared().items() if declared.role in roles]
