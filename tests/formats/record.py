"""Stores a tiny run of each model under `v<format version>/`, for later releases to open.

    python -m tests.formats.record

Run it for each new format version or model. Nothing is learned, so the weights stay random.
"""

import contextlib
import dataclasses
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from tests import tiny_pretrained
from tf_debleu.corpora import load_labelled, load_parallel
from tf_debleu.inference.loading import load_generator
from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.files import write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.migrate import FORMAT_VERSION
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.fluent import task as fluent
from tf_debleu.tasks.job import Job
from tf_debleu.tasks.style_vae import task as style_transfer
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.translation import task as translation
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.training.distribute import Workers

TINY = {
    "embedding_size": 8,
    "encoder_size": 4,
    "hidden_size": 8,
    "vocabulary_size": 40,
    "learning_rate": 1e-30,
    "max_steps": 2,
    "dev_size": 2,
    "beam_size": 1,
    "score_test": False,
}
_STYLE = {"latent_size": 2, "code_size": 2, "classifier_size": 2, "filters": 2}
TRANSLATION = {"objective": "ce", "layers": 1, "anneal_learning_rate": 1e-30}


def record(task, line, path, **pretrained):
    if path.exists():
        return
    run = RunFolder(path)
    Job(task, run, Workers("single"), **pretrained).complete()
    write_json(path / "expected.json", {line: load_generator(run).n_best([line], 2)[0]})
    for archive in path.glob("checkpoints/*.npz"):
        np.savez_compressed(archive, **read_arrays(archive))
    shutil.rmtree(run.tensorboard_dir)
    run.report_file.unlink()


if __name__ == "__main__":
    folder = Path(__file__).resolve().parent / f"v{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    reviews, pairs = load_labelled(None), load_parallel(None, None, None)
    settings = VAESettings.resolve(lambda_c=0, lambda_d=0, **TINY | _STYLE)
    still = dataclasses.replace(style_transfer.JUDGE_UPDATE, learning_rate=0.0)
    with mock.patch.object(style_transfer, "JUDGE_UPDATE", still):
        task = style_transfer.VAETransfer(settings, reviews)
        record(task, "the food was terrible .", folder / "style")
    for model in ("lstm", "transformer"):
        settings = TranslationSettings.resolve(model=model, **TINY | TRANSLATION)
        record(translation.Translation(settings, pairs), pairs.dev.sources[0], folder / model)
    for model in ("t5", "bart"):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            tiny_pretrained.write_model(model, Path(model), normalization="identity")
            files = ModelFiles.find(model)
            given = TINY | TRANSLATION | {"model": model, "prefix": "Say it:"}
            task = translation.Translation(
                TranslationSettings.resolve(files.architecture, **given), pairs
            )
            start = {"files": files, "weight_files": files.weight_files()}
            record(task, pairs.dev.sources[0], folder / model, **start)
            if model == "t5":
                sizes = ("embedding_size", "encoder_size", "hidden_size")
                given = {name: value for name, value in TINY.items() if name not in sizes}
                settings = VAESettings.resolve(files.architecture, model=model, **given)
                with mock.patch.object(fluent, "JUDGE_UPDATE", still):
                    task = fluent.FluentTransfer(settings, reviews)
                    record(task, "the food was terrible .", folder / "fluent", **start)
