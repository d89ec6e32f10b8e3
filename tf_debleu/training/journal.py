"""What a run writes while it trains: metrics, TensorBoard's copy of them, and profiles."""

import contextlib
from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.run_folder import Metric, RunFolder

# The steps of each phase that a profile covers. The first ones trace and warm up.
_PROFILED = range(5, 10)


class Journal(contextlib.AbstractContextManager["Journal"]):
    """Continues the run's records after the first `kept` metrics."""

    def __init__(self, run: RunFolder, kept: int, profile: bool) -> None:
        run.keep_first_metrics(kept)
        self._run, self._profile, self._profiler = run, profile, contextlib.ExitStack()
        self._board = tf.summary.create_file_writer(str(run.tensorboard_dir))

    def record(self, metrics: Sequence[Metric]) -> None:
        self._run.append_metrics(metrics)
        for metric in metrics:
            with self._board.as_default(metric.step):
                tf.summary.scalar(metric.name, metric.value)

    def after_step(self, steps_done: int) -> None:
        if self._profile and steps_done in (_PROFILED.start, _PROFILED.stop):
            self._profiler.close()
        if self._profile and steps_done == _PROFILED.start:
            folder = str(self._run.tensorboard_dir)
            self._profiler.enter_context(tf.profiler.experimental.Profile(folder))

    def __exit__(self, *_: object) -> None:
        self._profiler.close()
        self._board.close()
