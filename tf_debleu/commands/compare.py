"""Compare finished runs: print a Markdown table and write a page with their curves.

Usage: tf-debleu compare RUN... [--baseline=RUN] [--output=PAGE]

Runs that differ only in their seed make one row: the mean and standard deviation
of each score, the gain over the baseline with sacrebleu's paired bootstrap, and
the training time. All runs need the same task and test set.
"""

import sys
from pathlib import Path

from absl import flags

from tf_debleu.commands.running import Command
from tf_debleu.errors import InputError
from tf_debleu.runs.folder import RunFolder


def define_flags() -> None:
    flags.DEFINE_string(
        "baseline",
        None,
        "A run of the row that gains are measured from. By default it is the control "
        "(--objective=ce with --init_from, or --lambda_d=0), or else the first run.",
    )
    flags.DEFINE_string(
        "output", "compare.html", "The page to write. Only an earlier compare page is replaced."
    )


def main(paths: list[str]) -> None:
    if not paths:
        raise InputError("No runs to compare. Give their folders: tf-debleu compare RUN...")
    from tf_debleu.reports.comparison import compare  # Here, to keep --help quick.

    options = flags.FLAGS
    folders = [RunFolder(Path(path)) for path in paths]
    baseline = RunFolder(Path(options.baseline).expanduser()) if options.baseline else None
    page = Path(options.output).expanduser()
    print(compare(folders, page, baseline))
    print(f"\nWrote {page}", file=sys.stderr)


COMMAND = Command(__doc__, define_flags, main, positional=True)
