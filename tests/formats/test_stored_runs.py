"""Run folders as earlier code wrote them. See `record.py`."""

import shutil
from pathlib import Path

import pytest

from tf_debleu.inference.loading import load_generator
from tf_debleu.reports import write_report
from tf_debleu.run_folder import FORMAT_VERSION, RunFolder, read_json
from tf_debleu.settings.phases import Phase, Update
from tf_debleu.stored_arrays import restore
from tf_debleu.training.checkpoint import Checkpoint
from tf_debleu.training.trainer import Trainer


@pytest.mark.parametrize("model", ["style", "lstm", "transformer"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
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
