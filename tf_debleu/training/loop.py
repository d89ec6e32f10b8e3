"""The loop over phases: one `fit` each, with evaluation, logging and checkpoints."""

import contextlib
import dataclasses
import functools
import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from tqdm import tqdm

from tf_debleu.contracts import Model
from tf_debleu.data.batching import Batches
from tf_debleu.errors import InputError
from tf_debleu.run_folder import Metric, RunFolder
from tf_debleu.settings.phases import Phase
from tf_debleu.stored_arrays import Arrays, restore, snapshot, write_arrays
from tf_debleu.training.checkpoint import Checkpoint, PhaseProgress, Progress
from tf_debleu.training.distribute import Team
from tf_debleu.training.interrupts import deferred_interrupts
from tf_debleu.training.journal import Journal
from tf_debleu.training.trainer import Objective, Trainer

_LOG_EVERY = 10


class Evaluation(NamedTuple):
    scores: dict[str, float]
    samples: list[tuple[str, str]]  # a few inputs and outputs to show


@dataclasses.dataclass
class Loop:
    """Trains `model` through `phases`, carrying on from the run's checkpoint if it has one."""

    run: RunFolder
    model: Model
    objective: Objective
    phases: Sequence[Phase]
    batches: Callable[[int], Batches]  # by tokens in a batch
    evaluate: Callable[[], Evaluation]
    chosen_by: str  # the dev score that makes weights the best
    team: Team
    notify: Callable[[str], None] = tqdm.write
    jit_compile: bool = False
    profile: bool = False

    def train(self) -> Progress:
        """Leaves the best weights in the model and in the run folder."""
        self._resume()
        progress = self._progress
        self._journal = None
        if self.team.is_chief:
            self._journal = Journal(self.run, progress.metric_count, self.profile)
        with self._journal or contextlib.nullcontext(), deferred_interrupts() as self._interrupt:
            if progress.best is None and not self.phases[0].pretraining:
                self._evaluate("start")
            for phase in self.phases[len(progress.finished) :]:
                self._fit(phase)
                self._close(phase)
        restore(self.model.weights, self._best_weights)
        if self.team.is_chief:
            write_arrays(self.run.weights_file, self._best_weights)
        return progress

    def _resume(self) -> None:
        weights = {id(weight) for weight in self.model.weights}
        self._random_state = [v for v in self.model.variables if id(v) not in weights]
        self._trainer: Trainer | None = None
        self._window: list[Mapping[str, float]] = []
        saved = Checkpoint.read(self.run, self.notify, tidy=self.team.is_chief)
        if saved:
            self.notify(f"Resuming {self.run.path} at step {saved.progress.step}.")
            restore(self.model.weights, saved.weights)
            for variable, value in zip(self._random_state, saved.state, strict=False):
                variable.assign(value)
        saved = saved or Checkpoint(Progress(), {}, {}, [])
        self._progress, self._best_weights = saved.progress, saved.best_weights
        self._saved_state = saved.state if saved.progress.current.steps else []
        self.team.require_same(saved.progress.step, "the checkpoint that they found")

    def _fit(self, phase: Phase) -> None:
        current = self._progress.current
        if self._is_over(phase):
            return
        if self._trainer is None or not self._trainer.suits(phase):
            with self.team.strategy.scope():
                self._trainer = Trainer(
                    self.model, self.objective, phase, jit_compile=self.jit_compile
                )
        trainer = self._trainer
        trainer.begin(phase, self._saved_state[-len(trainer.optimizer_variables) :])
        batches = functools.partial(
            self.batches(phase.batch_tokens).dataset, self._progress.step, parts=phase.parts
        )
        label = f"{len(self._progress.finished) + 1}/{len(self.phases)} {phase.name}"
        # A log file gets a line now and then, not one for every redraw.
        pause = 0.2 if sys.stderr.isatty() else 30
        with tqdm(
            desc=label, total=phase.steps, initial=current.steps, unit="step", mininterval=pause
        ) as self._bar:
            self._step_start: float | None = None
            trainer.fit(
                self.team.strategy.distribute_datasets_from_function(batches),
                steps_per_epoch=phase.steps - current.steps,
                callbacks=[_AfterStep(functools.partial(self._after_step, phase, trainer))],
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
            raise self._diverged()
        self._window.append(logs)
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        self._bar.update()
        if self._journal:
            self._journal.after_step(current.steps)

        due = current.steps % phase.eval_every == 0 or current.steps == phase.steps
        if due or current.steps % _LOG_EVERY == 0:
            means = {name: float(np.mean([row[name] for row in self._window])) for name in logs}
            self._log(phase.name, "train", means)
            self._window.clear()
        if due:
            current.evaluations.append(self._evaluate(phase.name))
            self._recover_from_collapse(phase, trainer)
            trainer.stop_training = self._is_over(phase)
        interrupted = self.team.gather([self._interrupt.is_set()]).any()
        if due or interrupted:
            self._save(trainer.optimizer_variables)
        if interrupted:
            self.notify(f"Saved at step {progress.step}. The same command carries on from there.")
            raise KeyboardInterrupt
        self._step_start = time.perf_counter()

    def _recover_from_collapse(self, phase: Phase, trainer: Trainer) -> None:
        """The optimizer restarts too: its momentum points at the collapse."""
        best, score = self._progress.best, self._progress.current.evaluations[-1][self.chosen_by]
        if best and score < phase.collapse_below * best["score"]:
            self.notify(
                f"The dev score collapsed. Going back to the weights of step {best['step']}."
            )
            restore(self.model.weights, self._best_weights)
            trainer.begin(phase, [])

    def _is_over(self, phase: Phase) -> bool:
        current = self._progress.current
        scores = [evaluation[self.chosen_by] for evaluation in current.evaluations]
        return current.steps >= phase.steps or phase.has_stalled(scores)

    def _evaluate(self, phase_name: str) -> dict[str, float]:
        progress, weights = self._progress, self._finite_weights()
        scores, samples = self.evaluate()
        # Other hardware may round otherwise, and workers that disagreed would wait for ever.
        scores = dict(zip(scores, self.team.gather([*scores.values()])[0].tolist(), strict=True))
        seconds = progress.current.seconds + sum(done["seconds"] for done in progress.finished)
        self._log(phase_name, "dev", scores)
        self._log(phase_name, "train", {"seconds": seconds})
        # While the score is stuck at 0 it ranks nothing, and later weights are the better guess.
        record = progress.best["score"] if progress.best else 0
        improved = not record or scores[self.chosen_by] > record
        if improved:
            progress.best = {
                "phase": phase_name,
                "step": progress.step,
                "score": scores[self.chosen_by],
            }
            self._best_weights = weights
        summary = "  ".join(f"{name} {value:.2f}" for name, value in scores.items())
        lines = [f"step {progress.step}  dev {summary}{'  (best so far)' if improved else ''}"]
        self.notify("\n".join(lines + [f"    {text}\n    -> {output}" for text, output in samples]))
        return scores

    def _close(self, phase: Phase) -> None:
        progress, current = self._progress, self._progress.current
        progress.finished.append(
            {
                "name": phase.name,
                "steps": current.steps,
                "epochs": current.steps / self.batches(phase.batch_tokens).steps_per_epoch,
                "seconds": current.seconds,
                "tokens_per_second": current.tokens / current.seconds if current.seconds else 0.0,
                "dev": max(current.evaluations, key=lambda scores: scores[self.chosen_by]),
            }
        )
        progress.current, self._saved_state = PhaseProgress(), []
        if phase.hands_on == "best":
            restore(self.model.weights, self._best_weights)
        later = self.phases[len(progress.finished) :]
        if phase.pretraining and not any(p.pretraining for p in later) and self.team.is_chief:
            write_arrays(self.run.pretrained_file, snapshot(self.model.weights))
        self._save([])

    def _log(self, phase_name: str, split: str, values: Mapping[str, float]) -> None:
        step = self._progress.step
        metrics = [Metric(step, phase_name, f"{split}/{n}", value) for n, value in values.items()]
        self._progress.metric_count += len(metrics)
        if self._journal:
            self._journal.record(metrics)

    def _finite_weights(self) -> Arrays:
        weights = snapshot(self.model.weights)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise self._diverged()
        return weights

    def _save(self, optimizer_variables: Sequence[Any]) -> None:
        weights = self._finite_weights()
        if self.team.is_chief:
            state = [variable.numpy() for variable in [*self._random_state, *optimizer_variables]]
            Checkpoint(self._progress, weights, self._best_weights, state).write(self.run)

    def _diverged(self) -> InputError:
        return InputError(
            f"Training diverged at step {self._progress.step}, and that step was not saved. "
            "Start a new run with a lower learning rate."
        )


class _AfterStep(keras.callbacks.Callback):
    def __init__(self, action: Callable[[dict[str, float]], None]) -> None:
        super().__init__()
        self._action = action

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._action({name: float(value) for name, value in logs.items()})
