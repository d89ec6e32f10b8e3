"""Building a run's generator from its folder."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras

from tf_debleu.inference.generator import Generator
from tf_debleu.inference.rewriter import TextRewriter
from tf_debleu.inference.translator import TextTranslator
from tf_debleu.run_folder import RunFolder, read_lines
from tf_debleu.settings.style import StyleSettings
from tf_debleu.settings.translation import TranslationSettings
from tf_debleu.stored_arrays import read_arrays, restore


def build_generator(
    config: Mapping[str, Any], vocabularies: Mapping[str, Sequence[str]], precision: str = "float32"
) -> Generator:
    """A generator with new weights."""
    keras.config.set_dtype_policy(precision)
    longest = config["longest_input"]
    if config["task"] == StyleSettings.TASK:
        settings = StyleSettings.from_json(config["settings"])
        sizes = [len(values) for values in config.get("attributes", {}).values()]
        return TextRewriter(settings, vocabularies["words"], config["style_labels"], longest, sizes)
    return TextTranslator(TranslationSettings.from_json(config["settings"]), vocabularies, longest)


def read_vocabularies(run: RunFolder) -> dict[str, list[str]]:
    return {name: read_lines(run.vocabulary_file(name)) for name in run.config()["vocabularies"]}


def load_generator(run: RunFolder, *, pretrained: bool = False) -> Generator:
    """The generator with a run's best weights, or with those that its fine-tuning began from."""
    generator = build_generator(run.config(), read_vocabularies(run))
    restore(
        generator.model.weights,
        read_arrays(run.pretrained_file if pretrained else run.weights_file),
    )
    return generator
