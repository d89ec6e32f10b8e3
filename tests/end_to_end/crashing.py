"""What a crash would leave of a run, without training a second one up to that point."""

import itertools
import shutil

from tf_debleu.tasks.job import Job


def copying_at_call(number, function, run_dir, copy):
    """`function`, which first copies the run's folder when it is called for that time."""
    calls = itertools.count(1)

    def copying(*arguments):
        if next(calls) == number:
            shutil.copytree(run_dir, copy)
        return function(*arguments)

    return copying


def keep_checkpoints(monkeypatch):
    """A finished run deletes its last weights and random state, which these tests compare."""
    monkeypatch.setattr(Job, "_remove_what_only_resuming_needs", lambda _: None)
