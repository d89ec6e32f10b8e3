"""A pretrained encoder-decoder. Each architecture is a subclass in a file of its own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.models.hf_weights import HuggingFaceWeights
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.models.text_model import Assets
from tf_debleu.models.transformer import Transformer
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.tokenizer import Tokenizer

ModelConfig = Mapping[str, Any]  # a config.json


class PretrainedModel(Transformer):
    """A subclass gives `NAMES`, `spec_of` and `tokenizers`. The weights are zeros until loaded."""

    def __init__(self, files: ModelFiles, dropout_rate: float, prefix: str, freeze: str) -> None:
        prefix, self._name, self._freeze = prefix.strip(), files.name, freeze
        spec = self.spec_of(files.config)
        source, target = self.tokenizers(files, has_prefix=bool(prefix))
        source_lead, target_lead = self.leads(files.config)
        source_lead += target.encode(tf.constant([prefix])).to_list()[0]
        super().__init__(spec, (source, target), dropout_rate, source_lead, target_lead)
        self.hugging_face = HuggingFaceWeights(spec, self.NAMES, self.weights)

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        assert assets.files
        settings: Any = config.settings  # the translation task's
        return cls(assets.files, settings.dropout, settings.prefix, settings.freeze)

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        raise NotImplementedError

    def tokenizers(self, files: ModelFiles, *, has_prefix: bool) -> tuple[Tokenizer, Tokenizer]:
        """The source's and the target's."""
        raise NotImplementedError

    def leads(self, config: ModelConfig) -> tuple[list[int], list[int]]:
        """The ids that the model expects before each source, and before each start token."""
        return [], []

    def initializer(self, name: str) -> str:
        return "zeros"

    def load_safetensors(self, paths: Sequence[Path]) -> None:
        self.hugging_face.load(paths, self._name)

    def variable_groups(self) -> dict[str, list[Any]]:
        groups: dict[str, list[Any]] = {"generator": [], "frozen": []}
        for name, weight in self.weights.items():
            groups["frozen" if self._is_frozen(name) else "generator"].append(weight)
        return groups

    def _is_frozen(self, name: str) -> bool:
        if name.startswith("shared."):
            return self._freeze != "none"
        # Weights that come before the encoder's blocks count as part of the first.
        if self._freeze == "lower" and (block := re.match(r"encoder\.(?!final)(\d*)", name)):
            return int(block[1] or 0) < self.encoder.sizes.layers // 2
        return self._freeze == "encoder" and name.startswith("encoder.")


def supported(config: ModelConfig, key: str, *values: Any) -> Any:
    """The config's value for `key`, which must be among `values`. The first is the default."""
    if config.get(key) not in (None, *values):
        raise InputError(
            f"The model has {key}={config[key]}, and only {' or '.join(map(str, values))} is "
            "supported. Choose another model."
        )
    return config.get(key) or values[0]
