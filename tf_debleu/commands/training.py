"""The command of each trainer, made from its settings class."""

import functools
import inspect
import shlex
from collections.abc import Callable
from typing import Any

from absl import flags

from tf_debleu.commands.running import Command
from tf_debleu.config.settings import Settings, value_type
from tf_debleu.registry import settings_class

_DEFINERS: dict[Any, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def command(task: str, spell: Callable[[str], list[str]]) -> Command:
    kind = settings_class(task)
    define = functools.partial(_define_flags, kind)
    return Command(inspect.getdoc(kind), define, functools.partial(_train, kind, spell))


def _define_flags(kind: type[Settings]) -> None:
    """Flags default to None, which leaves the choice to the preset."""
    flags.DEFINE_string(
        "run_dir", None, "Where the run is kept; the same command resumes it. Default: under runs/."
    )
    small = kind.resolve(data="any")
    for name, field in sorted(kind.options().items(), key=lambda x: x[0] in Settings.options()):
        text = field.metadata["help"]
        if "choices" in field.metadata:
            text += f" One of: {', '.join(field.metadata['choices'])}."
        if name != "data" and (default := getattr(small, name)) not in (None, ""):
            text += f" ({'default' if name == 'preset' else 'small'}: {default})"
        _DEFINERS[value_type(field)](name, None, text)


def _train(kind: type[Settings], spell: Callable[[str], list[str]], _: list[str]) -> None:
    """Ends with the scores, where the files are, and the next command to type."""
    from tf_debleu.api.training import train_task  # Here, to keep --help quick.

    given = {n: value for n in kind.options() if (value := flags.FLAGS[n].value) is not None}
    trained = train_task(kind, given, flags.FLAGS.run_dir)
    run, task = trained.run, trained.task
    if not task.is_chief:
        return
    line, options = task.example()
    generate = [*spell("generate"), f"--run_dir={run.path}"]
    generate += [f"--{name}={value}" for name, value in options.items()]
    print(trained.summary())
    if run.export_dir.exists():
        print(f"SavedModel: {run.export_dir}")
    print(f"Next: echo {shlex.quote(line)} | {shlex.join(generate)}")
    if "data" not in given:
        print(task.AFTER_DEMO)
