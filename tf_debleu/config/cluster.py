"""This process's place among the workers that `TF_CONFIG` lists, read as TensorFlow reads it."""

import json
import os
from typing import NamedTuple

from tf_debleu.errors import InputError

_EXAMPLE = '{"cluster": {"worker": ["HOST:PORT", ...]}, "task": {"type": "worker", "index": 0}}'
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)

Jobs = dict[str, dict[int, str]]  # each task's address, by its job and its index


class Place(NamedTuple):
    trainers: Jobs  # the chief and the workers
    kind: str
    number: int  # its index among the tasks of its kind


def is_chief(strategy: str) -> bool:
    """Whether this process writes the run: the only one, the `chief`, or else the first worker."""
    if strategy == "auto" and (tasks := _task_count()) > 1:
        # Joining them opens a port that has no authentication, so it has to be asked for.
        raise InputError(
            f"TF_CONFIG lists {tasks} tasks, and each would train alone. Add "
            "--strategy=multi_worker to train together, or --strategy=single or mirrored to "
            "ignore the others."
        )
    if strategy != "multi_worker":
        return True
    trainers, kind, index = read_place()
    return index == 0 and kind == ("chief" if "chief" in trainers else "worker")


def read_place() -> Place:
    try:
        jobs, task = _jobs(), json.loads(os.environ["TF_CONFIG"])["task"]
        kind, index = str(task["type"]), int(task["index"])
    except _MALFORMED:
        jobs, kind, index = {}, "", 0
    if kind == "evaluator":
        raise InputError(
            "TF_CONFIG makes this process an evaluator, which has nothing to do: the workers "
            "score the run themselves. Start the command on them alone."
        )
    jobs.pop("evaluator", None)
    if others := jobs.keys() - {"chief", "worker"}:
        raise InputError(
            f"TF_CONFIG lists {min(others)!r} tasks, which --strategy=multi_worker cannot use. "
            "List only workers, and at most one chief."
        )
    numbered = all(tasks.keys() == set(range(len(tasks))) for tasks in jobs.values())
    if index not in jobs.get(kind, ()) or not numbered or len(jobs.get("chief", ())) > 1:
        raise InputError(
            "--strategy=multi_worker needs a TF_CONFIG that lists this worker, and at most one "
            f"chief, as in {_EXAMPLE}"
        )
    return Place(jobs, kind, index)


def _jobs() -> Jobs:
    """Those that have tasks. A job is a list of addresses, or a mapping from indices to them."""
    jobs = {}
    for name, tasks in json.loads(os.environ["TF_CONFIG"])["cluster"].items():
        pairs = enumerate(tasks) if isinstance(tasks, list) else tasks.items()
        if addresses := {int(index): str(address) for index, address in pairs}:
            jobs[name] = addresses
    return jobs


def _task_count() -> int:
    try:
        return sum(map(len, _jobs().values()))
    except _MALFORMED:
        return 0
