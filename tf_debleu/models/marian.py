"""Marian (Junczys-Dowmunt et al. 2018), the architecture of the OPUS-MT translators."""

from collections.abc import Mapping
from typing import ClassVar

from tf_debleu.models.bart import BART_NAMES, bart_like_spec
from tf_debleu.models.pretrained import Frame, ModelConfig, PretrainedModel, supported
from tf_debleu.models.spec import TransformerSpec


class Marian(PretrainedModel):
    NAMES = BART_NAMES
    DEFAULT_IDS: ClassVar = {"eos": 0, "pad": 58100, "decoder_start": 58100}
    EXPORTED_CONFIG: ClassVar = {"architectures": ["MarianMTModel"]}

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        supported(config, "decoder_vocab_size", config["vocab_size"])
        return bart_like_spec(config, positions="marian", normalize_first=False)

    def frame_of(self, ids: Mapping[str, int]) -> Frame:
        """A model that writes several languages is told which at the start of the source."""
        language = self.files.adaptation.target_language
        return super().frame_of(ids)._replace(before_source=[ids[language]] if language else [])
