"""What every command shares: flags, help and one-line errors."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from absl import flags

from tf_debleu.errors import InputError
from tf_debleu.runs.files import NO_ROOM, naming_full_disk

STDOUT = "standard output"
HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
_DEFINERS: dict[type, Any] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    list: flags.DEFINE_multi_string,
}


class Flag(NamedTuple):
    name: str
    kind: type | Sequence[str]  # a type in `_DEFINERS`, or the strings to choose from
    help: str
    default: Any = None
    bounds: tuple[int, ...] = ()  # a number's lowest value, and optionally its highest


class Command(NamedTuple):
    help: str | None
    flags: Sequence[Flag]
    main: Callable[..., None]  # takes the parsed flags, then any positional arguments
    positional: bool = False  # whether positional arguments are allowed


def run(command: Command, arguments: Sequence[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape what the terminal cannot encode, and flush each line so that log files keep up.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    options = _define(command.flags)
    try:
        if HELP_FLAGS.intersection(arguments):
            show(_help(command, options))
        else:
            _, *rest = options(["tf-debleu", *arguments])
            if rest and not command.positional:
                stray = f"Unexpected argument {rest[0]!r}"
                raise flags.Error(f"{stray}. Write each flag as --name=value")
            command.main(options, *rest)
        sys.stdout.flush()
    except flags.Error as error:
        stop(2, f"Error: {str(error).rstrip('.')} (--help lists the flags)")
    except OSError as error:
        reader_left = isinstance(error, BrokenPipeError)  # As `head` does.
        if reader_left or error.filename == STDOUT:
            # Discard the buffered output, or Python's flush at exit would fail with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if reader_left:
            sys.exit(141)
        if error.errno in NO_ROOM and error.filename:
            fix = "Make room, or write to another disk."
            stop(1, f"Error: Cannot write {error.filename} ({error.strerror}). {fix}")
        stop(1, f"Error: {error}")
    except InputError as error:
        stop(1, f"Error: {error}")
    except KeyboardInterrupt:
        stop(130, "Interrupted.")


def show(text: str) -> None:
    with naming_full_disk(STDOUT):
        print(text, flush=True)


def warn(message: str) -> None:
    print(message, file=sys.stderr)


def warn_if_given(options: flags.FlagValues, name: str, condition: str) -> None:
    """For a flag that has no effect under `condition`, such as "Without --output"."""
    if options[name].present:
        warn(f"{condition}, there is no use for --{name}.")


def stop(status: int, message: str) -> NoReturn:
    warn(" ".join(message.splitlines()))
    sys.exit(status)


def _define(table: Sequence[Flag]) -> flags.FlagValues:
    """A new set of flags for each call: absl's global set can define a name only once."""
    options = flags.FlagValues()
    for name, kind, text, default, bounds in table:
        if isinstance(kind, type):
            _DEFINERS[kind](name, default, text, *bounds, flag_values=options)
        else:
            flags.DEFINE_enum(name, default, kind, text, flag_values=options)
    return options


def _help(command: Command, options: flags.FlagValues) -> str:
    lines = [(command.help or "").strip(), "", "Flags:"]
    for flag in (options[name] for name in options):
        name = f"--[no]{flag.name}" if flag.boolean else f"--{flag.name}"
        default = "" if flag.default is None else f" (default: {flag.default_as_str})"
        lines += [f"  {name}", flags.text_wrap(f"{flag.help}{default}", indent=" " * 6)]
    return "\n".join(lines)
