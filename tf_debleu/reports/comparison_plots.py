"""The charts of a comparison, with one colour for each group."""

import itertools
import statistics
from collections.abc import Iterable, Sequence

from tf_debleu.reports import plots
from tf_debleu.reports.glossary import score_title
from tf_debleu.reports.groups import Group, Run
from tf_debleu.runs.folder import RunFolder

# What a run logged: {step: {name: value}}.
History = dict[int, dict[str, float]]


def colours(groups: Sequence[Group]) -> dict[str, str]:
    return dict(zip((group.label for group in groups), itertools.cycle(plots.COLOURS)))


def comparison_charts(groups: Sequence[Group], scores: Sequence[str]) -> list[plots.Chart]:
    """Each of the dev `scores` against steps and seconds; for style, also against each other."""
    colour = colours(groups)
    histories = {group.label: [_history(run) for run in group.runs] for group in groups}
    charts = []
    # Training from scratch climbs so far that it would flatten the fine-tuning curves beside it.
    stages = {
        "Fine-tuning": [group for group in groups if group.runs[0].is_fine_tuned],
        "From scratch": [group for group in groups if not group.runs[0].is_fine_tuned],
    }
    axes = {"step": "steps", "train/seconds": "training seconds"}
    for (stage, members), score, x in itertools.product(stages.items(), scores, axes):
        series = [
            line
            for label, _ in members
            for line in _curves(histories[label], x, f"dev/{score}", colour[label])
        ]
        if series:
            y_label = f"dev {score_title(score)}"
            charts.append(plots.chart(f"{stage}: {y_label} by {axes[x]}", series, axes[x], y_label))
    if "self_bleu" in scores:
        dots, rings = [], []
        for label, runs in groups:
            checkpoints = [
                point
                for history in histories[label]
                for point in _points(history, "dev/self_bleu", "dev/accuracy").values()
            ]
            kept = [(r.results["dev"]["self_bleu"], r.results["dev"]["accuracy"]) for r in runs]
            dots.append(plots.Series(checkpoints, colour[label], plots.DOTS))
            rings.append(plots.Series(kept, colour[label], plots.RING))
        charts[:0] = [
            plots.chart(
                f"Accuracy against self-BLEU: {what}", data, "dev self-BLEU", "dev accuracy"
            )
            for what, data in [
                ("each checkpoint a dot", dots + rings),
                ("the kept weights, as rings", rings),
            ]
        ]
    return charts


def _history(run: Run) -> History:
    """A fine-tuning's begins with the weights that it started from, at step 0 and second 0."""
    history: History = {0: {"step": 0, "train/seconds": 0.0}}
    metrics, skipped_steps, skipped_seconds = run.folder.metrics(), 0, 0.0
    earlier = {
        p.name for p in run.config.phases if (p.trial or p.pretraining) and run.is_fine_tuned
    }
    for phase in (phase for phase in run.results["phases"] if phase["name"] in earlier):
        skipped_steps += phase["steps"]
        skipped_seconds += phase["seconds"]
    if earlier and (control := RunFolder(run.folder.control_dir)).metrics_file.exists():
        metrics += [metric for metric in control.metrics() if metric.phase == "start"]
    for metric in (metric for metric in metrics if metric.phase not in earlier):
        is_start = metric.phase == "start"
        step = 0 if is_start else metric.step - skipped_steps
        offset = skipped_seconds if metric.name == "train/seconds" and not is_start else 0
        history.setdefault(step, {"step": step})[metric.name] = metric.value - offset
    return history


def _points(history: History, x: str, y: str) -> dict[int, tuple[float, float]]:
    return {step: (at[x], at[y]) for step, at in history.items() if x in at and y in at}


def _curves(histories: list[History], x: str, y: str, colour: str) -> Iterable[plots.Series]:
    """A faint line for each seed, and their mean at the steps where every seed has a score."""
    seeds = [_points(history, x, y) for history in histories]
    if len(seeds) > 1:
        yield from (plots.Series(list(seed.values()), colour, plots.FAINT_LINE) for seed in seeds)
    shared = [[seed[step] for seed in seeds] for step in seeds[0] if all(step in s for s in seeds)]
    means = [
        (statistics.fmean(x for x, _ in points), statistics.fmean(y for _, y in points))
        for points in shared
    ]
    yield plots.Series(means, colour)
