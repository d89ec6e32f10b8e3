"""A full disk, a lack of memory and a lost worker, each as one line."""

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Iterator

import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.runs.folder import RunFolder

_LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
# A checkpoint holds the weights, the best ones and Adam's two moments. While one is written there
# are three, beside the weights from before and after pretraining.
_COPIES_ON_DISK = 3 * 4 + 2
_COPIES_OF_A_MEAN = 3
# TensorFlow raises the same class of error when it runs out of open files.
_NO_MEMORY = re.compile(r"OOM|[Oo]ut of memory|[Ff]ailed to allocate")
_TRAINING_IN_LESS = (
    "start a new run with a higher --accumulate, which keeps the batch, or with a lower "
    "--batch_tokens, --finetune_batch_tokens, --max_length or --beam_size"
)


def require_room(run: RunFolder, frozen_bytes: int, trained_bytes: int, averaged: bool) -> None:
    used = sum(path.stat().st_size for path in run.weights_file.parent.glob("*.npz"))
    copies = _COPIES_ON_DISK + averaged * _COPIES_OF_A_MEAN
    needed, free = frozen_bytes + copies * trained_bytes - used, shutil.disk_usage(run.path).free
    if needed > free:
        raise InputError(
            f"The disk of {run.path} has {free / 1e6:,.0f} MB free, and this model's checkpoints "
            f"need {needed / 1e6:,.0f} MB. Make room, or name a --run_dir on another disk."
        )


@contextlib.contextmanager
def explained_lack_of_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        if not isinstance(error, MemoryError) and not _NO_MEMORY.search(error.message):
            raise
        device = "GPU" if re.search(r"device:GPU|GPU_\d", str(error)) else "machine"
        raise InputError(
            f"The {device} ran out of memory. Stop other programs that use it and try again, or "
            f"{advice}."
        ) from error


@contextlib.contextmanager
def explained_failures(run: RunFolder, strategy: str) -> Iterator[None]:
    """Python and TensorFlow each have their own error for a full disk."""
    try:
        with explained_lack_of_memory(_TRAINING_IN_LESS):
            yield
    except (OSError, tf.errors.OpError) as error:
        if any(
            os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        ):
            raise InputError(
                f"There is no room left to write in {run.path}. Make some, and repeat the command "
                "to carry on from the last whole checkpoint."
            ) from error
        if isinstance(error, tf.errors.UnimplementedError) and "eterminis" in error.message:
            raise InputError(
                "TensorFlow cannot run one of this model's ops deterministically on this device. "
                "Repeat the command with --nodeterministic to carry on."
            ) from error
        if strategy == "multi_worker" and isinstance(error, _LOST_WORKER):
            raise InputError(
                "Another worker has stopped. Repeat the command on every worker to carry on from "
                "the last checkpoint."
            ) from error
        raise
