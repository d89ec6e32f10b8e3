"""What a run writes while it trains: metrics, TensorBoard's copy of them, and profiles."""

import contextlib
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tf_debleu.runs.folder import Metric, RunFolder
from tf_debleu.training.checkpoint import Progress

# The steps of each phase that a profile covers. The first ones trace and warm up.
_PROFILED = range(5, 10)
_LOG_EVERY = 10


class MetricsLogger(contextlib.AbstractContextManager["MetricsLogger"]):
    """Continues the run's records from `progress`. With no `run`, it only counts them."""

    def __init__(self, run: RunFolder | None, progress: Progress, profile: bool) -> None:
        self._run, self._progress = run, progress
        self._profile, self._profiler = profile, contextlib.ExitStack()
        self._is_profiling, self._marker = False, contextlib.ExitStack()
        self._window: list[Mapping[str, float]] = []
        if run:
            progress.metric_count = run.keep_first_metrics(progress.metric_count)
            self._board = tf.summary.create_file_writer(str(run.tensorboard_dir))

    def record(self, phase: str, split: str, values: Mapping[str, float]) -> None:
        step = self._progress.step
        metrics = [Metric(step, phase, f"{split}/{name}", value) for name, value in values.items()]
        self._progress.metric_count += len(metrics)
        if self._run:
            self._run.append_metrics(metrics)
            with self._board.as_default(step):
                for metric in metrics:
                    tf.summary.scalar(metric.name, metric.value)

    def before_step(self) -> None:
        """The profiler takes a step's time from the marker that lies around it."""
        if not (self._profile and self._run and self._progress.current.steps in _PROFILED):
            self._stop_profiling()
            return
        if not self._is_profiling:
            folder = str(self._run.profile_dir(len(self._progress.finished) + 1))
            self._profiler.enter_context(tf.profiler.experimental.Profile(folder))
            self._is_profiling = True
        marker = tf.profiler.experimental.Trace("train", step_num=self._progress.step + 1, _r=1)
        self._marker.enter_context(marker)

    def after_step(self, phase: str, logs: Mapping[str, float], *, flush: bool) -> None:
        """Records the means of the last few steps' `logs`, now and then."""
        self._marker.close()
        steps_done = self._progress.current.steps
        self._window.append(logs)
        if flush or steps_done % _LOG_EVERY == 0:
            means = {name: float(np.mean([row[name] for row in self._window])) for name in logs}
            self.record(phase, "train", means)
            self._window.clear()
        if steps_done == _PROFILED.stop:
            self._stop_profiling()

    def _stop_profiling(self) -> None:
        self._marker.close()
        self._profiler.close()
        self._is_profiling = False

    def __exit__(self, *_: object) -> None:
        self._stop_profiling()
        if self._run:
            self._board.close()
