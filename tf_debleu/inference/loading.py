"""A run's model and generator, from its folder."""

import dataclasses
from pathlib import Path

from tf_debleu import registry
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.inference.generator import Generator
from tf_debleu.models.building import build_model
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import read_arrays, restore
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles


def read_assets(run: RunFolder) -> Assets:
    config = RunConfig.read(run)
    files = ModelFiles.of_run(run) if registry.is_pretrained(config.settings) else None
    return Assets(run.vocabularies(), files)


def make_generator(model: TextModel, config: RunConfig) -> Generator:
    return registry.part_of(config.settings, "generator")(model, config)


def load_generator(run: RunFolder, weights: Path | None = None) -> Generator:
    """With the run's best weights, or with those in another of its files."""
    config = RunConfig.read(run)
    if weights == run.untouched_file:
        config = dataclasses.replace(config, chosen_length_penalty=None)
    model = build_model(config, read_assets(run))
    restore(model.stored_weights(), read_arrays(weights or run.weights_file))
    return make_generator(model, config)
