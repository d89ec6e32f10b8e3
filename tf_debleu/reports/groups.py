"""Gathers the seeds of each experiment, and names experiments by what sets them apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tf_debleu.reports.tables import setting_text
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import damaged
from tf_debleu.runs.folder import RunFolder

# Paths say where things lie. What they hold counts through `start` and `training_data`.
_IGNORED = {"seed", "init_from"}
# Named in every label if they differ at all. Other settings are named only to break a tie.
_HEADLINE = ("model", "objective", "content_loss", "lambda_d", "lambda_c", "start")
_NAMED_BY_VALUE = {"model", "objective", "start"}


class Run(NamedTuple):
    folder: RunFolder
    config: RunConfig
    results: dict[str, Any]

    @property
    def seed(self) -> int:
        return self.config.settings.seed

    @property
    def is_fine_tuned(self) -> bool:
        """A run with a control of its own counts from where that control starts."""
        return bool(self.config.settings.init_from) or self.folder.control_dir.is_dir()

    def total(self, key: str) -> float:
        """The seconds or epochs of its training."""
        phases = self.config.phases if self.is_fine_tuned else ()
        shared = {phase.name for phase in phases if phase.pretraining}
        return sum(phase[key] for phase in self.results["phases"] if phase["name"] not in shared)

    @property
    def experiment(self) -> dict[str, Any]:
        """The settings that the seeds of one experiment share."""
        settings = self.config.settings.essentials()
        return {name: value for name, value in settings.items() if name not in _IGNORED} | {
            "start": "fine-tuned" if self.is_fine_tuned else "from scratch",
            "training_data": self.config.data_hashes["train"][:8],
        }

    def repeats(self, other: "Run") -> bool:
        """Whether it is a copy of `other`, or the same training done again: no further seed.

        One seed may end otherwise, from other starting weights, and then both runs count.
        """
        return self._identity() == other._identity()

    def _identity(self) -> list[Any]:
        settings = self.config.settings.essentials()
        chosen = {name: v for name, v in settings.items() if name == "seed" or name not in _IGNORED}
        outcome = [self.results["best"], self.results["dev"]]
        return [chosen, self.is_fine_tuned, self.config.data_hashes, outcome]


class Group(NamedTuple):
    label: str
    runs: list[Run]


def require_whole(run: Run) -> None:
    """Refuses a run whose files lack something that a comparison reads."""
    config, folder = run.config, run.folder
    for split in run.results.keys() & {"dev", "test"}:
        for name in config.settings.MAIN_SCORES:
            if name not in run.results[split]:
                raise damaged(folder.results_file, f"it lacks the {split} {name}")


def original(run: Run, runs: Sequence[Run]) -> Run:
    """The one of `runs` that stands for `run` and all its copies. One with test scores is best."""
    copies = [other for other in runs if other is run or other.repeats(run)]
    return max(copies, key=lambda copy: "test" in copy.results)


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """The groups in the order given, each with its runs in the order of their seeds."""
    experiments: list[dict[str, Any]] = []
    for run in runs:
        if not any(_same(run.experiment, other) for other in experiments):
            experiments.append(run.experiment)
    by_seed = sorted(runs, key=lambda run: run.seed)
    return [
        Group(_label(one, experiments), [run for run in by_seed if _same(run.experiment, one)])
        for one in experiments
    ]


def differing(experiments: Sequence[dict[str, Any]]) -> list[str]:
    """The names of the settings that are not the same in all of `experiments`."""
    names = dict.fromkeys(name for experiment in experiments for name in experiment)
    first = experiments[0]
    return [name for name in names if any(e.get(name) != first.get(name) for e in experiments)]


def _same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return not differing([one, other])


def _label(experiment: dict[str, Any], experiments: list[dict[str, Any]]) -> str:
    def ties() -> list[dict[str, Any]]:
        return [e for e in experiments if all(e.get(n) == experiment.get(n) for n in names)]

    names = [name for name in _HEADLINE if name in differing(experiments)]
    while tie_breakers := differing(ties()):
        # A preset explains many other differences at once.
        names.append("preset" if "preset" in tie_breakers else tie_breakers[0])
    if "start" in names and len(names) > 1 and experiment["start"] == "fine-tuned":
        names.remove("start")  # Only the exception, the pretraining run, says how it started.
    names = names or [name for name in ("objective", "lambda_d") if name in experiment]
    return ", ".join(
        ("" if name in _NAMED_BY_VALUE else f"{name}=") + setting_text(experiment.get(name))
        for name in names
    )
