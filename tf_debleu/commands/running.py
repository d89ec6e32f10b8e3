"""What every command shares: flags, help and one-line errors."""

import io
import os
import sys
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from absl import flags

from tf_debleu.errors import InputError

HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}


class Command(NamedTuple):
    help: str | None
    define_flags: Callable[[], None]
    main: Callable[[list[str]], None]  # takes the arguments that are not flags
    positional: bool = False  # whether there may be any


def run(command: Command, arguments: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A sample that the terminal cannot show must not end a training, and a log must keep up.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    foreign = set(flags.FLAGS)
    command.define_flags()
    try:
        if HELP_FLAGS.intersection(arguments):
            print(_help(command, [name for name in flags.FLAGS if name not in foreign]))
        else:
            command.main(_parse_flags(arguments, command.positional))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except flags.Error as error:
        stop(2, f"Error: {str(error).rstrip('.')} (--help lists the flags)")
    except (InputError, OSError) as error:
        stop(1, f"Error: {error}")
    except KeyboardInterrupt:
        stop(130, "Interrupted.")


def point_out_idle(cause: str, *names: str) -> None:
    """Says which of these flags were given, since they will do nothing."""
    if given := [f"--{name}" for name in names if flags.FLAGS[name].present]:
        print(f"{cause}, there is no use for {', '.join(given)}.", file=sys.stderr)


def stop(status: int, message: str) -> NoReturn:
    print(" ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)


def _parse_flags(arguments: list[str], positional: bool) -> list[str]:
    others = flags.FLAGS([sys.argv[0], *arguments])[1:]
    if others and not positional:
        raise flags.Error(f"Unexpected argument {others[0]!r}. Write each flag as --name=value")
    return others


def _help(command: Command, names: list[str]) -> str:
    lines = [(command.help or "").strip(), "", "Flags:"]
    for flag in (flags.FLAGS[name] for name in names):
        name = f"--[no]{flag.name}" if flag.boolean else f"--{flag.name}"
        default = "" if flag.default is None else f" (default: {flag.default_as_str})"
        lines += [f"  {name}", flags.text_wrap(f"{flag.help}{default}", indent=" " * 6)]
    return "\n".join(lines)
