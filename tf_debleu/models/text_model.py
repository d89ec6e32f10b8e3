"""What models are made from, and what the built-in ones share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import keras
import tensorflow as tf

from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.tokenizer import Tokenizer

Vocabularies = Mapping[str, Sequence[str]]
Config = TypeVar("Config")


class Assets(NamedTuple):
    """What a model needs beside settings: learned vocabularies, and a pretrained model's files."""

    vocabularies: Vocabularies
    files: ModelFiles | None = None


def picked(kind: type[Config], settings: Any) -> Config:
    """A model's own config: a NamedTuple, filled from the settings of the same names."""
    return kind(*(getattr(settings, name) for name in kind.__annotations__))


class BuiltInModel(keras.layers.Layer):
    """A `contracts.TextModel` that starts from random weights, stored under their Keras paths."""

    max_positions = None

    def __init__(self, source: Tokenizer, target: Tokenizer, name: str) -> None:
        super().__init__(name=name)
        self.source, self.target = source, target
        self.built = True

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return {"generator": self.trainable_weights}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {weight.path: weight for weight in self.weights}


class BuiltInTranslator(BuiltInModel):
    """A subclass is made from its `CONFIG` and two `PieceTokenizer`s, and has a `decoder`."""

    CONFIG: Any

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        source = PieceTokenizer(assets.vocabularies["source"], plain_spaces=True)
        target = PieceTokenizer(assets.vocabularies["target"])
        model = cls(picked(cls.CONFIG, config.settings), source, target)
        # Keras makes the weights in the first call.
        ids = tf.constant([[source.special.unknown, source.special.end]])
        teacher_force(model.decoder, model.encode(ids, training=False), ids)
        return model
