"""A user's keras-hub T5, BART or GPT-2 as a `contracts.Decoder`, on the weights that it holds.

A backbone's own cached step takes only ids and passes no gradient, so it cannot decode softly.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from keras_nlp.models import BartBackbone, GPT2Backbone, T5Backbone

from tf_debleu.errors import InputError
from tf_debleu.models import gpt2
from tf_debleu.models.bart import Bart
from tf_debleu.models.spec import TransformerSpec, weight_shapes
from tf_debleu.models.stack import Stack
from tf_debleu.models.t5 import T5
from tf_debleu.models.transformer_decoder import TransformerDecoder, prompted
from tf_debleu.models.weight_names import NameTable, attention_rows
from tf_debleu.tensors.special_ids import SpecialIds

# In the published vocabularies. T5 starts with its padding, and BART with its end token.
_T5_PAD, _BART_PAD, _BART_END = 0, 1, 2

# These tables lead to a backbone's attributes.
_OURS, _BLOCK, _ROLES = "{side}.{n}", "{side}_transformer_layers.{n}", "query key value output"
_T5 = NameTable(
    {
        "shared.embeddings": "token_embedding.embeddings",
        "shared.output_table": "token_embedding.reverse_embeddings",
        "{side}.relative_bias": (
            "{side}_transformer_layers.0.self_attention.relative_attention_bias"
        ),
        f"{_OURS}.self_attention.norm": f"{_BLOCK}.self_attention_layer_norm",
        **attention_rows(f"{_OURS}.self_attention", f"{_BLOCK}.self_attention.*_projector", _ROLES),
        f"{_OURS}.cross_attention.norm": f"{_BLOCK}.cross_attention_layer_norm",
        **attention_rows(
            f"{_OURS}.cross_attention", f"{_BLOCK}.cross_attention.*_projector", _ROLES
        ),
        f"{_OURS}.feed_forward.norm": f"{_BLOCK}.layer_norm",
        f"{_OURS}.feed_forward.hidden": f"{_BLOCK}.input_projector",
        f"{_OURS}.feed_forward.gate": f"{_BLOCK}.input_projector",
        f"{_OURS}.feed_forward.linear": f"{_BLOCK}.gate_projector",
        f"{_OURS}.feed_forward.output": f"{_BLOCK}.output_projector",
        "{side}.final_norm": "{side}_layer_norm",
    },
    {".kernel": ".kernel", ".gamma": ".weight"},
)
_BART = NameTable(
    {
        "shared.embeddings": "token_embedding.embeddings",
        "{side}.positions": "{side}_position_embedding.position_embeddings",
        "{side}.embedding_norm": "{side}_embeddings_layer_norm",
        f"{_OURS}.self_attention.norm": f"{_BLOCK}._self_attention_layer_norm",
        **attention_rows(
            f"{_OURS}.self_attention", f"{_BLOCK}._self_attention_layer.*_dense", _ROLES
        ),
        f"{_OURS}.cross_attention.norm": f"{_BLOCK}._cross_attention_layer_norm",
        **attention_rows(
            f"{_OURS}.cross_attention", f"{_BLOCK}._cross_attention_layer.*_dense", _ROLES
        ),
        f"{_OURS}.feed_forward.norm": f"{_BLOCK}._feedforward_layer_norm",
        f"{_OURS}.feed_forward.hidden": f"{_BLOCK}._feedforward_intermediate_dense",
        f"{_OURS}.feed_forward.output": f"{_BLOCK}._feedforward_output_dense",
        "{side}.final_norm": "{side}_layer_norm",
    },
    {suffix: suffix for suffix in (".kernel", ".bias", ".gamma", ".beta")},
)
# GPT-2 is made of the same layers as BART. With only one stack, it names no side.
_GPT2 = _BART._replace(layers={a: b.removeprefix("{side}_") for a, b in _BART.layers.items()})


def backbone_of(model: Any) -> Any:
    backbone = getattr(model, "backbone", model)
    if not isinstance(backbone, T5Backbone | BartBackbone | GPT2Backbone):
        raise InputError(
            f"A {type(backbone).__name__} is not a keras-hub T5, BART or GPT-2. "
            "Give embedding, start and step too."
        )
    return backbone


def begin_decode(
    backbone: Any, inputs: Any, special: SpecialIds, dropout: Any, *, training: bool
) -> tuple[TransformerDecoder, Any]:
    """Returns a decoder and its input.

    Call it in every training step: with LoRA, a kernel is computed anew from its factors.
    """
    spec, table = _describe(backbone)
    weights = _weights(backbone, spec, table)
    if not spec.encoder:
        prompts = prompted(*_ids_and_mask(inputs, "", None))
        return TransformerDecoder(spec, weights, dropout, special), prompts
    pad, start = (_BART_PAD, _BART_END) if table is _BART else (_T5_PAD, _T5_PAD)
    ids, mask = _ids_and_mask(inputs, "encoder_", pad)
    encoder = Stack(spec, "encoder", weights, dropout)
    decoder = TransformerDecoder(spec, weights, dropout, special._replace(start=start))
    return decoder, encoder.encode(encoder.embed(ids), mask, training)


def _describe(backbone: Any) -> tuple[TransformerSpec, NameTable]:
    """The spec comes from the config.json that the same model would have at Hugging Face."""
    layers, heads, hidden_size = backbone.num_layers, backbone.num_heads, backbone.intermediate_dim
    config = {"vocab_size": backbone.vocabulary_size, "d_model": backbone.hidden_dim}
    if isinstance(backbone, GPT2Backbone):
        config |= {"n_layer": layers, "n_head": heads, "n_inner": hidden_size}
        config |= {"n_embd": backbone.hidden_dim, "n_positions": backbone.max_sequence_length}
        return gpt2.spec_of(config), _GPT2
    if isinstance(backbone, BartBackbone):
        sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": hidden_size}
        config |= {f"{side}_{key}": sizes[key] for side in ("encoder", "decoder") for key in sizes}
        config["max_position_embeddings"] = backbone.max_sequence_length
        return Bart.spec_of(config), _BART
    block = backbone.encoder_transformer_layers[0]
    config |= {"num_layers": layers, "num_heads": heads, "d_ff": hidden_size}
    config["d_kv"] = block.self_attention.key_value_dim
    config["layer_norm_epsilon"] = block.layer_norm.epsilon
    config["tie_word_embeddings"] = backbone.token_embedding.tie_weights
    activation, gated = block.input_projector.activation, block.use_gated_activation
    return dataclasses.replace(T5.spec_of(config), activation=activation, gated=gated), _T5


def _weights(backbone: Any, spec: TransformerSpec, table: NameTable) -> dict[str, Any]:
    shapes, weights = weight_shapes(spec), {}
    for name, path in table.expand(spec).items():
        weight = backbone
        for key in path.split("."):
            weight = weight[int(key)] if key.isdigit() else getattr(weight, key)
        if name == "shared.output_table":
            weight = tf.transpose(weight)
        # Keras gives the heads an axis of their own.
        has_heads = len(weight.shape) > len(shapes[name])
        weights[name] = tf.reshape(weight, shapes[name]) if has_heads else weight
    return weights


def _ids_and_mask(inputs: Any, prefix: str, pad_id: int | None) -> tuple[tf.Tensor, tf.Tensor]:
    """`inputs` is keras-hub's dictionary, or bare ids."""
    mask, key = None, f"{prefix}token_ids"
    if isinstance(inputs, Mapping):
        inputs, mask = inputs.get(key), inputs.get(f"{prefix}padding_mask")
    if not tf.is_tensor(inputs) or inputs.dtype == tf.string or inputs.shape.rank != 2:
        raise InputError(
            f"The inputs hold no ids. Tokenize them, and give ids [B, S] or a dictionary of {key} "
            f"and {prefix}padding_mask."
        )
    ids = tf.cast(inputs, tf.int32)
    mask = (ids >= 0) & (pad_id is None or ids != pad_id) if mask is None else mask
    mask = tf.cast(mask, tf.bool)
    # Hide the sizes from the graph: a `while_loop` may change only sizes that are unknown.
    unsized = functools.partial(tf.compat.v1.placeholder_with_default, shape=[None, None])
    return unsized(tf.where(mask, ids, 0)), unsized(mask)
