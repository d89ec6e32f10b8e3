"""Sets runs side by side: means over seeds, gains over a baseline, and training time."""

import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.errors import InputError
from tf_debleu.reports import tables
from tf_debleu.reports.bootstrap import Pair, paired_bootstrap
from tf_debleu.reports.comparison_plots import colours, comparison_charts
from tf_debleu.reports.glossary import score_title
from tf_debleu.reports.groups import Group, Run, differing, group_runs, read_runs
from tf_debleu.reports.pages import write_page
from tf_debleu.reports.scores import BASE_MODEL, baselines, own_scores
from tf_debleu.reports.tables import MISSING, Table, figure
from tf_debleu.runs.files import require_writable
from tf_debleu.runs.folder import RunFolder

# A comparison page begins with this. A file that lacks it is never overwritten.
_PAGE_MARK = b'<meta name="generator" content="tf-debleu compare">'


def compare(folders: Sequence[RunFolder], page: Path, baseline: RunFolder | None = None) -> str:
    """Writes `page` and returns the table as Markdown. `baseline` need not be among `folders`."""
    _check_replaceable(page)
    given = read_runs({folder.path.resolve(): folder for folder in [*folders, baseline] if folder})
    originals = {run: run.original(list(given.values())) for run in given.values()}
    runs = [run for run, original in originals.items() if run is original]
    unscored = [run for run in runs if "test" not in run.results]
    split = "dev" if unscored else "test"
    _check_comparable(list(originals), split)
    require_writable(page)

    groups = group_runs(runs)
    chosen = originals[given[baseline.path.resolve()]] if baseline else _control(runs)
    base = next(group for group in groups if chosen in group.runs)
    main_scores = list(chosen.config.settings.MAIN_SCORES)
    tested = [group for group in groups if group is not base and not unscored]
    pairs = {group.label: paired_bootstrap(group, base) for group in tested}

    table = _summary(groups, base, pairs, split, main_scores)
    notes = [
        f"{split.capitalize()} scores: mean ± standard deviation over seeds. "
        "Seconds are means too, and leave out tracing and evaluation."
    ]
    notes += [
        f"{run.name} repeats {original.name}, so it is counted once."
        for run, original in originals.items()
        if run is not original
    ]
    signatures = dict(chosen.results["signatures"])
    if unscored:
        notes.append(
            f"There is no bootstrap, because {len(unscored)} of {len(runs)} runs "
            "did not score the test set."
        )
    if pairs:
        notes.append(
            f"p: sacrebleu's paired bootstrap on {score_title(main_scores[-1])}. Each run is "
            "tested against the baseline run of its seed (failing that, the baseline's runs in "
            "turn), and the largest p is shown. Seeds are not pooled."
        )
        signatures["bootstrap"] = pairs[tested[0].label][0].signature
    write_page(
        page,
        "compare.html",
        overwrite=_check_replaceable(page),  # Again: another program may have made it meanwhile.
        run_count=len(runs),
        table=table,
        notes=notes,
        signatures=signatures,
        colours=colours(groups),
        charts=comparison_charts(groups, main_scores),
        runs=_each_run(groups, pairs, split, main_scores),
        settings=_differing_settings(groups),
    )
    notes += [f"{score_title(name)}: `{text}`" for name, text in signatures.items()]
    return "\n".join([table.markdown(), "", *(f"- {note}" for note in notes)])


def _check_replaceable(page: Path) -> bool:
    """Returns whether `page` is an earlier compare page, and refuses any other file."""
    if page.is_file():
        with page.open("rb") as file:
            if _PAGE_MARK in file.read(256):
                return True
    if page.exists() or page.is_symlink():
        raise InputError(f"{page} exists and is not a compare page. Choose another --output.")
    return False


def _check_comparable(runs: list[Run], split: str) -> None:
    def facts(run: Run) -> dict[str, str]:
        return {
            "tasks": run.config.settings.entry.trainer,
            "languages": f"{run.experiment.get('source')}-{run.experiment.get('target')}",
            f"{split} sets": f"hash {run.config.data_hashes.get(split)}",
            "BLEU tokenizers": run.config.bleu_tokenize,
        }

    first = runs[0]
    for run in runs[1:]:
        for what, value in facts(run).items():
            if value != facts(first)[what]:
                raise InputError(
                    f"{first.folder.path} and {run.folder.path} have different {what} "
                    f"({facts(first)[what]} and {value}). Compare them separately."
                )


