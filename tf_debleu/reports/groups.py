"""Gathers the seeds of each experiment, and names experiments by what sets them apart."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tf_debleu.reports.tables import setting_text
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import damaged
from tf_debleu.runs.folder import RunFolder

# Named in every label if they differ at all. Other settings are named only to break a tie.
_HEADLINE = ("model", "objective", "content_loss", "lambda_d", "lambda_c", "start")
_NAMED_BY_VALUE = {"model", "objective", "start"}


class Run:
    """A finished run. `experiment` has the settings that all seeds of its experiment share."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.config, self.results = folder, RunConfig.read(folder), folder.results()
        settings, hashes = self.config.settings, self.config.data_hashes
        for split in self.results.keys() & {"dev", "test"}:
            for name in set(settings.MAIN_SCORES) - self.results[split].keys():
                raise damaged(folder.results_file, f"it lacks the {split} {name}")
        self.seed, self.name = settings.seed, folder.path.name
        # A run with its own control counts as fine-tuned, from the weights that both start from.
        self.is_fine_tuned = bool(settings.init_from) or folder.control_dir.is_dir()
        self.experiment = settings.essentials()
        del self.experiment["seed"], self.experiment["init_from"]
        if self.config.chosen_objective:
            self.experiment["objective"] = self.config.chosen_objective
        if self.config.settings.time_limit:  # The clock set its length, whatever these say.
            self.experiment |= dict.fromkeys(
                ["finetune_steps", "finetune_epochs", "finetune_minutes"]
            )
        self.experiment["start"] = "fine-tuned" if self.is_fine_tuned else "from scratch"
        self.experiment["training_data"] = hashes["train"][:8]

    def total(self, key: str) -> float:
        """The seconds or epochs of its training. A fine-tuned run's leave out pretraining."""
        shared = {p.name for p in self.config.phases if p.pretraining and self.is_fine_tuned}
        return sum(phase[key] for phase in self.results["phases"] if phase["name"] not in shared)

    def original(self, runs: Sequence["Run"]) -> "Run":
        """The one of `runs` that stands for this run and its copies, with test scores if possible.

        A copy has the same seed, settings and scores. The same seed can give other scores, from
        other starting weights, and then both runs count.
        """
        copies = [run for run in runs if run._identity() == self._identity()]
        return max(copies, key=lambda run: "test" in run.results)

    def _identity(self) -> list[Any]:
        outcome = [self.results["best"], self.results["dev"]]
        return [self.seed, self.experiment, self.config.data_hashes, outcome]


class Group(NamedTuple):
    label: str
    runs: list[Run]


def read_runs(folders: dict[Path, RunFolder]) -> dict[Path, Run]:
    """The runs at resolved paths. A page may be shared, so folders and models get short names."""
    runs = {path: Run(folder) for path, folder in folders.items()}
    models = {path: Path(run.experiment.get("model") or "") for path, run in runs.items()}
    for path, run in runs.items():
        run.name = _short_name(path, runs)
        if models[path].is_absolute():
            run.experiment["model"] = _short_name(models[path], models.values())
    return runs


def _short_name(path: Path, others: Collection[Path]) -> str:
    """The last parts of an absolute path: only as many as tell it from the `others`."""
    count = 1
    while any(other != path and other.parts[-count:] == path.parts[-count:] for other in others):
        count += 1
    return "/".join(path.parts[1:][-count:])


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """The groups in the order given, each with its runs in the order of their seeds."""
    experiments: list[dict[str, Any]] = []
    for run in runs:
        if run.experiment not in experiments:
            experiments.append(run.experiment)
    by_seed = sorted(runs, key=lambda run: run.seed)
    return [
        Group(_label(one, experiments), [run for run in by_seed if run.experiment == one])
        for one in experiments
    ]


def differing(experiments: Sequence[dict[str, Any]]) -> list[str]:
    """The names of the settings that are not the same in all of `experiments`."""
    names = dict.fromkeys(name for experiment in experiments for name in experiment)
    first = experiments[0]
    return [name for name in names if any(e.get(name) != first.get(name) for e in experiments)]


def _label(experiment: dict[str, Any], experiments: list[dict[str, Any]]) -> str:
    def ties() -> list[dict[str, Any]]:
        return [e for e in experiments if all(e.get(n) == experiment.get(n) for n in names)]

    names = [name for name in _HEADLINE if name in differing(experiments)]
    while tie_breakers := differing(ties()):
        # A preset explains many other differences at once.
        names.append("preset" if "preset" in tie_breakers else tie_breakers[0])
    if "start" in names and len(names) > 1 and experiment["start"] == "fine-tuned":
        names.remove("start")  # Most runs are fine-tuned, so only the others say how they began.
    names = names or [name for name in ("objective", "lambda_d") if name in experiment]
    return ", ".join(
        ("" if name in _NAMED_BY_VALUE else f"{name}=") + setting_text(experiment.get(name))
        for name in names
    )
