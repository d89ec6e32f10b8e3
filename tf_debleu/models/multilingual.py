"""M2M100 (Fan et al. 2021) with NLLB (2022), and mBART (Liu et al. 2020).

They read a token for the source's language, and start from one for the target's.
"""

from collections.abc import Mapping
from typing import ClassVar

from tf_debleu.models.bart import BART_NAMES, Bart, bart_like_spec
from tf_debleu.models.pretrained import Frame, ModelConfig, PretrainedModel
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.runs.model_files import TOKENIZER_CONFIG_FILE


class _Multilingual(PretrainedModel):
    NAMES = BART_NAMES
    DEFAULT_IDS = Bart.DEFAULT_IDS

    def frame_of(self, ids: Mapping[str, int]) -> Frame:
        adaptation, kind = self.files.adaptation, self.files.tokenizer_class
        source = ids[adaptation.source_language or "a source language"]
        target = ids[adaptation.target_language or "a target language"]
        if kind == "MBartTokenizer":  # The first mBART, of 25 languages.
            return Frame([], [target], after_source=source)
        before_target = [self.token_id("decoder_start"), target]
        if self.files.json(TOKENIZER_CONFIG_FILE).get("legacy_behaviour"):
            return Frame([], before_target, after_source=source)
        return Frame([source], before_target)


class M2M100(_Multilingual):
    EXPORTED_CONFIG: ClassVar = {"architectures": ["M2M100ForConditionalGeneration"]}

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        defaults = {"activation_function": "relu", "scale_embedding": True}
        return bart_like_spec({**defaults, **config}, positions="fairseq")


class MBart(_Multilingual):
    EXPORTED_CONFIG: ClassVar = Bart.EXPORTED_CONFIG | {
        "architectures": ["MBartForConditionalGeneration"],
        "normalize_before": True,
    }

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        return bart_like_spec(config, positions="learned", normalize_embeddings=True)