def _control(runs: list[Run]) -> Run:
    """The default baseline: more cross-entropy, a style run without DEBLEU, or the first run."""
    for run in runs:
        more_cross_entropy = run.experiment.get("objective") == "ce" and run.is_fine_tuned
        if more_cross_entropy or run.experiment.get("lambda_d") == 0:
            return run
    return runs[0]


def _summary(
    groups: list[Group], base: Group, pairs: dict[str, list[Pair]], split: str, gains: list[str]
) -> Table:
    def mean(group: Group, name: str) -> float:
        return statistics.fmean(run.results[split][name] for run in group.runs)

    results = [run.results[split] for group in groups for run in group.runs]
    names = tables.score_names(map(own_scores, results))
    rows = []
    for group in groups:
        row = {"run": group.label, "seeds": str(len(group.runs))}
        for name in names:
            row[score_title(name)] = _spread(name, [r.results[split].get(name) for r in group.runs])
        for name in gains if len(groups) > 1 else ():
            gain = f"{mean(group, name) - mean(base, name):+.2f}"
            row[f"{score_title(name)} gain"] = "baseline" if group is base else gain
        if pairs:
            row["p"] = _largest_p(pairs.get(group.label, []))
        seconds = sum(run.total("seconds") for run in group.runs)
        epochs = sum(run.total("epochs") for run in group.runs)
        row["seconds"] = figure(seconds / len(group.runs), decimals=1)
        row["s/epoch"] = figure(seconds / epochs if epochs else None, decimals=1)
        rows.append(row)
    for label, scores in _baseline_rows(groups, split).items():
        rows.append({"run": label} | {score_title(n): _spread(n, v) for n, v in scores.items()})
    return Table.of(rows)


def _baseline_rows(groups: list[Group], split: str) -> dict[str, dict[str, list[Any]]]:
    """The distinct values of each baseline's scores. They differ if each run's judge gave them."""
    rows: dict[str, dict[str, list[Any]]] = {}
    for run in (run for group in groups for run in group.runs):
        for title, scores in baselines(run.results[split]).items():
            if title == BASE_MODEL:
                title = f"{run.experiment['model']}, {BASE_MODEL}"
            for name, value in scores.items():
                values = rows.setdefault(title, {}).setdefault(name, [])
                values += [] if value in values else [value]
    return rows


def _each_run(
    groups: list[Group], pairs: dict[str, list[Pair]], split: str, scores: list[str]
) -> Table:
    rows = []
    for label, runs in groups:
        for run, pair in itertools.zip_longest(runs, pairs.get(label, [])):
            row = {"folder": run.name, "run": label, "seed": str(run.seed)}
            row |= {score_title(n): tables.score_text(n, run.results[split][n]) for n in scores}
            row["seconds"] = figure(run.total("seconds"), decimals=1)
            if pair:
                row["baseline"] = f"seed {pair.baseline.seed}"
                row[f"{score_title(scores[-1])} gain"] = f"{pair.gain:+.2f}"
                row["p"] = f"{pair.p_value:.3f}"
            rows.append(row)
    return Table.of(rows)


def _differing_settings(groups: list[Group]) -> Table:
    experiments = [group.runs[0].experiment for group in groups]
    rows = [
        [name, *(tables.setting_text(experiment.get(name)) for experiment in experiments)]
        for name in differing(experiments)
    ]
    return Table(["setting", *(group.label for group in groups)], rows)


def _spread(name: str, values: list[Any]) -> str:
    if None in values:
        return MISSING
    parts = [np.mean(values), np.std(values, ddof=1)] if len(values) > 1 else values
    return " ± ".join(tables.score_text(name, part) for part in parts)


def _largest_p(pairs: list[Pair]) -> str:
    if not pairs:
        return MISSING
    # The test is two-sided, so a clear win and a clear loss would both give a small p.
    if min(pair.gain for pair in pairs) < 0 < max(pair.gain for pair in pairs):
        return "seeds disagree"
    return f"{max(pair.p_value for pair in pairs):.3f}"
