"""What a crash would leave of a run, without training a second one up to that point."""

import itertools
import shutil


def copying_at_call(number, function, run_dir, copy):
    """`function`, which first copies the run's folder when it is called for that time."""
    calls = itertools.count(1)

    def copying(*arguments):
        if next(calls) == number:
            shutil.copytree(run_dir, copy)
        return function(*arguments)

    return copying
