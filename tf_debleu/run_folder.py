"""The run folder: the only code that knows a run's file names."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from tf_debleu.errors import InputError

FORMAT_VERSION = 2


class Metric(NamedTuple):
    """One line of `metrics.jsonl`. `step` counts on through the phases."""

    step: int
    phase: str
    name: str
    value: float


@contextlib.contextmanager
def replacing(path: Path, keep_old_as: Path | None = None) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_old_as and path.exists():
            path.replace(keep_old_as)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2, ensure_ascii=False)])


def read_lines(path: Path) -> list[str]:
    """Reads back what `write_lines` wrote. Users' own files go through `corpora` instead."""
    try:
        return path.read_bytes().decode().split("\n")[:-1]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path} ({error}). Restore it, or train again.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Restore it, or train again.") from error


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """The paths of one run, and its records. `docs/run_folder.md` describes each file."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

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
    def perturbation_file(self) -> Path:
        return self.path / "perturbation.html"

    @property
    def export_dir(self) -> Path:
        return self.path / "export"

    @property
    def tensorboard_dir(self) -> Path:
        return self.path / "tensorboard"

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
    def untouched_file(self) -> Path:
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
        paths = (self.untouched_file, self.pretrained_file, *self.checkpoint_files)
        return any(path.exists() for path in paths)

    def vocabulary_file(self, name: str) -> Path:
        return self.path / "vocab" / f"{name}.txt"

    def pairs_file(self, name: str) -> Path:
        return self.path / "pairs" / f"{name}.json"

    def output_file(self, name: str) -> Path:
        return self.path / "outputs" / name

    def reference_file(self, name: str) -> Path:
        return self.path / "references" / name

    def config(self) -> dict[str, Any]:
        if not self.config_file.is_file():
            raise InputError(
                f"{self.path} is not a run folder: it has no config.json. "
                "Give the --run_dir of a training command."
            )
        config = read_json(self.config_file)
        version = config.get("format_version") if isinstance(config, dict) else None
        if not isinstance(version, int) or "task" not in config:
            raise InputError(
                f"{self.path} is not a run folder: another program wrote its config.json. "
                "Choose another folder."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade tf-debleu."
            )
        return config

    def results(self) -> dict[str, Any]:
        self.config()
        if not self.results_file.is_file():
            raise InputError(
                f"The run in {self.path} has not finished. Repeat its training command first."
            )
        return read_json(self.results_file)

    def metrics(self) -> list[Metric]:
        if not self.metrics_file.exists():
            return []
        return [Metric(**json.loads(line)) for line in read_lines(self.metrics_file)]

    def append_metrics(self, metrics: Iterable[Metric]) -> None:
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(metric._asdict()) + "\n" for metric in metrics)

    def keep_first_metrics(self, count: int) -> None:
        """Drops what was logged after the checkpoint that a run resumes from."""
        lines = read_lines(self.metrics_file) if self.metrics_file.exists() else []
        write_lines(self.metrics_file, lines[:count])
