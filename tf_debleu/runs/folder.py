"""The run folder: the only code that knows a run's file names."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu.errors import InputError
from tf_debleu.runs import records
from tf_debleu.runs.files import (
    fitting,
    read_json,
    read_text,
    write_lines,
)


class Metric(NamedTuple):
    """One line of `metrics.jsonl`. `step` counts on through the phases."""

    step: int
    phase: str
    name: str
    value: float


class _Entry:
    """A file or folder at a fixed place in every run."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, run: "RunFolder", _: object) -> Path:
        return run.path / self._name


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """The paths of one run, and its records. `docs/run_folder.md` describes each file."""

    path: Path

    config_file = _Entry("config.json")
    lock_file = _Entry(".lock")
    model_dir = _Entry("model")  # a pretrained model's config and tokenizer
    trained_on_file = _Entry("trained_on.npz")  # hashes of a translator's training sources
    metrics_file = _Entry("metrics.jsonl")
    tensorboard_dir = _Entry("tensorboard")
    # The weights that the run never changes. Its other files of weights leave them out.
    frozen_file = _Entry("checkpoints/frozen.npz")
    base_model_file = _Entry("checkpoints/untouched.npz")  # what a pretrained model came with
    pretrained_file = _Entry("checkpoints/pretrained.npz")  # what fine-tuning starts from
    weights_file = _Entry("checkpoints/best.npz")
    progress_file = _Entry("checkpoints/progress.json")  # replaces the checkpoints at the end
    results_file = _Entry("results.json")
    samples_file = _Entry("samples.json")
    segments_file = _Entry("references/segments.json")  # all the references of each test source
    export_dir = _Entry("export")
    report_file = _Entry("report.html")
    control_dir = _Entry("control")
    comparison_file = _Entry("compare.html")
    perturbation_file = _Entry("perturbation.html")

    @property
    def checkpoint_files(self) -> tuple[Path, Path]:
        """The newest checkpoint, and the one before it."""
        return self.path / "checkpoints/last.npz", self.path / "checkpoints/previous.npz"

    def profile_dir(self, phase_number: int) -> Path:
        """The profiler names a trace by the time in seconds, so each phase needs its own folder."""
        return self.tensorboard_dir / f"phase_{phase_number}"

    def weights_named(self, name: str) -> Path:
        """The file that a value of `--init_weights` means."""
        return self.weights_file if name == "best" else self.pretrained_file

    def has_weights(self) -> bool:
        """Whether the run has all that it starts from, and so needs no other run or model."""
        paths = (
            self.base_model_file,
            self.pretrained_file,
            self.weights_file,
            *self.checkpoint_files,
        )
        return any(path.exists() for path in paths)

    def is_finished(self) -> bool:
        """The report is the last file that a run writes."""
        return self.results_file.exists() and self.report_file.exists()

    def vocabulary_file(self, name: str) -> Path:
        return self.path / "vocab" / f"{name}.txt"

    def trial_file(self, phase: str) -> Path:
        """The dev outputs that a phase of the trial ended with."""
        return self.path / "trial" / f"{phase}.json"

    def seed_dir(self, seed: int) -> Path:
        return self.path / "seeds" / str(seed)

    def pairs_file(self, name: str) -> Path:
        return self.path / "pairs" / f"{name}.json"

    def output_file(self, name: str) -> Path:
        return self.path / "outputs" / name

    def reference_file(self, name: str) -> Path:
        return self.path / "references" / name

    def results(self) -> dict[str, Any]:
        if not self.results_file.is_file():
            raise InputError(f"The run in {self.path} has not finished. Resume it first.")
        return read_json(self.results_file, records.Results)

    def segments(self) -> records.Segments:
        return read_json(self.segments_file, records.Segments)

    def metrics(self, count: int | None = None) -> list[Metric]:
        """All of them, or at most the first `count`."""
        text = read_text(self.metrics_file) if self.metrics_file.exists() else ""
        lines = text.split("\n")
        if not self.results_file.exists():
            lines.pop()  # A line with no end is being written, or was when the run stopped.
        metrics = []
        for number, line in [row for row in enumerate(lines, 1) if row[1].strip()][:count]:
            try:
                record = fitting(json.loads(line), records.MetricLine)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{self.metrics_file}, line {number}, is cut short or was edited. Restore the "
                    "file, or delete that line."
                ) from error
            metrics.append(Metric._make(record[name] for name in Metric._fields))
        return metrics

    def append_metrics(self, metrics: Iterable[Metric]) -> None:
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(metric._asdict()) + "\n" for metric in metrics)

    def keep_first_metrics(self, count: int) -> int:
        """Drops what was logged after the checkpoint that a run resumes from. Counts the rest."""
        kept = self.metrics(count)
        write_lines(self.metrics_file, (json.dumps(metric._asdict()) for metric in kept))
        return len(kept)
