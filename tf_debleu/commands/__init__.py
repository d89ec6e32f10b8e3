"""The `tf-debleu` command. Its modules only turn flags into calls of `tf_debleu.api`."""

import importlib
import sys
from collections.abc import Sequence

from tf_debleu import registry
from tf_debleu.commands import running

_TOOLS = {
    "generate": "Translate or rewrite lines with a trained run.",
    "evaluate": "Score a run on any data, or any system's output files.",
    "export": "Write a pretrained run for transformers and CTranslate2.",
    "compare": "Set runs side by side, with significance tests.",
    "perturbation": "Plot BLEU and every loss as a reference is spoiled.",
}


def main(arguments: Sequence[str] | None = None, prefix: str = "tf-debleu ") -> None:
    """Runs the command named by the first argument. A failure raises `SystemExit`.

    `prefix` is what the user typed before that name, for help and suggested commands.
    """
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    tasks = {
        t: f"Train, score and export a {t.replace('_', ' ')} model." for t in registry.TRAINERS
    }
    summaries = tasks | _TOOLS
    if name in _TOOLS:
        running.run(importlib.import_module(f"{__name__}.{name}").COMMAND, rest)
    elif name in tasks:
        running.run(importlib.import_module(f"{__name__}.training").command(name, prefix), rest)
    elif name in running.HELP_FLAGS:
        print(f"Train text generators on BLEU.\n\nUsage: {prefix}COMMAND [--help]\n")
        print("\n".join(f"  {command:<16}{summary}" for command, summary in summaries.items()))
    else:
        names = ", ".join(summaries)
        running.stop(2, f"Error: There is no command {name!r}. Give one of: {names}.")


def run_as_module(name: str) -> None:
    """For `python -m trainers.NAME`."""
    main([name, *sys.argv[1:]], "python -m trainers.")
