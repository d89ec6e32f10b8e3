"""Training a model, from its options to its finished folder."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tqdm import tqdm

from tf_debleu import registry
from tf_debleu.api import keywords, options
from tf_debleu.api.claim import as_begun, claim_run
from tf_debleu.api.environment import import_tensorflow, own_keras_settings
from tf_debleu.api.runs import Run
from tf_debleu.api.stored_run import IN_MEMORY, StoredRun
from tf_debleu.config.settings import Settings
from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.errors import InputError
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import folder_hash
from tf_debleu.tasks.translation.settings import TranslationSettings


class Trained(NamedTuple):
    run: RunFolder
    task: Any  # its `Task`
    comparison: str  # with its control, if it has one

    def summary(self) -> str:
        from tf_debleu import reports

        lines = ["", reports.score_table(self.run), ""]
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
        run_dir: where the run is kept. Default: under `runs/`.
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
        kind, source = registry.settings_class(trainer), keywords.read_data(data)
        reward = flags["reward"] if callable(flags.get("reward")) else None
        flags |= {"reward": registry.OWN_REWARD} if reward else {}
        given, memory = keywords.checked_options(kind, flags), None
        if isinstance(source, str):
            given["data"] = source
        elif source is not None:
            given["data"], memory = IN_MEMORY, source
        folder = keywords.checked("run_dir", run_dir, str)
        trained = train_task(
            kind, given, folder, memory, notify, show_progress=verbose, reward=reward
        )
    if verbose and trained.run.results_file.exists():
        print(trained.summary())
    return Run(StoredRun(trained.run.path, check=False))


def train_task(
    kind: type[Settings],
    given: Mapping[str, Any],
    run_dir: str | None,
    memory: MemoryData | None = None,
    notify: Notify = tqdm.write,
    *,
    show_progress: bool = True,
    reward: Callable[..., Any] | None = None,
) -> Trained:
    """`memory` takes the place of the `data` option, and `reward` is a user's own function."""
    if given.get("reward") == registry.OWN_REWARD and not reward:
        raise InputError(
            f"--reward={registry.OWN_REWARD} stands for code, which a run does not store. "
            "Call tf_debleu.train with the function itself as the reward."
        )
    readings, files = options.resolve(kind, given, run_dir, notify)
    settings, corpus = readings[-1].load_corpus(memory or readings[-1].data, notify)
    hashes = dict(corpus.hashes)
    if files and not settings.init_from:
        hashes |= folder_hash(settings.model_name)
    settings = as_begun(readings, settings, hashes, run_dir)

    def complete(settings: Settings, run: RunFolder) -> Any:
        is_new = not run.has_weights() and not settings.init_from
        weight_files = files.weight_files() if files and is_new else []
        import_tensorflow()
        from tf_debleu.tasks.job import Job, join_workers

        workers = join_workers(run, settings.strategy)
        own = {"own_reward": reward} if reward else {}
        task = registry.part_of(settings, "task")(settings, corpus, **own)
        task.config = dataclasses.replace(task.config, data_hashes=hashes)
        with own_keras_settings(), task.own_errors():
            Job(task, run, workers, files, weight_files, notify, show_progress).complete()
        return task

    with claim_run(run_dir, settings, hashes, notify) as run:
        task, comparison = complete(settings, run), ""
        if isinstance(settings, TranslationSettings) and settings.control:
            from tf_debleu.reports.comparison import compare

            notify("Training the control: more cross-entropy from the same start.")
            settings = settings.as_control(str(run.path.resolve()))
            with claim_run(str(run.control_dir), settings, hashes, notify) as control:
                complete(settings, control)
            comparison = compare([control, run], run.comparison_file, control)
    return Trained(run, task, comparison)
