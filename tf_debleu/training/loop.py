"""The loop over phases: one `fit` each, which stops now and then to evaluate and save."""

import dataclasses
import functools
import gc
import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from tqdm import tqdm

from tf_debleu.config.phases import Phase
from tf_debleu.data.batching import Batches
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.reports.glossary import describe_phase
from tf_debleu.runs.arrays import write_arrays
from tf_debleu.runs.files import write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.training.checkpoint import PhaseProgress, Progress
from tf_debleu.training.distribute import Workers
from tf_debleu.training.interrupts import deferred_interrupts
from tf_debleu.training.logger import MetricsLogger
from tf_debleu.training.state import TrainingState
from tf_debleu.training.time_limit import TimeLimit, forecast
from tf_debleu.training.trainer import Objective, Trainer

Scores = dict[str, float]
# How far a step moves the price on length, for outputs of no length. And the price's range.
_PRICE_STEP, _PRICES = 0.2, (-1.0, 2.0)
# The first few steps are slower than the rest, so they say little of a phase's length.
_FEWEST_TIMED_STEPS, _FORECAST_STEPS = 5, 10


class Evaluation(NamedTuple):
    scores: dict[str, float]
    samples: list[tuple[str, str]]  # a few inputs and outputs to show


@dataclasses.dataclass
class Loop:
    """Trains `model` through `phases`, carrying on from the run's checkpoint if it has one."""

    run: RunFolder
    model: TextModel
    objective: Objective
    phases: Sequence[Phase]
    batches: Callable[[Phase], Batches]
    evaluate: Callable[[], Evaluation]
    chosen_by: str  # the dev score that makes weights the best
    workers: Workers
    notify: Callable[[str], None] = tqdm.write
    show_progress: bool = True
    start_is_trained: bool = False  # If so, the starting weights may turn out to be the best.
    keeps_last: bool = False  # If so, the latest weights always count as the best.
    jit_compile: bool = False
    profile: bool = False
    time_limit: TimeLimit | None = None
    started: float = dataclasses.field(default_factory=time.monotonic)  # when the command began
    # Says how dev scores show a degeneration since those that guarded phases started from.
    degeneration: Callable[[Scores, Scores], str | None] = lambda scores, start: None
    trial_outputs: Callable[[], Sequence[str]] = list  # of dev, stored after each trial phase
    # Gives all the phases anew, with those after the trial as its outcome decides.
    after_trial: Callable[[Progress], Sequence[Phase]] | None = None

    def train(self) -> Progress:
        """Leaves the best weights in the model and in the run folder."""
        is_chief = self.workers.is_chief
        self._state = state = TrainingState(self.run, self.model, is_chief, self.notify)
        self._progress = progress = state.progress
        self.workers.require_same(progress.step, "the checkpoint that they found")
        self._trainer: Trainer | None = None
        self._earlier_seconds, self._needs_forecast = progress.wall_seconds, not self.time_limit
        self._logger = MetricsLogger(self.run if is_chief else None, progress, self.profile)
        with self._logger, deferred_interrupts() as self._interrupt:
            if progress.best is None and self.start_is_trained:
                self._evaluate(None)
            elif self.time_limit and not progress.evaluation_seconds:
                self._timed_evaluation()
            while (done := len(progress.finished)) < len(self.phases):
                follows_trial = done and self.phases[done - 1].trial and not self.phases[done].trial
                if follows_trial and self.after_trial:
                    self.phases = self.after_trial(progress)
                self._fit(self.phases[done])
                self._close(self.phases[done])
        self._drop_trainer()
        state.end_with_best()
        return progress

    def _trainer_for(self, phase: Phase) -> Trainer:
        if self._trainer is None or not self._trainer.is_reusable_for(phase):
            self._drop_trainer()
            with self.workers.strategy.scope():
                self._trainer = Trainer(
                    self.model, self.objective, phase, jit_compile=self.jit_compile
                )
        return self._trainer

    def _drop_trainer(self) -> None:
        """Frees its optimizers, which are twice the model's size."""
        if self._trainer:
            self._trainer.release()
            self._trainer = None
            gc.collect()

    def _fit(self, phase: Phase) -> None:
        current = self._progress.current
        if self._is_over(phase):
            return
        title, meaning = describe_phase(phase)
        if meaning:
            self.notify(f"Phase {len(self._progress.finished) + 1}, {title}: {meaning}.")
        self._fit_start = time.perf_counter()
        trainer = self._trainer_for(phase)
        trainer.begin(phase, self._state.take_optimizer_state(len(trainer.optimizer_variables)))
        trainer.set_schedule(self._length(phase), current.schedule_values)
        batches = functools.partial(
            self.batches(phase).dataset, self._progress.step, parts=phase.parts
        )
        with tqdm(
            desc=f"{len(self._progress.finished) + 1}/{len(self.phases)} {title}",
            total=self._length(phase),
            initial=current.steps,
            unit="step",
            # A log file gets a line now and then, not one for every redraw.
            mininterval=0.2 if sys.stderr.isatty() else 30,
            disable=not self.show_progress,
        ) as self._bar:
            # None until the first step is over: that one traces the graph, so it is not timed.
            self._step_start: float | None = None
            trainer.fit(
                self.workers.strategy.distribute_datasets_from_function(batches),
                steps_per_epoch=phase.steps - current.steps,
                callbacks=[
                    _AroundStep(
                        self._logger.before_step,
                        functools.partial(self._after_step, phase, trainer),
                    )
                ],
                shuffle=False,
                verbose=0,
            )

    def _after_step(self, phase: Phase, trainer: Trainer, logs: dict[str, float]) -> None:
        progress, current = self._progress, self._progress.current
        progress.step, current.steps = progress.step + 1, current.steps + 1
        tokens = logs.pop("tokens")
        if self._step_start is not None:
            current.seconds += time.perf_counter() - self._step_start
            current.tokens += tokens
        else:
            progress.tracing_seconds = time.perf_counter() - self._fit_start
        progress.wall_seconds = self._earlier_seconds + time.monotonic() - self.started
        if not all(map(math.isfinite, logs.values())):
            raise self._state.diverged()
        self._adjust_schedule(phase, trainer, logs)
        if self._needs_forecast and current.steps >= _FORECAST_STEPS and current.seconds:
            self.notify(forecast(self.phases, progress, self.batches(phase).steps_per_epoch))
            self._needs_forecast = False
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()
        due = current.steps % phase.eval_every == 0 or current.steps >= self._length(phase)
        self._logger.after_step(phase.name, logs, flush=due)
        if due:
            with trainer.averaged_weights():
                current.evaluations.append(self._evaluate(phase))
            self._recover_from_collapse(phase, trainer)
            trainer.stop_training = self._is_over(phase)
        interrupted = self.workers.gather([self._interrupt.is_set()]).any()
        if due or interrupted:
            self._state.save(trainer.optimizer_variables)
        if interrupted:
            self.notify(f"Saved at step {progress.step}. The same command carries on from there.")
            raise KeyboardInterrupt
        self._step_start = time.perf_counter()

    def _length(self, phase: Phase) -> int:
        return self._progress.current.length or phase.steps

    def _adjust_schedule(self, phase: Phase, trainer: Trainer, logs: dict[str, float]) -> None:
        """Moves the price on length, and shortens the phase if the clock asks for that."""
        current = self._progress.current
        values = {**phase.schedule_values, **current.schedule_values}
        if "length_price" in values:
            price = values["length_price"] + _PRICE_STEP * (1 - logs["length_ratio"])
            current.schedule_values["length_price"] = min(max(price, _PRICES[0]), _PRICES[1])
        if phase.seconds or self.time_limit:
            steps = float(phase.steps)
            if phase.seconds and current.seconds:
                steps = min(steps, 1 + phase.seconds / current.step_seconds)
            if self.time_limit and current.steps >= _FEWEST_TIMED_STEPS:
                steps = min(steps, self.time_limit.steps(self.phases, self._progress))
            # All workers go by the chief's clock, or they would stop at different steps.
            current.length = max(int(self.workers.gather([steps])[0, 0]), current.steps)
            self._bar.total = current.length
        if current.length or current.schedule_values:
            trainer.set_schedule(self._length(phase), current.schedule_values)

    def _recover_from_collapse(self, phase: Phase, trainer: Trainer) -> None:
        """Goes back to the best weights if the dev score has fallen far below theirs.

        The optimizer restarts too, since its momentum points at the collapse.
        """
        best, score = self._progress.best, self._progress.current.evaluations[-1][self.chosen_by]
        if best and phase.collapse_below and score < phase.collapse_below * best["score"]:
            self.notify(
                f"The dev score collapsed. Going back to the weights of step {best['step']}."
            )
            self._state.return_to_best()
            trainer.begin(phase, saved_state=[])
            trainer.set_schedule(self._length(phase), self._progress.current.schedule_values)

    def _is_over(self, phase: Phase) -> bool:
        current = self._progress.current
        scores = [evaluation[self.chosen_by] for evaluation in current.evaluations]
        return current.steps >= self._length(phase) or phase.has_stalled(scores)

    def _timed_evaluation(self) -> Evaluation:
        start = time.perf_counter()
        evaluation = self.evaluate()
        self._progress.evaluation_seconds = time.perf_counter() - start
        return evaluation

    def _evaluate(self, phase: Phase | None) -> Scores:
        """`phase` is None for the starting weights."""
        progress, phase_name = self._progress, phase.name if phase else "start"
        self._state.require_finite()
        scores, samples = self._timed_evaluation()
        # All take the chief's scores: if rounding made one stop early, the rest would wait for it.
        agreed = self.workers.gather([*scores.values()])[0].tolist()
        scores = dict(zip(scores, agreed, strict=True))
        seconds = progress.current.seconds + sum(done["seconds"] for done in progress.finished)
        self._logger.record(phase_name, "dev", scores)
        self._logger.record(phase_name, "train", {"seconds": seconds})
        guarded = phase and phase.guarded and progress.start_scores
        remark = self.degeneration(scores, progress.start_scores) if guarded else None
        if remark:
            remark = f"not kept: {remark}"
        if phase and phase.trial:
            if self.workers.is_chief:
                write_json(self.run.trial_file(phase.name), self.trial_outputs())
        elif not remark and self._state.keep_if_best(
            phase_name, scores[self.chosen_by], self.keeps_last
        ):
            remark = None if self.keeps_last else "best so far"
            progress.start_scores = progress.start_scores if phase and phase.guarded else scores
        summary = "  ".join(f"{name} {value:.2f}" for name, value in scores.items())
        lines = [f"step {progress.step}  dev {summary}{f'  ({remark})' if remark else ''}"]
        self.notify("\n".join(lines + [f"    {text}\n    -> {output}" for text, output in samples]))
        return scores

    def _close(self, phase: Phase) -> None:
        progress, current, state = self._progress, self._progress.current, self._state
        progress.finished.append(
            {
                "name": phase.name,
                "steps": current.steps,
                "epochs": current.steps / self.batches(phase).steps_per_epoch,
                "seconds": current.seconds,
                "tokens_per_second": current.tokens / current.seconds if current.seconds else 0.0,
                "dev": max(current.evaluations, key=lambda scores: scores[self.chosen_by]),
            }
        )
        progress.current = PhaseProgress()
        # If the run resumed at the very end of this phase, no optimizer has used the saved state.
        state.discard_optimizer_state()
        if phase.restore_best:
            state.return_to_best()
        later = self.phases[len(progress.finished) :]
        if phase.pretraining and not any(p.pretraining for p in later) and self.workers.is_chief:
            write_arrays(self.run.pretrained_file, state.weights)
        state.save()


class _AroundStep(keras.callbacks.Callback):
    def __init__(
        self, before: Callable[[], None], after: Callable[[dict[str, float]], None]
    ) -> None:
        super().__init__()
        self._before, self._after = before, after

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._before()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._after({name: float(value) for name, value in logs.items()})
