"""Training a model, from its options to its finished folder."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from tf_debleu import registry
from tf_debleu.api import keywords, options
from tf_debleu.api.claim import claim_run
from tf_debleu.api.environment import import_tensorflow, own_keras_settings
from tf_debleu.api.runs import Run
from tf_debleu.api.stored_run import IN_MEMORY, StoredRun
from tf_debleu.corpora.files import Notify
from tf_debleu.corpora.memory import MemoryData
from tf_debleu.model_files import folder_hash
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.common import Settings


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
        **flags: those of `tf-debleu TRAINER --help`.

    Raises:
        InputError: if an option, the data, the model or the folder cannot be used.
    """

    def notify(message: str) -> None:
        if verbose:
            tqdm.write(message)

    with keywords.errors_for_python():
        kind, source = registry.settings_class(trainer), keywords.read_data(data)
        given, memory = keywords.checked_options(kind, flags), None
        if isinstance(source, str):
            given["data"] = source
        elif source is not None:
            given["data"], memory = IN_MEMORY, source
        folder = keywords.checked("run_dir", run_dir, str)
        run, _ = train_task(kind, given, folder, memory, notify, show_progress=verbose)
    if verbose and run.results_file.exists():
        from tf_debleu import reports

        print(f"\n{reports.score_table(run)}\n\nReport: {run.report_file}")
    return Run(StoredRun(run.path, check=False))


def train_task(
    kind: type[Settings],
    given: Mapping[str, Any],
    run_dir: str | None,
    memory: MemoryData | None = None,
    notify: Notify = tqdm.write,
    *,
    show_progress: bool = True,
) -> tuple[RunFolder, Any]:
    """Returns the run's folder and its `Task`. `memory` takes the place of the `data` option."""
    settings, files = options.resolve(kind, given, run_dir, notify)
    settings, corpus = settings.load_corpus(memory or settings.data, notify)
    hashes = dict(corpus.hashes)
    if files and not settings.init_from:
        hashes |= folder_hash(settings.model_name)
    with claim_run(run_dir, settings, hashes, notify) as run:
        is_new = not run.has_weights() and not settings.init_from
        weight_files = files.weight_files() if files and is_new else []
        import_tensorflow()
        from tf_debleu.tasks.job import Job

        task = registry.part_of(settings, "task")(settings, corpus)
        task.config = dataclasses.replace(task.config, data_hashes=hashes)
        with own_keras_settings():
            Job(task, run, files, weight_files, notify, show_progress).complete()
    return run, task
