"""A model in training: its progress, its best weights so far, and saving and resuming both."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tf_debleu.decoding.contracts import TextModel
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import Arrays, restore, snapshot, write_arrays
from tf_debleu.runs.files import write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.training.checkpoint import Checkpoint, Progress


def frozen_and_trained(model: TextModel) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's weights, by the names that they are stored under."""
    frozen_ids = {id(weight) for weight in model.variable_groups().get("frozen", ())}
    frozen = {name: w for name, w in model.stored_weights().items() if id(w) in frozen_ids}
    return frozen, {name: w for name, w in model.stored_weights().items() if name not in frozen}


class TrainingState:
    """Resumes `model` from the run's checkpoint, if it has one. Only the chief writes.

    Frozen weights never change, so they are neither copied nor saved here.
    """

    def __init__(
        self, run: RunFolder, model: TextModel, is_chief: bool, notify: Callable[[str], None]
    ) -> None:
        self._run, self._is_chief, self.weights = run, is_chief, frozen_and_trained(model)[1]
        stored = {id(weight) for weight in model.stored_weights().values()}
        self._random_state = [v for v in model.variables if id(v) not in stored]
        self.progress = Progress()
        self._best_weights: Arrays = {}
        self._saved_state: Sequence[Any] = []
        if saved := Checkpoint.read(run, notify, tidy=is_chief):
            notify(f"Resuming {run.path} at step {saved.progress.step}.")
            restore(self.weights, saved.weights)
            for variable, value in zip(self._random_state, saved.state, strict=False):
                variable.assign(value)
            self.progress = saved.progress
            self._best_weights = {n: w for n, w in saved.best_weights.items() if n in self.weights}
            self._saved_state = saved.state if saved.progress.current.steps else []

    def take_optimizer_state(self, count: int) -> Sequence[Any]:
        """The `count` arrays that the checkpoint held. Only the first call gets them."""
        state, self._saved_state = self._saved_state[-count:], []
        return state

    def discard_optimizer_state(self) -> None:
        self._saved_state = []

    def keep_if_best(self, phase: str, score: float, anyway: bool = False) -> bool:
        progress = self.progress
        # While the score is stuck at 0 it ranks nothing, and later weights are the better guess.
        record = progress.best["score"] if progress.best else 0
        if record and score <= record and not anyway:
            return False
        progress.best = {"phase": phase, "step": progress.step, "score": score}
        self._best_weights.clear()  # First, so that memory never holds two copies.
        self._best_weights = snapshot(self.weights)
        return True

    def return_to_best(self) -> None:
        restore(self.weights, self._best_weights)

    def end_with_best(self) -> None:
        """Leaves the best weights in the model and in the run folder."""
        self.return_to_best()
        if self._is_chief:
            write_arrays(self._run.weights_file, self.weights)
            write_json(self._run.progress_file, dataclasses.asdict(self.progress))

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
            Checkpoint(self.progress, self.weights, self._best_weights, state).write(self._run)
