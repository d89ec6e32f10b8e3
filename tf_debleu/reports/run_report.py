"""One run's scores for the terminal, and its `report.html`."""

import itertools
from typing import Any

from tf_debleu.reports import plots, scores
from tf_debleu.reports.diagnosis import diagnoses
from tf_debleu.reports.glossary import describe_phase, score_title
from tf_debleu.reports.pages import write_page
from tf_debleu.reports.tables import Table, figure, score_names, score_text, shown_settings
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json
from tf_debleu.runs.folder import Metric, RunFolder

_DEV_ONLY = "These are dev scores: the run did not score its test set."
_OF_THE_CONTROL = (
    "These are the fine-tuned model's scores. `generate` and the export use the control, which did "
    "better on dev, and whose scores are in control/."
)
_SAMPLES = {"samples": "Samples", "best": "Most confident", "worst": "Least confident"}


def score_table(run: RunFolder, config: RunConfig) -> str:
    """The scores of the kept weights, and the sacrebleu signatures that say how they were made."""
    results = run.results()
    notes = [] if "test" in results else [_DEV_ONLY]
    shown = results.get("test") or results["dev"]
    notes += scores.copying_warnings(shown) + scores.judge_notes(shown)
    notes += [_OF_THE_CONTROL] if config.exports_control else []
    notes += _diagnoses(run, config) + scores.legend(shown)
    table = scores.with_notes(_scores(results), notes, results["signatures"])
    return f"{results['verdict']['sentence']}\n\n{table}" if "verdict" in results else table


def write_report(run: RunFolder, config: RunConfig) -> None:
    """Writes `report.html`, a page that needs no other file and no network."""
    results = run.results()
    samples = read_json(run.samples_file) if run.samples_file.exists() else {}
    split = "test" if "test" in results else "dev"
    notes = scores.judge_notes(results[split]) + ([] if split == "test" else [_DEV_ONLY])
    notes += [_OF_THE_CONTROL] if config.exports_control else []
    described = {phase.name: describe_phase(phase) for phase in config.phases}
    ran = [described.get(phase["name"], (phase["name"], "")) for phase in results["phases"]]
    phases = [p | {"name": title} for p, (title, _) in zip(results["phases"], ran, strict=True)]
    write_page(
        run.report_file,
        "report.html",
        name=run.path.resolve().name,
        config=config,
        settings=shown_settings(config.settings),
        results=results,
        split=split,
        score_names=score_names([scores.own_scores(results[split])]),
        scores=_scores(results),
        warnings=scores.copying_warnings(results[split]) + _diagnoses(run, config),
        note=" ".join(notes),
        legend=scores.legend(results[split]),
        kept=_kept_weights(results["best"]["phase"], config),
        phases=_phases(phases),
        meanings=dict(ran),
        charts=_curves(run.metrics(), phases, results["best"]["step"]),
        samples={title: samples[key] for key, title in _SAMPLES.items() if samples.get(key)},
        attention=samples.get("attention"),
    )


def _kept_weights(phase_name: str, config: RunConfig) -> str:
    for phase in config.phases:
        if phase.name == phase_name:
            return f"after {'cross-entropy' if phase.pretraining else describe_phase(phase)[0]}"
    return "which it started from"


def _diagnoses(run: RunFolder, config: RunConfig) -> list[str]:
    if config.settings.TASK != "translation":
        return []
    decodes_softly = any("masked" in phase.schedule_values for phase in config.phases[-1:])
    feedback = config.settings.essentials()["feedback_gradient"]
    return diagnoses(run.metrics(), has_feedback_gradient=decodes_softly and feedback)


def _scores(results: dict[str, Any]) -> Table:
    return scores.scores_table("split", {s: results[s] for s in ("test", "dev") if s in results})


def _phases(phases: list[dict[str, Any]]) -> Table:
    rows = [
        {
            "phase": f"{number}. {phase['name']}",
            "steps": figure(phase["steps"]),
            "epochs": figure(phase["epochs"], decimals=2),
            "seconds": figure(phase["seconds"], decimals=1),
            "tokens a second": figure(phase["tokens_per_second"]),
        }
        | {f"dev {score_title(n)}": score_text(n, value) for n, value in phase["dev"].items()}
        for number, phase in enumerate(phases, start=1)
    ]
    return Table.of(rows)


def _curves(metrics: list[Metric], phases: list[Any], kept_step: int) -> list[plots.Chart]:
    """A chart for each logged name, dev scores first."""
    ends = itertools.accumulate(phase["steps"] for phase in phases)
    bands = [(p["name"], end - p["steps"], end) for p, end in zip(phases, ends, strict=True)]
    names = dict.fromkeys(metric.name for metric in metrics if metric.name != "train/seconds")
    charts = []
    for name in sorted(names, key=lambda name: not name.startswith("dev/")):
        logged = [metric for metric in metrics if metric.name == name]
        if name.startswith("dev/"):
            points = [(metric.step, metric.value) for metric in logged]
            kept = [(m.step, m.value) for m in logged if m.step == kept_step]
            series = [plots.Series(points), plots.Series(kept[:1], plots.COLOURS[1], plots.RING)]
        else:
            # A loss changes its meaning with the phase, so no line joins two phases.
            series = [
                plots.Series([(metric.step, metric.value) for metric in phase], plots.COLOURS[2])
                for _, phase in itertools.groupby(logged, key=lambda metric: metric.phase)
            ]
        title = " ".join(map(score_title, name.split("/")))
        charts.append(plots.chart(title, series, "step", phases=bands))
    return charts
