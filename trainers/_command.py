"""What every command shares: flags, help, one-line errors and a quiet TensorFlow."""

import inspect
import io
import os
import sys
import tempfile
from collections.abc import Callable
from typing import NoReturn

from absl import flags

from tf_debleu.errors import InputError

_HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
_STDERR = 2


def run(main: Callable[[list[str]], None], positional: bool = False) -> None:
    """Parses the flags, then calls `main` with the other arguments, if `positional` allows any."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A sample that the terminal cannot show must not end a training.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if _HELP_FLAGS.intersection(sys.argv[1:]):
            print(_help(main))
        else:
            main(_parse_flags(positional))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except flags.Error as error:
        _stop(2, f"Error: {str(error).rstrip('.')} (--help lists the flags)")
    except (InputError, OSError) as error:
        _stop(1, f"Error: {error}")
    except KeyboardInterrupt:
        _stop(130, "Interrupted.")


def import_tensorflow() -> None:
    """Imports TensorFlow without its start-up log. Setting TF_CPP_MIN_LOG_LEVEL shows that log."""
    show_log = "TF_CPP_MIN_LOG_LEVEL" in os.environ
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow leaves oneDNN off on CPUs without AVX-512, where it still speeds training up.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # C++ writes some lines before it reads the log level, so the descriptor itself is moved.
    with tempfile.TemporaryFile() as log, os.fdopen(os.dup(_STDERR), "wb") as terminal:
        sys.stderr.flush()
        os.dup2(log.fileno(), _STDERR)
        try:
            import tensorflow as tf

            # The search for GPUs logs too. It leaves devices and threads open to configuration.
            tf.config.list_physical_devices()
        except Exception:
            show_log = True
            raise
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), _STDERR)
            if show_log:
                log.seek(0)
                terminal.write(log.read())


def _parse_flags(positional: bool) -> list[str]:
    arguments = flags.FLAGS(sys.argv)[1:]
    if arguments and not positional:
        raise flags.Error(f"Unexpected argument {arguments[0]!r}. Write each flag as --name=value")
    return arguments


def _help(main: Callable[[list[str]], None]) -> str:
    """The command's docstring, its own flags, then the flags that commands share."""
    by_module = flags.FLAGS.flags_by_module_dict()
    # absl files the flags of `__main__` under the script's path.
    modules = [sys.argv[0], *(name for name in by_module if name.startswith("trainers."))]
    lines = [inspect.getdoc(sys.modules[main.__module__]) or "", "", "Flags:"]
    for flag in (flag for module in modules for flag in by_module.get(module, [])):
        name = f"--[no]{flag.name}" if flag.boolean else f"--{flag.name}"
        default = "" if flag.default is None else f" (default: {flag.default_as_str})"
        lines += [f"  {name}", flags.text_wrap(f"{flag.help}{default}", indent=" " * 6)]
    return "\n".join(lines)


def _stop(status: int, message: str) -> NoReturn:
    print(" ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
