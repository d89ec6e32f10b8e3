"""Training a model, from its options to its finished folder."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tqdm import tqdm

from tf_debleu import registry
from tf_debleu.api import keywords
from tf_debleu.api.environment import import_tensorflow, own_keras_settings
from tf_debleu.api.planning import Plan, plan_run
from tf_debleu.api.resolving import awaits_control
from tf_debleu.api.runs import Run
from tf_debleu.api.stored_run import StoredRun
from tf_debleu.config.settings import IN_MEMORY
from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.errors import InputError
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.folder import RunFolder


class Trained(NamedTuple):
    run: RunFolder
    task: Any  # its `Task`
    comparison: str  # with its control, if it has one

    def summary(self) -> str:
        from tf_debleu import reports

        lines = ["", reports.score_table(self.run, self.task.config), ""]
        if self.comparison:
            lines += [self.comparison, "", f"Comparison: {self.run.comparison_file}"]
        return "\n".join([*lines, f"Report: {self.run.report_file}"])


def train(
    trainer: str,
    /,
    data: Any = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    verbose: bool = True,
    **flags: Any,
) -> Run:
    """Trains, scores and exports a model. The same call resumes a run that was stopped.

    Args:
        trainer: `"translation"` or `"style_transfer"`.
        data: a path or a data set's name; a DataFrame, columns such as `{"de": [...], "en":
            [...]}` or a list of rows; or one of those three under each of `"train"`, `"dev"` and
            `"test"`. `None` is the demo.
        run_dir: where the run is kept. Default: under `runs/`. If it holds a run, that resumes
            from its stored settings, and flags that contradict them are refused.
        verbose: whether to print progress.
        **flags: those of `tf-debleu TRAINER --help`. A translator's `reward` may also be a
            function from `outputs: list[str]` and `references: list[list[str]]` to `list[float]`.

    Raises:
        InputError: if an option, the data, the model or the folder cannot be used.
    """

    def notify(message: str) -> None:
        if verbose:
            tqdm.write(message)

    with keywords.errors_for_python():
        reward = flags["reward"] if callable(flags.get("reward")) else None
        flags |= {"reward": registry.OWN_REWARD} if reward else {}
        given, memory = keywords.checked_options(trainer, flags), None
        if isinstance(source := keywords.read_data(data), str):
            given["data"] = source
        elif source is not None:
            given["data"], memory = IN_MEMORY, source
        folder = keywords.checked("run_dir", run_dir, str)
        trained = train_task(
            trainer, given, folder, memory, notify, show_progress=verbose, reward=reward
        )
    if verbose and trained.task.is_chief:
        print(trained.summary())
    return Run(StoredRun(trained.run.path, trained.task.config))


def train_task(
    trainer: str,
    given: Mapping[str, Any],
    run_dir: str | None,
    memory: MemoryData | None = None,
    notify: Notify = tqdm.write,
    *,
    show_progress: bool = True,
    reward: Callable[..., Any] | None = None,
) -> Trained:
    """`memory` takes the place of the `data` flag, and `reward` is a user's own function."""
    started = time.monotonic()
    plan = plan_run(trainer, given, run_dir, memory, notify)
    run, settings = plan.run, plan.config.settings
    if getattr(settings, "reward", None) == registry.OWN_REWARD and not reward:
        raise InputError(
            f"--reward={registry.OWN_REWARD} stands for code, which a run does not store. "
            "Call tf_debleu.train with the function itself as the reward."
        )

    if getattr(settings, "control", False) and plan.config.chosen_objective == "ce":
        raise InputError(
            f"The trial of {run.path} chose cross-entropy, so it has no BLEU training to compare. "
            f"Start a new run with --init_from={run.path} --control."
        )

    def complete(plan: Plan, *, skip_if_done: bool = False, **options: bool) -> Any:
        needs_weights = not plan.run.has_weights() and not plan.parent
        weight_files = plan.files.weight_files() if plan.files and needs_weights else []
        import_tensorflow()
        from tf_debleu.tasks.job import Job, join_workers

        workers = join_workers(plan.run, settings.strategy)
        kind, config = registry.imported(settings.entry.task), plan.config
        if plan.is_new:
            config = kind.described(config, plan.corpus, plan.parent)
        task = kind(config, plan.corpus, **{"own_reward": reward} if reward else {})
        job = Job(task, plan.run, workers, notify, show_progress, started, **options)
        with own_keras_settings(), task.own_errors():
            job.complete(plan.files, weight_files, plan.parent, skip_if_done=skip_if_done)
        return task

    with claim_run(run, settings, plan.is_new, notify):
        resumes = awaits_control(run, settings)
        task, comparison = complete(plan, skip_if_done=resumes), ""
        if getattr(settings, "control", False):
            from tf_debleu.api import control

            pairs = control.train_pairs(
                plan._replace(config=task.config), complete, resumes, notify
            )
            task.config, comparison = control.conclude(task.config, pairs)
    return Trained(run, task, comparison)
