"""What models are made from, and what the recurrent ones share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import keras

from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.tokenizer import Tokenizer

Vocabularies = Mapping[str, Sequence[str]]


class Assets(NamedTuple):
    """What a model needs beside settings: learned vocabularies, and a pretrained model's files."""

    vocabularies: Vocabularies
    files: ModelFiles | None = None

    def piece_tokenizers(self) -> tuple[PieceTokenizer, PieceTokenizer]:
        """A built-in translator's, for the source and for the target."""
        source = PieceTokenizer(self.vocabularies["source"], plain_spaces=True)
        return source, PieceTokenizer(self.vocabularies["target"])


class KerasTextModel(keras.layers.Layer):
    """A `contracts.TextModel` made of Keras layers. A run stores its weights under their paths."""

    max_positions = None

    def __init__(self, source: Tokenizer, target: Tokenizer, name: str) -> None:
        super().__init__(name=name)
        self.source, self.target = source, target
        self.built = True

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return {"generator": self.trainable_weights}

    def stored_weights(self) -> dict[str, keras.Variable]:
        return {weight.path: weight for weight in self.weights}
