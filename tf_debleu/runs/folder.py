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


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """The paths of one run, and its records. `docs/run_folder.md` describes each file."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def results_file(self) -> Path:
        return self.path / "results.json"

    @property
    def samples_file(self) -> Path:
        return self.path / "samples.json"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    @property
    def control_dir(self) -> Path:
        return self.path / "control"

    @property
    def comparison_file(self) -> Path:
        return self.path / "compare.html"

    @property
    def perturbation_file(self) -> Path:
        return self.path / "perturbation.html"

    @property
    def export_dir(self) -> Path:
        return self.path / "export"

    @property
    def tensorboard_dir(self) -> Path:
        return self.path / "tensorboard"

    def profile_dir(self, phase_number: int) -> Path:
        """A profile is named by its second, so those of two short phases could collide."""
        return self.tensorboard_dir / f"phase_{phase_number}"

    @property
    def checkpoint_files(self) -> tuple[Path, Path]:
        """The newest checkpoint, and the one before it."""
        return self.path / "checkpoints/last.npz", self.path / "checkpoints/previous.npz"

    @property
    def pretrained_file(self) -> Path:
        return self.path / "checkpoints/pretrained.npz"

    @property
    def weights_file(self) -> Path:
        return self.path / "checkpoints/best.npz"

    @property
    def frozen_file(self) -> Path:
        """The weights that the run never changes. Its other files of weights leave them out."""
        return self.path / "checkpoints/frozen.npz"

    @property
    def progress_file(self) -> Path:
        """Takes the place of the checkpoints once training is over."""
        return self.path / "checkpoints/progress.json"

    @property
    def base_model_file(self) -> Path:
        """The weights that a pretrained model came with."""
        return self.path / "checkpoints/untouched.npz"

    @property
    def model_dir(self) -> Path:
        """A pretrained model's config and tokenizer."""
        return self.path / "model"

    @property
    def segments_file(self) -> Path:
        """All the references of each test source, where a file with one to a row falls short."""
        return self.path / "references/segments.json"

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
