"""keras-hub's `TransformerEncoder` and `TransformerDecoder` layers, as blocks of a `Stack`."""

from typing import Any

import tensorflow as tf

from tf_debleu.layers.normalization import layer_norm
from tf_debleu.layers.stack import Attention, Block, RowFunction
from tf_debleu.models.named_weights import NamedWeights


def hub_block(
    weights: NamedWeights, name: str, layer: Any, width: int, activation: RowFunction
) -> Block:
    def attention(kind: str, norm: Any, heads: Any) -> Attention:
        projectors = (heads.query_dense, heads.key_dense, heads.value_dense, heads.output_dense)
        return Attention(
            hub_norm(weights, f"{name}.{kind}_layer_norm", norm),
            *(
                weights.projection(f"{name}.{kind}.{role}_proj", projector, width)
                for role, projector in zip(("q", "k", "v", "out"), projectors, strict=True)
            ),
        )

    own = attention("self_attn", layer._self_attention_layer_norm, layer._self_attention_layer)
    cross = None
    if heads := getattr(layer, "_cross_attention_layer", None):
        cross = attention("encoder_attn", layer._cross_attention_layer_norm, heads)
    inner = layer.intermediate_dim
    widen = weights.projection(f"{name}.fc1", layer._feedforward_intermediate_dense, width)
    narrow = weights.projection(f"{name}.fc2", layer._feedforward_output_dense, inner)
    norm = hub_norm(weights, f"{name}.final_layer_norm", layer._feedforward_layer_norm)
    return Block(own, cross, norm, lambda rows: narrow(activation(widen(rows))))


def gelu(x: tf.Tensor, approximate: bool = False) -> tf.Tensor:
    """In float32: a CPU's error function is several times slower in half precision."""
    return tf.cast(tf.nn.gelu(tf.cast(x, tf.float32), approximate), x.dtype)


def hub_norm(weights: NamedWeights, name: str, layer: Any) -> RowFunction:
    gain, bias = weights.add(f"{name}.weight", layer.gamma), weights.add(f"{name}.bias", layer.beta)
    return lambda x: layer_norm(x, gain, bias)
