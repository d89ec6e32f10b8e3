"""A run's model and generator, from its folder."""

from pathlib import Path

from tf_debleu import registry
from tf_debleu.decoding.contracts import TextModel
from tf_debleu.inference.generator import Generator
from tf_debleu.models.building import build_model, restore_model
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import read_weights
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.runs.vocabularies import read_vocabularies


def read_assets(run: RunFolder, config: RunConfig) -> Assets:
    files = ModelFiles.of_run(run) if config.settings.pretrained_model else None
    return Assets(read_vocabularies(run, config), files)


def make_generator(model: TextModel, config: RunConfig) -> Generator:
    return registry.imported(config.settings.entry.generator)(model, config)


def load_generator(run: RunFolder, config: RunConfig, weights: Path | None = None) -> Generator:
    """With the run's best weights, or with those in another of its files."""
    if weights == run.base_model_file:
        config = config.with_search(config.base_model_search)
    model = build_model(config, read_assets(run, config))
    restore_model(model, read_weights(run, weights or run.weights_file))
    return make_generator(model, config)
