"""This process's place among the workers that `TF_CONFIG` lists."""

import json
import os

from tf_debleu.errors import InputError

_EXAMPLE = '{"cluster": {"worker": ["HOST:PORT", ...]}, "task": {"type": "worker", "index": 0}}'


def is_chief(strategy: str) -> bool:
    """Whether this process writes the run: the only one, the `chief`, or else the first worker."""
    if strategy != "multi_worker":
        return True
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        cluster, kind, index = config["cluster"], config["task"]["type"], config["task"]["index"]
        listed = set(cluster) <= {"chief", "worker"} and index in range(len(cluster[kind]))
    except (KeyError, TypeError, ValueError):
        listed = False
    if not listed:
        raise InputError(
            f"--strategy=multi_worker needs a TF_CONFIG that lists this worker, as in {_EXAMPLE}"
        )
    return index == 0 and kind == ("chief" if "chief" in cluster else "worker")
