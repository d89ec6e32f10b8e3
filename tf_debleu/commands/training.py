"""The command of each trainer, made from its settings class."""

import functools
import inspect
import shlex
from collections.abc import Iterator

from absl.flags import FlagValues

from tf_debleu.commands.running import Command, Flag, show
from tf_debleu.config.settings import Settings
from tf_debleu.registry import settings_classes


def command(trainer: str, prefix: str) -> Command:
    kinds = settings_classes(trainer)
    # Where tasks share a flag, the help shows the value of the last, which runs by default.
    flags = {flag.name: flag for kind in kinds for flag in _flags(kind)}
    text = "Where the run is kept. Given alone, it resumes that run. Default: under runs/."
    ordered = sorted(flags.values(), key=lambda flag: flag.name in Settings.flags())
    main = functools.partial(_train, trainer, [*flags], prefix)
    return Command(inspect.cleandoc(kinds[0].HELP), [Flag("run_dir", str, text), *ordered], main)


def _flags(kind: type[Settings]) -> Iterator[Flag]:
    """Flags default to None, which leaves the choice to the preset."""
    usual, declared = kind.resolve(data="any"), kind.declared()
    for name, value_type in kind.flags().items():
        text, preset = declared[name].help or "", usual.essentials()["preset"]
        if declared[name].choices:
            text += f" One of: {', '.join(declared[name].choices)}."
        if name != "data" and (default := getattr(usual, name)) not in (None, ""):
            text += f" ({'default' if name == 'preset' else preset}: {default})"
        yield Flag(name, value_type, text)


def _train(trainer: str, names: list[str], prefix: str, options: FlagValues) -> None:
    """Trains, then prints the scores, where the files are, and the next command to type."""
    from tf_debleu.api.training import train_task  # Here, to keep --help quick.

    given = {name: value for name in names if (value := options[name].value) is not None}
    trained = train_task(trainer, given, options.run_dir)
    run, task = trained.run, trained.task
    if not task.is_chief:
        return
    line, needed = task.example()
    flags = [f"--{name}={value}" for name, value in {"run_dir": run.path, **needed}.items()]
    show(trained.summary())
    if run.export_dir.exists():
        show(f"SavedModel: {run.export_dir}")
    show(f"Next: echo {shlex.quote(line)} | {prefix}generate {shlex.join(flags)}")
    if not task.config.settings.data:
        show(task.AFTER_DEMO)
