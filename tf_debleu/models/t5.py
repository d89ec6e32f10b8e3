"""T5 (Raffel et al. 2020), and its gated successors such as Flan-T5."""

import functools
from typing import Any

import keras
import keras_nlp
import tensorflow as tf

from tf_debleu.errors import InputError
from tf_debleu.layers.stack import Attention, Block, RowFunction, Stack
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.pretrained import Network, PretrainedModel, require_usual
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.sentence_pieces import SentencePieceTokenizer
from tf_debleu.text.tokenizer import Tokenizer

_ACTIVATIONS = {"relu": tf.nn.relu, "gated-gelu": functools.partial(tf.nn.gelu, approximate=True)}
_EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")


class T5(PretrainedModel):
    def tokenizers(self, files: ModelFiles, *, has_prefix: bool) -> tuple[Tokenizer, Tokenizer]:
        config = files.config
        pad = config.get("pad_token_id", 0)
        tokenizer = SentencePieceTokenizer(
            files.folder,
            config["vocab_size"],
            pad=pad,
            start=config.get("decoder_start_token_id") or pad,
            end=config.get("eos_token_id", 1),
        )
        return tokenizer, tokenizer

    def make_network(self, files: ModelFiles, weights: NamedWeights) -> Network:
        config, width = files.config, files.config["d_model"]
        if keras.config.dtype_policy().compute_dtype == "float16":
            raise InputError("T5's activations overflow float16. Give --precision=mixed_bfloat16.")
        gated = config.get("feed_forward_proj") == "gated-gelu"
        feed_forward = "gated-gelu" if gated else "relu"
        usual = {
            "num_decoder_layers": config["num_layers"],
            "relative_attention_num_buckets": 32,
            "relative_attention_max_distance": 128,
            "feed_forward_proj": feed_forward,
        }
        require_usual(files, usual)
        backbone = keras_nlp.models.T5Backbone(
            config["vocab_size"],
            config["num_layers"],
            config["num_heads"],
            width,
            config["d_ff"],
            config["d_kv"],
            dropout=0.0,
            activation=_ACTIVATIONS[feed_forward],
            use_gated_activation=gated,
            layer_norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        )
        table = embeddings = weights.add(
            _EMBEDDINGS[0], backbone.token_embedding.embeddings, *_EMBEDDINGS[1:]
        )
        # A tied head scales its features. Newer configs say so apart, and call every head tied.
        tied = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        if not tied:
            own = keras.Variable("zeros", embeddings.shape, "float32", name="output_table")
            table = weights.add("lm_head.weight", own, *_EMBEDDINGS)
        encoder = stack(weights, "encoder", backbone, 1.0)
        decoder = stack(weights, "decoder", backbone, width**-0.5 if tied else 1.0)
        return Network(backbone, embeddings, table, encoder, decoder)


def stack(weights: NamedWeights, side: str, backbone: Any, scale: float) -> Stack:
    layers = getattr(backbone, f"{side}_transformer_layers")
    first, final_norm = layers[0].self_attention, getattr(backbone, f"{side}_layer_norm")
    name = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    weights.add(name, first.relative_attention_bias)
    return Stack(
        [_block(weights, f"{side}.block.{n}.layer", layer) for n, layer in enumerate(layers)],
        first.num_heads,
        first.key_value_dim,
        normalize_first=True,
        query_scale=1.0,
        position_bias=first.compute_bias,
        leave=_norm(weights, f"{side}.final_layer_norm", final_norm, scale),
    )


def _block(weights: NamedWeights, name: str, layer: Any) -> Block:
    def dense(suffix: str, projector: Any) -> RowFunction:
        return weights.projection(f"{name}.{suffix}", projector, projector.kernel.shape[0])

    def attention(place: int, kind: str, norm: Any, heads: Any) -> Attention:
        return Attention(
            _norm(weights, f"{name}.{place}.layer_norm", norm),
            *(
                dense(f"{place}.{kind}.{role[0]}", getattr(heads, f"{role}_projector"))
                for role in ("query", "key", "value", "output")
            ),
        )

    own = attention(0, "SelfAttention", layer.self_attention_layer_norm, layer.self_attention)
    cross, place, gated = None, 2 if layer.is_decoder else 1, layer.use_gated_activation
    if layer.is_decoder:
        cross = attention(
            1, "EncDecAttention", layer.cross_attention_layer_norm, layer.cross_attention
        )
    widen = dense(f"{place}.DenseReluDense.{'wi_0' if gated else 'wi'}", layer.input_projector)
    gate = dense(f"{place}.DenseReluDense.wi_1", layer.gate_projector) if gated else None
    narrow = dense(f"{place}.DenseReluDense.wo", layer.output_projector)

    def feed_forward(rows: tf.Tensor) -> tf.Tensor:
        hidden = layer.input_projector.activation(widen(rows))
        return narrow(hidden * gate(rows) if gate else hidden)

    norm = _norm(weights, f"{name}.{place}.layer_norm", layer.layer_norm)
    return Block(own, cross, norm, feed_forward)


def _norm(weights: NamedWeights, name: str, layer: Any, scale: float = 1.0) -> RowFunction:
    """In float32, where the layer itself would sum squares in half precision."""
    gain = weights.add(f"{name}.weight", layer.weight)

    def normalize(rows: tf.Tensor) -> tf.Tensor:
        full = tf.cast(rows, tf.float32)
        sizes = tf.reduce_mean(tf.square(full), axis=1, keepdims=True)
        normal = full * tf.math.rsqrt(sizes + layer.epsilon)
        return tf.cast(normal * (tf.cast(gain, tf.float32) * scale), rows.dtype)

    return normalize
