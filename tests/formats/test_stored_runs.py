"""Run folders as earlier code wrote them. See `record.py`."""

import shutil
from pathlib import Path

import pytest
from tf_debleu.api.claim import claim_run

from tf_debleu.config.phases import Phase, Update
from tf_debleu.inference.loading import load_generator
from tf_debleu.registry import TASKS, imported
from tf_debleu.reports import write_report
from tf_debleu.runs.arrays import restore
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.migrate import FORMAT_VERSION
from tf_debleu.tasks.job import Job
from tf_debleu.training.checkpoint import Checkpoint
from tf_debleu.training.distribute import Workers
from tf_debleu.training.trainer import Trainer

MODELS = {
    1: ["style", "lstm", "transformer"],
    2: ["style", "lstm", "transformer", "t5", "bart", "fluent"],
}


@pytest.mark.parametrize(
    ("version", "model"), [(v, model) for v in range(1, FORMAT_VERSION + 1) for model in MODELS[v]]
)
def test_a_stored_run_generates_reports_and_can_resume(version, model, tmp_path):
    stored = Path(__file__).parent / f"v{version}" / model
    run = RunFolder(shutil.copytree(stored, tmp_path / "run"))

    generator = load_generator(run)
    ((line, expected),) = read_json(run.path / "expected.json").items()
    (found,) = generator.n_best([line], 2)
    assert [text for text, _ in found] == [text for text, _ in expected]
    assert [score for _, score in found] == pytest.approx([s for _, s in expected], rel=1e-4)

    write_report(run)
    assert "pretrain" in run.report_file.read_text()

    # The checkpoint before the last is from inside a phase, so it holds optimizers.
    run.checkpoint_files[0].unlink()
    saved, planned = Checkpoint.read(run, print, tidy=False), run.config()["phases"][-1]
    phase = Phase(**planned | {"updates": [Update(**update) for update in planned["updates"]]})
    trainer = Trainer(generator.model, None, phase)
    restore(generator.model.stored_weights(), saved.weights)
    trainer.begin(phase, saved.state[-len(trainer.optimizer_variables) :])
    assert trainer.optimizer_variables[0].numpy() == saved.progress.current.steps > 0


@pytest.mark.parametrize("model", ["style", "lstm"])
def test_a_stopped_run_of_the_first_format_ends_as_it_did_then(model, tmp_path):
    run = RunFolder(shutil.copytree(Path(__file__).parent / "v1" / model, tmp_path / "run"))
    expected, config = run.results(), run.config_file.read_bytes()
    for path in (run.checkpoint_files[0], run.weights_file, run.results_file):
        path.unlink()
    settings = RunConfig.read(run).settings
    corpus = settings.load_corpus(None, print)[1]

    with claim_run(str(run.path), settings, corpus.hashes):
        Job(
            imported(TASKS[settings.TASK].task)(settings, corpus), run, Workers("single")
        ).complete()

    assert run.config_file.read_bytes() == config
    assert run.results()["best"] == pytest.approx(expected["best"])
    assert {name: run.results()["dev"][name] for name in expected["dev"]} == pytest.approx(
        expected["dev"], rel=1e-3
    )
