"""Where a run has got to, and the file that lets it carry on from there."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import Arrays, read_arrays, write_arrays
from tf_debleu.runs.files import damaged, read_json
from tf_debleu.runs.folder import RunFolder


@dataclasses.dataclass
class PhaseProgress:
    steps: int = 0
    # The first step of each `fit` is spent tracing, so it counts in neither of these.
    seconds: float = 0.0
    tokens: float = 0.0
    evaluations: list[dict[str, float]] = dataclasses.field(default_factory=list)
    length: int | None = None  # its steps in all, if the clock has shortened it
    schedule_values: dict[str, float] = dataclasses.field(default_factory=dict)  # those that moved

    @property
    def step_seconds(self) -> float:
        return self.seconds / max(self.steps - 1, 1)


@dataclasses.dataclass
class Progress:
    """The step decides the place in the data and all noise but dropout, so those are not kept."""

    step: int = 0
    metric_count: int = 0
    finished: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    current: PhaseProgress = dataclasses.field(default_factory=PhaseProgress)
    best: dict[str, Any] | None = None
    # The dev scores of the best weights before any guarded phase.
    start_scores: dict[str, float] = dataclasses.field(default_factory=dict)
    # What a time limit goes by: all the time so far, and that of the last evaluation and trace.
    wall_seconds: float = 0.0
    evaluation_seconds: float = 0.0
    tracing_seconds: float = 0.0

    @classmethod
    def of_finished(cls, run: RunFolder) -> "Progress | None":
        """That of a run whose training is over, or None."""
        if not run.progress_file.exists():
            return None
        return msgspec.convert(read_json(run.progress_file, cls), cls)


@dataclasses.dataclass
class Checkpoint:
    """One file, so that its parts always belong together."""

    progress: Progress
    weights: Mapping[str, Any]  # those that train: arrays, or the variables that hold them
    best_weights: Arrays
    # Dropout's random state, then the current phase's optimizers, in order.
    state: Sequence[Any]

    def write(self, run: RunFolder) -> None:
        arrays = {"progress": np.array(json.dumps(dataclasses.asdict(self.progress)))}
        arrays |= {f"last/{name}": array for name, array in self.weights.items()}
        arrays |= {f"best/{name}": array for name, array in self.best_weights.items()}
        arrays |= {f"state/{index}": array for index, array in enumerate(self.state)}
        last, previous = run.checkpoint_files
        write_arrays(last, arrays, keep_old_as=previous)

    @classmethod
    def read(cls, run: RunFolder, notify: Callable[[str], None], tidy: bool) -> "Checkpoint | None":
        """The newest checkpoint that is whole, or None if there has been none.

        `tidy` removes a damaged newer one, which the next save would keep in place of the good one.
        """
        paths = [path for path in run.checkpoint_files if path.exists()]
        errors: dict[Path, InputError] = {}
        for path in paths:
            try:
                checkpoint = cls._read_file(path)
            except InputError as error:
                errors[path] = error
                continue
            for spoiled in errors:
                notify(f"{spoiled} is damaged; going back to the checkpoint before it.")
                if tidy:
                    spoiled.unlink()
            return checkpoint
        if errors:
            raise errors[paths[0]]
        return None

    @classmethod
    def _read_file(cls, path: Path) -> "Checkpoint":
        arrays = read_arrays(path)
        if "progress" not in arrays:
            raise damaged(path, "it holds weights alone, and is no checkpoint")
        progress = msgspec.convert(json.loads(arrays["progress"].item()), Progress)
        last, best, state = (_under(prefix, arrays) for prefix in ("last/", "best/", "state/"))
        return cls(progress, last, best, [*state.values()])


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
