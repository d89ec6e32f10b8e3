"""The flags of a training command, made from its settings class."""

import dataclasses
import shlex
import typing
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.common import Settings

_DEFINERS: dict[Any, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}
S = TypeVar("S", bound=Settings)


def define_training_flags(kind: type[Settings]) -> None:
    """Flags default to None, which leaves the choice to the preset."""
    flags.DEFINE_string(
        "run_dir", None, "Where the run is kept; the same command resumes it. Default: under runs/."
    )
    small, shared = kind.resolve(data="any"), {field.name for field in dataclasses.fields(Settings)}
    for field in sorted(dataclasses.fields(kind), key=lambda field: field.name in shared):
        if "help" not in field.metadata:
            continue
        text = field.metadata["help"]
        if "choices" in field.metadata:
            text += f" One of: {', '.join(field.metadata['choices'])}."
        if field.name != "data" and (default := getattr(small, field.name)) is not None:
            text += f" ({'default' if field.name == 'preset' else 'small'}: {default})"
        value_type = (*typing.get_args(field.type), field.type)[0]
        _DEFINERS[value_type](field.name, None, text)


def settings_from_flags(kind: type[S]) -> S:
    names = [field.name for field in dataclasses.fields(kind) if "help" in field.metadata]
    given = {name: value for name in names if (value := flags.FLAGS[name].value) is not None}
    if given.get("init_from"):
        given["init_from"] = str(Path(given["init_from"]).expanduser().resolve())
    return kind.resolve(**given)


def print_ending(run: RunFolder, example: str, *generate_flags: str) -> None:
    """The scores, where the files are, and the next command to type."""
    from tf_debleu import reports

    command = ["python", "-m", "trainers.generate", f"--run_dir={run.path}", *generate_flags]
    print(f"\n{reports.score_table(run)}\n\nReport: {run.report_file}")
    if run.export_dir.exists():
        print(f"SavedModel: {run.export_dir}")
    print(f"Next: echo {shlex.quote(example)} | {shlex.join(command)}")
