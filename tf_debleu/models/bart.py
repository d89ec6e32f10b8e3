"""BART (Lewis et al. 2020), whose layers Marian, M2M100 and mBART share."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import tensorflow as tf

from tf_debleu.models.hf_weights import TABLE_ALIASES, TABLE_ROWS
from tf_debleu.models.pretrained import Frame, ModelConfig, PretrainedModel, supported
from tf_debleu.models.spec import StackSpec, TransformerSpec, gelu
from tf_debleu.models.weight_names import NameTable, attention_rows
from tf_debleu.runs.model_files import TOKENIZER_CONFIG_FILE
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.byte_pairs import BytePairTokenizer
from tf_debleu.text.tokenizer import Tokenizer
from tf_debleu.text.tokenizer_files import TokenizerFiles

_BLOCK = "{side}.layers.{n}"
_LAYERS = {
    **TABLE_ROWS,
    "{side}.positions": "{side}.embed_positions.weight",
    "{side}.embedding_norm": "{side}.layernorm_embedding",
    "{side}.{n}.self_attention.norm": f"{_BLOCK}.self_attn_layer_norm",
    **attention_rows("{side}.{n}.self_attention", f"{_BLOCK}.self_attn.*_proj", "q k v out"),
    "{side}.{n}.cross_attention.norm": f"{_BLOCK}.encoder_attn_layer_norm",
    **attention_rows("{side}.{n}.cross_attention", f"{_BLOCK}.encoder_attn.*_proj", "q k v out"),
    "{side}.{n}.feed_forward.hidden": f"{_BLOCK}.fc1",
    "{side}.{n}.feed_forward.output": f"{_BLOCK}.fc2",
    "{side}.{n}.feed_forward.norm": f"{_BLOCK}.final_layer_norm",
    "{side}.final_norm": "{side}.layer_norm",
}
BART_NAMES = NameTable(_LAYERS, unused_positions=2, aliases=TABLE_ALIASES)
_ACTIVATIONS = {
    "gelu": gelu,
    "gelu_new": functools.partial(gelu, approximate=True),
    "relu": tf.nn.relu,
    # `tf.nn.silu` has a custom gradient, which a SavedModel warns of when it is loaded.
    **dict.fromkeys(["swish", "silu"], lambda x: x * tf.sigmoid(x)),
}


def bart_like_spec(config: ModelConfig, **differences: Any) -> TransformerSpec:
    """`differences` are the spec's positions and norms."""

    def stack(side: str) -> StackSpec:
        layers, heads = config[f"{side}_layers"], config[f"{side}_attention_heads"]
        hidden_size = config[f"{side}_ffn_dim"]
        return StackSpec(config["vocab_size"], layers, heads, width // heads, hidden_size)

    width = config["d_model"]
    return TransformerSpec(
        width,
        encoder=stack("encoder"),
        decoder=stack("decoder"),
        max_positions=config.get("max_position_embeddings", 1024),
        activation=_ACTIVATIONS[supported(config, "activation_function", *_ACTIVATIONS)],
        embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
        tied_output=config.get("tie_word_embeddings") is not False,
        **differences,
    )


class Bart(PretrainedModel):
    NAMES = BART_NAMES
    DEFAULT_IDS: ClassVar = {"bos": 0, "pad": 1, "eos": 2, "decoder_start": 2}
    # CTranslate2's converter reads the two about norms, which `transformers` no longer writes.
    EXPORTED_CONFIG: ClassVar = {
        "architectures": ["BartForConditionalGeneration"],
        "normalize_before": False,
        "normalize_embedding": True,
    }

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        return bart_like_spec(
            config, positions="learned", normalize_first=False, normalize_embeddings=True
        )

    def frame_of(self, ids: Mapping[str, int]) -> Frame:
        """BART's tokenizer begins every text with `<s>`, so its targets do."""
        first = self.files.generation.get("forced_bos_token_id", self.token_id("bos"))
        return Frame([self.token_id("bos")], [self.token_id("decoder_start"), first])

    def tokenizers(self, files: TokenizerFiles, special: SpecialIds) -> tuple[Tokenizer, Tokenizer]:
        make = functools.partial(
            BytePairTokenizer,
            files,
            self.spec.decoder.vocabulary_size,
            special,
            add_prefix_space=bool(self.files.json(TOKENIZER_CONFIG_FILE).get("add_prefix_space")),
        )
        target = make()
        return make(after_text=True) if self.prefix else target, target

    def prefix_ids(self, source: Tokenizer, target: Tokenizer) -> list[int]:
        """The source's tokenizer would put a space before the prefix."""
        return super().prefix_ids(target, target)
