"""T5 (Raffel et al. 2020), and its gated successors such as Flan-T5 and mT5."""

import functools
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.models.hf_weights import TABLE_ALIASES, TABLE_ROWS
from tf_debleu.models.pretrained import ModelConfig, PretrainedModel, supported
from tf_debleu.models.spec import StackSpec, TransformerSpec
from tf_debleu.models.weight_names import NameTable, attention_rows

_BLOCK = "{side}.block.{n}.layer"
_FEED_FORWARD = {
    "hidden": "DenseReluDense.wi",
    "gate": "DenseReluDense.wi_0",
    "linear": "DenseReluDense.wi_1",
    "output": "DenseReluDense.wo",
    "norm": "layer_norm",
}
_LAYERS = {
    **TABLE_ROWS,
    "{side}.relative_bias": "{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
    "{side}.{n}.self_attention.norm": f"{_BLOCK}.0.layer_norm",
    **attention_rows("{side}.{n}.self_attention", f"{_BLOCK}.0.SelfAttention.*", "q k v o"),
    "{side}.{n}.cross_attention.norm": f"{_BLOCK}.1.layer_norm",
    **attention_rows("{side}.{n}.cross_attention", f"{_BLOCK}.1.EncDecAttention.*", "q k v o"),
    **{f"encoder.{{n}}.feed_forward.{a}": f"{_BLOCK}.1.{b}" for a, b in _FEED_FORWARD.items()},
    **{f"decoder.{{n}}.feed_forward.{a}": f"{_BLOCK}.2.{b}" for a, b in _FEED_FORWARD.items()},
    "{side}.final_norm": "{side}.final_layer_norm",
}


class T5(PretrainedModel):
    NAMES = NameTable(_LAYERS, aliases=TABLE_ALIASES, optional_prefix="")
    DEFAULT_IDS: ClassVar = {"pad": 0, "eos": 1, "decoder_start": 0}
    EXPORTED_CONFIG: ClassVar = {"architectures": ["T5ForConditionalGeneration"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if keras.config.dtype_policy().compute_dtype == "float16":
            raise InputError("T5's activations overflow float16. Give --precision=mixed_bfloat16.")
        super().__init__(*args, **kwargs)

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        def stack(layers: int) -> StackSpec:
            sizes = config["num_heads"], config["d_kv"], config["d_ff"]
            return StackSpec(config["vocab_size"], layers, *sizes, attention_bias=False)

        gated = supported(config, "feed_forward_proj", "relu", "gated-gelu") != "relu"
        supported(config, "dense_act_fn", "gelu_new" if gated else "relu")
        # Newer configs call every head tied. Only a head that really is has its inputs scaled.
        tied = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        return TransformerSpec(
            config["d_model"],
            encoder=stack(config["num_layers"]),
            decoder=stack(config.get("num_decoder_layers") or config["num_layers"]),
            positions="relative",
            relative_buckets=supported(config, "relative_attention_num_buckets", 32),
            relative_max_distance=supported(config, "relative_attention_max_distance", 128),
            norm="rms",
            norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            scale_queries=False,
            activation=functools.partial(tf.nn.gelu, approximate=True) if gated else tf.nn.relu,
            gated=gated,
            feed_forward_bias=False,
            tied_output=tied,
            output_scale=config["d_model"] ** -0.5 if tied else 1.0,
        )


class MT5(T5):
    """mT5 (Xue et al. 2021). Its decoder's outputs are never scaled, whatever its config says."""

    EXPORTED_CONFIG: ClassVar = {"architectures": ["MT5ForConditionalGeneration"]}

    @staticmethod
    def spec_of(config: ModelConfig) -> TransformerSpec:
        gated = {"feed_forward_proj": "gated-gelu"}
        return T5.spec_of({**gated, **config, "scale_decoder_outputs": False})
