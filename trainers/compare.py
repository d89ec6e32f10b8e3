"""Compare finished runs: print a Markdown table and write a page with their curves.

Usage: python -m trainers.compare RUN... [--baseline=RUN] [--output=PAGE]

Runs that differ only in their seed make one row: the mean and standard deviation
of each score, the gain over the baseline with sacrebleu's paired bootstrap, and
the training time. All runs need the same task and test set.
"""

import sys
from pathlib import Path

from absl import flags

from tf_debleu.errors import InputError
from tf_debleu.run_folder import RunFolder
from trainers import _command

_BASELINE = flags.DEFINE_string(
    "baseline",
    None,
    "A run of the row that gains are measured from. By default it is the control "
    "(--objective=ce with --init_from, or --lambda_d=0), or else the first run.",
)
_OUTPUT = flags.DEFINE_string(
    "output", "compare.html", "The page to write. Only an earlier compare page is replaced."
)


def main(paths: list[str]) -> None:
    if not paths:
        raise InputError(
            "No runs to compare. Give their folders: python -m trainers.compare RUN..."
        )
    from tf_debleu.reports.comparison import compare  # Here, to keep --help quick.

    folders = [RunFolder(Path(path)) for path in paths]
    baseline = RunFolder(Path(_BASELINE.value).expanduser()) if _BASELINE.value else None
    page = Path(_OUTPUT.value).expanduser()
    print(compare(folders, page, baseline))
    print(f"\nWrote {page}", file=sys.stderr)


if __name__ == "__main__":
    _command.run(main, positional=True)
