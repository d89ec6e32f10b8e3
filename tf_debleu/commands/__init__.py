"""The `tf-debleu` command. Its modules only turn flags into calls of `tf_debleu.api`."""

import importlib
import sys
from collections.abc import Callable, Sequence

from tf_debleu import registry
from tf_debleu.commands import running

_TOOLS = {
    "generate": "Translate or rewrite lines with a trained run.",
    "evaluate": "Score a run on any data, or any system's output files.",
    "compare": "Set runs side by side, with significance tests.",
    "perturbation": "Plot BLEU and every loss as a reference is spoiled.",
}


def main(program: Sequence[str] = ("tf-debleu",)) -> None:
    name, *arguments = sys.argv[1:] or [""]
    summaries = {
        t: f"Train, score and export a {t.replace('_', ' ')} model." for t in registry.TASKS
    }
    summaries |= _TOOLS
    if name in summaries:
        _run(name, arguments, lambda other: [*program, other])
    elif not name or name in running.HELP_FLAGS:
        print(f"Train text generators on BLEU.\n\nUsage: {' '.join(program)} COMMAND [--help]\n")
        print("\n".join(f"  {command:<16}{summary}" for command, summary in summaries.items()))
    else:
        running.stop(
            2, f"Error: There is no command {name!r}. Give one of: {', '.join(summaries)}."
        )


def run_as_module(name: str) -> None:
    """For `python -m trainers.NAME`."""
    _run(name, sys.argv[1:], lambda other: ["python", "-m", f"trainers.{other}"])


def _run(name: str, arguments: list[str], spell: Callable[[str], list[str]]) -> None:
    """`spell` gives another command's name as this user would type it."""
    if name in _TOOLS:
        command = importlib.import_module(f"{__name__}.{name}").COMMAND
    else:
        command = importlib.import_module(f"{__name__}.training").command(name, spell)
    running.run(command, arguments)
