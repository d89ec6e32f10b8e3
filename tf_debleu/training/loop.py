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
from tf_debleu.runs.folder import RunFolder
from tf_debleu.training.checkpoint import PhaseProgress, Progress
from tf_debleu.training.distribute import Workers
from tf_debleu.training.interrupts import deferred_interrupts
from tf_debleu.training.logger import MetricsLogger
from tf_debleu.training.state import TrainingState
from tf_debleu.training.trainer import Objective, Trainer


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

    def train(self) -> Progress:
        """Leaves the best weights in the model and in the run folder."""
        is_chief = self.workers.is_chief
        self._state = state = TrainingState(self.run, self.model, is_chief, self.notify)
        self._progress = progress = state.progress
        self.workers.require_same(progress.step, "the checkpoint that they found")
        self._trainer: Trainer | None = None
        self._logger = MetricsLogger(self.run if is_chief else None, progress, self.profile)
        with self._logger, deferred_interrupts() as self._interrupt:
            if progress.best is None and self.start_is_trained:
                self._evaluate("start")
            for phase in self.phases[len(progress.finished) :]:
                self._fit(phase)
                self._close(phase)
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
        """Frees its optimizers, which are twice the model's size and lie in reference cycles."""
        if self._trainer:
            self._trainer = None
            gc.collect()

    def _fit(self, phase: Phase) -> None:
        current = self._progress.current
        if self._is_over(phase):
            return
        title, meaning = describe_phase(phase)
        if meaning:
            self.notify(f"Phase {len(self._progress.finished) + 1}, {title}: {meaning}.")
        trainer = self._trainer_for(phase)
        trainer.begin(phase, self._state.take_optimizer_state(len(trainer.optimizer_variables)))
        batches = functools.partial(
            self.batches(phase).dataset, self._progress.step, parts=phase.parts
        )
        with tqdm(
            desc=f"{len(self._progress.finished) + 1}/{len(self.phases)} {title}",
            total=phase.steps,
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
        if not all(map(math.isfinite, logs.values())):
            raise self._state.diverged()
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()
        due = current.steps % phase.eval_every == 0 or current.steps == phase.steps
        self._logger.after_step(phase.name, logs, flush=due)
        if due:
            with trainer.averaged_weights():
                current.evaluations.append(self._evaluate(phase.name))
            self._recover_from_collapse(phase, trainer)
            trainer.stop_training = self._is_over(phase)
        interrupted = self.workers.gather([self._interrupt.is_set()]).any()
        if due or interrupted:
            self._state.save(trainer.optimizer_variables)
        if interrupted:
            self.notify(f"Saved at step {progress.step}. The same command carries on from there.")
            raise KeyboardInterrupt
        self._step_start = time.perf_counter()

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

    def _is_over(self, phase: Phase) -> bool:
        current = self._progress.current
        scores = [evaluation[self.chosen_by] for evaluation in current.evaluations]
        return current.steps >= phase.steps or phase.has_stalled(scores)

    def _evaluate(self, phase_name: str) -> dict[str, float]:
        progress = self._progress
        self._state.require_finite()
        scores, samples = self.evaluate()
        # All take the chief's scores: if rounding made one stop early, the rest would wait for it.
        agreed = self.workers.gather([*scores.values()])[0].tolist()
        scores = dict(zip(scores, agreed, strict=True))
        seconds = progress.current.seconds + sum(done["seconds"] for done in progress.finished)
        self._logger.record(phase_name, "dev", scores)
        self._logger.record(phase_name, "train", {"seconds": seconds})
        improved = self._state.keep_if_best(phase_name, scores[self.chosen_by], self.keeps_last)
        improved &= not self.keeps_last
        summary = "  ".join(f"{name} {value:.2f}" for name, value in scores.items())
        lines = [f"step {progress.step}  dev {summary}{'  (best so far)' if improved else ''}"]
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
