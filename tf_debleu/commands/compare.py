"""Compare finished runs: print a Markdown table and write a page with their curves.

Usage: tf-debleu compare RUN... [--baseline=RUN] [--output=PAGE]

Runs that differ only in their seed make one row: the mean and standard deviation
of each score, the gain over the baseline with sacrebleu's paired bootstrap, and
the training time. All runs need the same task and test set.
"""

from pathlib import Path

from absl.flags import FlagValues

from tf_debleu.commands.running import Command, Flag, show, warn
from tf_debleu.errors import InputError
from tf_debleu.runs.folder import RunFolder

_FLAGS = [
    Flag(
        "baseline",
        str,
        "A run of the row that gains are measured from. By default it is the control "
        "(--objective=ce with --init_from, or --lambda_d=0), or else the first run.",
    ),
    Flag("output", str, "The page to write. Only an earlier one is replaced.", "compare.html"),
]


def main(options: FlagValues, *paths: str) -> None:
    if not paths:
        raise InputError("No runs to compare. Give their folders: tf-debleu compare RUN...")
    from tf_debleu.reports.comparison import compare  # Here, to keep --help quick.

    folders = [RunFolder(Path(path)) for path in paths]
    baseline = RunFolder(Path(options.baseline).expanduser()) if options.baseline else None
    page = Path(options.output).expanduser()
    show(compare(folders, page, baseline))
    warn(f"\nWrote {page}")


COMMAND = Command(__doc__, _FLAGS, main, positional=True)
