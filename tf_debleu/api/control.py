"""`--control` and `--seeds`: the fine-tunings that a run is compared with, and the verdict."""

import dataclasses
import shutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from tf_debleu import reports
from tf_debleu.api.planning import Plan
from tf_debleu.config.settings import UNLIMITED_STEPS
from tf_debleu.corpora.files import Notify
from tf_debleu.reports.comparison import compare
from tf_debleu.reports.verdict import verdict
from tf_debleu.runs.claim import claim_run
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import updating, write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.translation.settings import TranslationSettings


class Pair(NamedTuple):
    """Two fine-tunings from one start, with one seed."""

    run: RunFolder
    control: RunFolder


def train_pairs(
    main: Plan, complete: Callable[..., Any], resumes: bool, notify: Notify
) -> list[Pair]:
    """Trains the finished `main` run's control, and then both again for each further seed."""
    settings, start = cast(TranslationSettings, main.config.settings), str(main.run.path.resolve())
    ours: dict[str, Any] = {"objective": main.config.chosen_objective or settings.objective}
    control: dict[str, Any] = {"objective": "ce", "ce_share": 0.0}
    if settings.time_limit:  # The control gets the time that the clock left the run's fine-tuning.
        phases = zip(main.config.phases, main.run.results()["phases"], strict=True)
        seconds = sum(done["seconds"] for p, done in phases if not (p.pretraining or p.trial))
        length: dict[str, Any] = {"finetune_epochs": None, "finetune_steps": UNLIMITED_STEPS}
        length |= {"finetune_minutes": max(seconds, 0.01) / 60}
        ours, control = ours | length, control | length

    # Once the main run has scored the test set, the others need that score too.
    score_test = "test" in main.run.results()

    def train(run: RunFolder, seed: int, changes: dict[str, Any]) -> None:
        plan = _plan(
            main, run, settings.repeated(start, seed=seed, score_test=score_test, **changes)
        )
        with claim_run(run, settings, not run.config_file.exists(), notify):
            is_first = seed == settings.seed
            complete(plan, skip_if_done=resumes, exports=is_first, is_repeat=True)

    pairs = []
    for seed in range(settings.seed, settings.seed + settings.seeds):
        run = main.run
        if seed != settings.seed:
            notify(f"Fine-tuning again, with seed {seed}.")
            train(run := RunFolder(main.run.seed_dir(seed)), seed, ours)
        notify("Training the control: more cross-entropy from the same start.")
        pairs.append(Pair(run, RunFolder(run.control_dir)))
        train(pairs[-1].control, seed, control)
    return pairs


def conclude(config: RunConfig, pairs: Sequence[Pair]) -> tuple[RunConfig, str]:
    """Exports the better of the first pair on dev. Returns the config, and the table of scores."""
    (run, control), results = pairs[0], pairs[0].run.results()
    results.pop("verdict", None)
    score = "reward" if "reward" in results["dev"] else "bleu"
    control_wins = control.results()["dev"][score] > results["dev"][score]
    if control_wins and control.export_dir.exists():
        with updating(run.export_dir) as export_dir:
            shutil.copytree(control.export_dir, export_dir, dirs_exist_ok=True)
    config = dataclasses.replace(config, exports_control=control_wins)
    config.write(run)
    if "test" in results:
        write_json(run.results_file, {"verdict": verdict(pairs)} | results)
    reports.write_report(run, config)
    folders = [pair.control for pair in pairs] + [pair.run for pair in pairs]
    return config, compare(folders, run.comparison_file, control)


def _plan(main: Plan, run: RunFolder, settings: TranslationSettings) -> Plan:
    """A run that starts from the main one, and reads and writes text as that one does."""
    if run.config_file.exists():
        config = RunConfig.read(run)
        stored: dict[str, Any] = config.settings.essentials() | {"init_from": settings.init_from}
        settings = dataclasses.replace(settings, **stored)
    else:
        config = dataclasses.replace(
            main.config.with_search({}), chosen_objective=None, exports_control=False
        )
    files = ModelFiles.of_run(main.run) if main.files else None
    config = dataclasses.replace(config, settings=settings)
    return Plan(run, config, False, main.corpus, files, main.config)
