"""Scoring the weights that a run kept, and writing what it leaves for its user."""

import dataclasses
from collections.abc import Callable

from tf_debleu import reports
from tf_debleu.errors import InputError
from tf_debleu.inference.generator import Generator
from tf_debleu.inference.loading import load_generator
from tf_debleu.runs.files import updating, write_json, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.task import Task
from tf_debleu.training.checkpoint import Progress


def finish(
    task: Task,
    run: RunFolder,
    generator: Generator,
    progress: Progress,
    notify: Callable[[str], None],
    exports: bool = True,
) -> None:
    settings, best = task.config.settings, progress.best or {}
    notify(
        f"Scoring the {'last' if task.KEEPS_LAST else 'best'} weights, from step {best['step']}."
    )
    if not best["score"]:
        notify("Every dev score was 0, so those are the last. BLEU needs four-word matches.")
    config = task.config
    if config.chosen_length_penalty is None and config.chosen_word_reward is None:
        config = config.with_search(chosen := task.tune_search(generator))
        if values := [f"a {name.replace('_', ' ')} of {x:g}" for name, x in chosen.items()]:
            notify(f"Beam search did best on dev with {' and '.join(values)}.")
    # A control that has won stays the exported model while the run is scored again.
    control_won = config.exports_control and getattr(settings, "control", False)
    task.config = dataclasses.replace(config, exports_control=control_won)
    task.config.write(run)
    splits = ["dev", "test"] if settings.score_test or has_scored_test(run) else ["dev"]
    scores = {}
    for split in splits:
        base = None
        if split == splits[-1] and task.SCORES_BASE_MODEL and run.base_model_file.exists():
            notify(f"Scoring the {split} set, and the base model on it.")
            base = load_generator(run, task.config, run.base_model_file)
            if not task.config.base_model_search:
                search = task.tune_search(base)
                task.config = dataclasses.replace(task.config, base_model_search=search)
                task.config.write(run)
        outcome = task.outcome(generator, split, base)
        scores[split] = outcome.scores
    if "test" in splits:
        for suffix, (outputs, references) in outcome.files.items():
            write_lines(run.output_file(f"test.{suffix}"), outputs)
            write_lines(run.reference_file(f"test.{suffix}"), references)
        for suffix, outputs in outcome.base_files.items():
            write_lines(run.output_file(f"untouched.{suffix}"), outputs)
        if segments := outcome.segments:
            pooled = {"references": segments.references, "of_rows": segments.of_rows}
            write_json(run.segments_file, pooled)
    if "test" in splits and exports and not control_won:
        # Files that the user added to the export, such as TF Serving's warm-up requests, stay.
        with updating(run.export_dir) as export_dir:
            generator.export(export_dir, settings.beam_size)
    write_json(run.samples_file, outcome.samples)
    training = {"best": best, "phases": progress.finished}
    write_json(run.results_file, training | scores | {"signatures": task.scorer.signatures})
    reports.write_report(run, task.config)


def has_scored_test(run: RunFolder) -> bool:
    """Such a run keeps that score, whatever a later command says."""
    try:
        return "test" in run.results()
    except InputError:
        return False
