"""The command of each trainer, made from its settings class."""

import functools
import inspect
import shlex
from collections.abc import Iterator

from absl.flags import FlagValues

from tf_debleu.commands.running import Command, Flag
from tf_debleu.config.settings import Settings, value_type
from tf_debleu.registry import settings_class


def command(task: str, prefix: str) -> Command:
    kind = settings_class(task)
    return Command(inspect.getdoc(kind), [*_flags(kind)], functools.partial(_train, kind, prefix))


def _flags(kind: type[Settings]) -> Iterator[Flag]:
    """Flags default to None, which leaves the choice to the preset."""
    text = "Where the run is kept; the same command resumes it. Default: under runs/."
    yield Flag("run_dir", str, text)
    small = kind.resolve(data="any")
    for name, field in sorted(kind.options().items(), key=lambda x: x[0] in Settings.options()):
        text = field.metadata["help"]
        if "choices" in field.metadata:
            text += f" One of: {', '.join(field.metadata['choices'])}."
        if name != "data" and (default := getattr(small, name)) not in (None, ""):
            text += f" ({'default' if name == 'preset' else 'small'}: {default})"
        yield Flag(name, value_type(field), text)


def _train(kind: type[Settings], prefix: str, options: FlagValues) -> None:
    """Trains, then prints the scores, where the files are, and the next command to type."""
    from tf_debleu.api.training import train_task  # Here, to keep --help quick.

    given = {name: value for name in kind.options() if (value := options[name].value) is not None}
    trained = train_task(kind, given, options.run_dir)
    run, task = trained.run, trained.task
    if not task.is_chief:
        return
    line, needed = task.example()
    flags = [f"--{name}={value}" for name, value in {"run_dir": run.path, **needed}.items()]
    print(trained.summary())
    if run.export_dir.exists():
        print(f"SavedModel: {run.export_dir}")
    print(f"Next: echo {shlex.quote(line)} | {prefix}generate {shlex.join(flags)}")
    if "data" not in given:
        print(task.AFTER_DEMO)
