"""Writing all that a new run starts from, so that it needs nothing outside its folder."""

import dataclasses
import importlib.metadata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_debleu.corpora import ParallelCorpus
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import read_weights, write_arrays
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.runs.vocabularies import vocabulary_hash

_PACKAGES = ("tf-debleu", "tensorflow", "tensorflow-text", "keras", "keras-nlp", "sacrebleu")


def begin_run(
    run: RunFolder,
    config: RunConfig,
    corpus: Any,
    assets: Assets,
    frozen: Mapping[str, Any],
    trained: Mapping[str, Any],
    copies_base_model: bool,
) -> RunConfig:
    """Returns the config as written. The starting weights go last, and mark the rest as whole."""
    config = dataclasses.replace(
        config,
        versions=_versions(),
        vocabularies={name: len(tokens) for name, tokens in assets.vocabularies.items()},
        vocabulary_hashes={name: vocabulary_hash(v) for name, v in assets.vocabularies.items()},
    )
    config.write(run)
    if isinstance(corpus, ParallelCorpus):
        write_arrays(run.trained_on_file, {"sources": corpus.trained_on()})
    for name, tokens in assets.vocabularies.items():
        write_lines(run.vocabulary_file(name), tokens)
    if assets.files:
        assets.files.copy_to(run.model_dir)
    if frozen:
        write_arrays(run.frozen_file, frozen)
    if config.settings.init_from:
        write_arrays(run.pretrained_file, trained)
        if copies_base_model:
            _copy_base_model(RunFolder(Path(config.settings.init_from)), run, frozen)
    elif assets.files:
        write_arrays(run.base_model_file, trained)
    return config


def _copy_base_model(parent: RunFolder, run: RunFolder, frozen: Mapping[str, Any]) -> None:
    """The parent may have trained weights that this run freezes. Those differ, and are kept."""
    if parent.base_model_file.exists():
        base = read_weights(parent, parent.base_model_file)
        shared = frozen.keys() & base.keys()
        same = [n for n in shared if np.array_equal(base[n].ravel(), frozen[n].numpy().ravel())]
        write_arrays(run.base_model_file, {n: w for n, w in base.items() if n not in same})


def _versions() -> dict[str, str]:
    """Of those packages that are installed. This one is not, if it runs from a checkout."""
    found = (importlib.metadata.distributions(name=name) for name in _PACKAGES)
    return {package.name: package.version for packages in found for package in packages}
