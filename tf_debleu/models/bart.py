"""BART (Lewis et al. 2020)."""

import functools
from typing import Any

import keras_nlp
import tensorflow as tf

from tf_debleu.layers.normalization import layer_norm
from tf_debleu.layers.stack import Attention, Block, RowFunction, Stack
from tf_debleu.model_files import ModelFiles
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.pretrained import Network, PretrainedModel, require_usual
from tf_debleu.text.byte_pairs import BytePairTokenizer
from tf_debleu.text.tokenizer import Tokenizer

_OTHER_NAMES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight")
# fairseq, which trained it, numbers positions from two.
_UNUSED_POSITIONS = 2


class Bart(PretrainedModel):
    ZEROS = ("final_logits_bias",)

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

    def make_network(self, files: ModelFiles, weights: NamedWeights) -> Network:
        config, special = files.config, self.target.special
        usual = {
            "decoder_layers": config["encoder_layers"],
            "decoder_attention_heads": config["encoder_attention_heads"],
            "decoder_ffn_dim": config["encoder_ffn_dim"],
            "activation_function": "gelu",
            "scale_embedding": False,
            "tie_word_embeddings": True,
        }
        require_usual(files, usual)
        backbone = keras_nlp.models.BartBackbone(
            config["vocab_size"],
            config["encoder_layers"],
            config["encoder_attention_heads"],
            config["d_model"],
            config["encoder_ffn_dim"],
            dropout=0.0,
            max_sequence_length=config.get("max_position_embeddings", 1024),
        )
        table = weights.add("shared.weight", backbone.token_embedding.embeddings, *_OTHER_NAMES)
        return Network(
            backbone,
            table,
            table,
            _stack(weights, "encoder", backbone),
            _stack(weights, "decoder", backbone),
            source_lead=[special.start],
            target_lead=[config.get("decoder_start_token_id", special.end)],
            positions=backbone.max_sequence_length,
        )


def _stack(weights: NamedWeights, side: str, backbone: Any) -> Stack:
    table = getattr(backbone, f"{side}_position_embedding").position_embeddings
    weights.add(f"{side}.embed_positions.weight", table, skipped_rows=_UNUSED_POSITIONS)
    first_norm = getattr(backbone, f"{side}_embeddings_layer_norm")
    norm = _norm(weights, f"{side}.layernorm_embedding", first_norm)

    def enter(embeddings: tf.Tensor, first: Any) -> tf.Tensor:
        # A sample may run a few steps past the longest target, and so past the last position.
        positions = tf.minimum(first + tf.range(tf.shape(embeddings)[1]), table.shape[0] - 1)
        return norm(embeddings + tf.gather(tf.cast(table, embeddings.dtype), positions))

    layers, width = getattr(backbone, f"{side}_transformer_layers"), backbone.hidden_dim
    head_width = width // backbone.num_heads
    return Stack(
        [_block(weights, f"{side}.layers.{n}", layer, width) for n, layer in enumerate(layers)],
        backbone.num_heads,
        head_width,
        normalize_first=False,
        query_scale=head_width**-0.5,
        enter=enter,
    )


def _block(weights: NamedWeights, name: str, layer: Any, width: int) -> Block:
    def attention(kind: str, norm: Any, heads: Any) -> Attention:
        projectors = (heads.query_dense, heads.key_dense, heads.value_dense, heads.output_dense)
        return Attention(
            _norm(weights, f"{name}.{kind}_layer_norm", norm),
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
    norm = _norm(weights, f"{name}.final_layer_norm", layer._feedforward_layer_norm)
    return Block(own, cross, norm, lambda rows: narrow(_gelu(widen(rows))))


def _gelu(x: tf.Tensor) -> tf.Tensor:
    """In float32: a CPU's error function is several times slower in half precision."""
    return tf.cast(tf.nn.gelu(tf.cast(x, tf.float32)), x.dtype)


def _norm(weights: NamedWeights, name: str, layer: Any) -> RowFunction:
    gain, bias = weights.add(f"{name}.weight", layer.gamma), weights.add(f"{name}.bias", layer.beta)
    return lambda x: layer_norm(x, gain, bias)
