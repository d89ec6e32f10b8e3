"""BART (Lewis et al. 2020)."""

import functools

from tf_debleu.models.pretrained import ModelConfig, PretrainedModel, supported
from tf_debleu.models.spec import StackSpec, TransformerSpec, gelu
from tf_debleu.models.weight_names import NameTable, attention_rows
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.byte_pairs import BytePairTokenizer
from tf_debleu.text.tokenizer import Tokenizer

_BLOCK = "{side}.layers.{n}"
_TIED = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight")
_LAYERS = {
    "shared.embeddings": "shared.weight",
    "{side}.positions": "{side}.embed_positions.weight",
    "{side}.embedding_norm": "{side}.layernorm_embedding",
    "{side}.{n}.self_attention.norm": f"{_BLOCK}.self_attn_layer_norm",
    **attention_rows("{side}.{n}.self_attention", f"{_BLOCK}.self_attn.*_proj", "q k v out"),
    "{side}.{n}.cross_attention.norm": f"{_BLOCK}.encoder_attn_layer_norm",
    **attention_rows("{side}.{n}.cross_attention", f"{_BLOCK}.encoder_attn.*_proj", "q k v out"),
    "{side}.{n}.feed_forward.hidden": f"{_BLOCK}.fc1",
    "{side}.{n}.feed_forward.output": f"{_BLOCK}.fc2",
    "{side}.{n}.feed_forward.norm": f"{_BLOCK}.final_layer_norm",
}


class Bart(PretrainedModel):
    NAMES = NameTable(
        _LAYERS, unused_positions=2, aliases={"shared.weight": _TIED}, zeros=["final_logits_bias"]
    )

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        def stack(side: str) -> StackSpec:
            layers, heads = config[f"{side}_layers"], config[f"{side}_attention_heads"]
            hidden_size = config[f"{side}_ffn_dim"]
            return StackSpec(config["vocab_size"], layers, heads, width // heads, hidden_size)

        width = config["d_model"]
        supported(config, "activation_function", "gelu")
        return TransformerSpec(
            width,
            encoder=stack("encoder"),
            decoder=stack("decoder"),
            positions="learned",
            max_positions=config.get("max_position_embeddings", 1024),
            normalize_first=False,
            normalize_embeddings=True,
            activation=gelu,
            embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
            tied_output=supported(config, "tie_word_embeddings", True),
        )

    def tokenizers(self, files: ModelFiles, *, has_prefix: bool) -> tuple[Tokenizer, Tokenizer]:
        config = files.config
        make = functools.partial(
            BytePairTokenizer,
            files.folder,
            config["vocab_size"],
            pad=config.get("pad_token_id", 1),
            start=config.get("bos_token_id", 0),
            end=config.get("eos_token_id", 2),
        )
        target = make()
        return make(after_text=True) if has_prefix else target, target

    def leads(self, config: ModelConfig) -> tuple[list[int], list[int]]:
        end = config.get("eos_token_id", 2)
        return [config.get("bos_token_id", 0)], [config.get("decoder_start_token_id", end)]
