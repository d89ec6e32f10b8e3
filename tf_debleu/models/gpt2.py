"""GPT-2 (Radford et al. 2019). It has no encoder, so only the tuners take it."""

import functools

from tf_debleu.models.pretrained import ModelConfig, supported
from tf_debleu.models.spec import StackSpec, TransformerSpec, gelu
from tf_debleu.models.weight_names import NameTable, attention_rows

_LAYERS = {
    "shared.embeddings": "wte.weight",
    "decoder.positions": "wpe.weight",
    "decoder.{n}.self_attention.norm": "h.{n}.ln_1",
    **attention_rows("decoder.{n}.self_attention", "h.{n}.attn.c_*", "attn attn attn proj"),
    "decoder.{n}.feed_forward.norm": "h.{n}.ln_2",
    "decoder.{n}.feed_forward.hidden": "h.{n}.mlp.c_fc",
    "decoder.{n}.feed_forward.output": "h.{n}.mlp.c_proj",
    "decoder.final_norm": "ln_f",
}
NAMES = NameTable(_LAYERS, transposed=False, optional_prefix="transformer.")


def spec_of(config: ModelConfig) -> TransformerSpec:
    supported(config, "activation_function", "gelu_new")
    width, heads = config["n_embd"], config["n_head"]
    sizes = config["n_layer"], heads, width // heads, config.get("n_inner") or 4 * width
    return TransformerSpec(
        width,
        encoder=None,
        decoder=StackSpec(config["vocab_size"], *sizes),
        positions="learned",
        max_positions=config["n_positions"],
        norm_epsilon=config.get("layer_norm_epsilon", 1e-5),
        activation=functools.partial(gelu, approximate=True),
    )
