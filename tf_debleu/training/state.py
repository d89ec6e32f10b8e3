"""A model in training: its progress, its best weights so far, and saving and resuming both."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tf_debleu.decoding.contracts import TextModel
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import Arrays, restore, snapshot
from tf_debleu.runs.folder import RunFolder
from tf_debleu.training.checkpoint import Checkpoint, Progress


class TrainingState:
    """Takes `model` up from the run's checkpoint, if it has one. Only the chief writes."""

    def __init__(
        self, run: RunFolder, model: TextModel, is_chief: bool, notify: Callable[[str], None]
    ) -> None:
        self._run, self._is_chief, self.weights = run, is_chief, model.stored_weights()
        stored = {id(weight) for weight in self.weights.values()}
        self._random_state = [v for v in model.variables if id(v) not in stored]
        frozen = {id(weight) for weight in model.variable_groups().get("frozen", ())}
        self._trained = {n: w for n, w in self.weights.items() if id(w) not in frozen}
        self.progress = Progress()
        self.best_weights: Arrays = {}
        self._saved_state: Sequence[Any] = []
        if saved := Checkpoint.read(run, notify, tidy=is_chief):
            notify(f"Resuming {run.path} at step {saved.progress.step}.")
            restore(self.weights, saved.weights)
            for variable, value in zip(self._random_state, saved.state, strict=False):
                variable.assign(value)
            self.progress = saved.progress
            self._keep({n: w for n, w in saved.best_weights.items() if n in self._trained})
            self._saved_state = saved.state if saved.progress.current.steps else []

    def take_optimizer_state(self, count: int) -> Sequence[Any]:
        """That of the phase which the checkpoint was in, once. After that it is empty."""
        state, self._saved_state = self._saved_state[-count:], []
        return state

    def keep_if_best(self, phase: str, score: float, anyway: bool = False) -> bool:
        progress = self.progress
        # While the score is stuck at 0 it ranks nothing, and later weights are the better guess.
        record = progress.best["score"] if progress.best else 0
        if record and score <= record and not anyway:
            return False
        progress.best = {"phase": phase, "step": progress.step, "score": score}
        self.best_weights.clear()  # First, so that there are never two copies.
        self._keep(snapshot(self._trained))
        return True

    def _keep(self, trained: Arrays) -> None:
        """Frozen weights never change, so they need no copy."""
        frozen = {n: w for n, w in self.weights.items() if n not in self._trained}
        self.best_weights = frozen | trained

    def return_to_best(self) -> None:
        restore(self._trained, self.best_weights)

    def require_finite(self) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.weights.values()):
            raise self.diverged()

    def diverged(self) -> InputError:
        return InputError(
            f"Training diverged at step {self.progress.step}, and that step was not saved. "
            "Start a new run with a lower learning rate."
        )

    def save(self, optimizer_variables: Sequence[Any] = ()) -> None:
        self.require_finite()
        if self._is_chief:
            state = [*self._random_state, *optimizer_variables]
            Checkpoint(self.progress, self.weights, self.best_weights, state).write(self._run)
