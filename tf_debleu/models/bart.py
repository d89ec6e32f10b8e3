"""BART (Lewis et al. 2020)."""

import functools
from typing import Any

import keras_nlp
import tensorflow as tf

from tf_debleu.layers.stack import Stack
from tf_debleu.models.hub_blocks import gelu, hub_block, hub_norm
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.pretrained import Network, PretrainedModel, require_usual
from tf_debleu.runs.model_files import ModelFiles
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
            stack(weights, "encoder", backbone),
            stack(weights, "decoder", backbone),
            source_lead=[special.start],
            target_lead=[config.get("decoder_start_token_id", special.end)],
            positions=backbone.max_sequence_length,
        )


def stack(weights: NamedWeights, side: str, backbone: Any) -> Stack:
    table = getattr(backbone, f"{side}_position_embedding").position_embeddings
    weights.add(f"{side}.embed_positions.weight", table, skipped_rows=_UNUSED_POSITIONS)
    first_norm = getattr(backbone, f"{side}_embeddings_layer_norm")
    norm = hub_norm(weights, f"{side}.layernorm_embedding", first_norm)

    def enter(embeddings: tf.Tensor, first: Any) -> tf.Tensor:
        # A sample may run a few steps past the longest target, and so past the last position.
        positions = tf.minimum(first + tf.range(tf.shape(embeddings)[1]), table.shape[0] - 1)
        return norm(embeddings + tf.gather(tf.cast(table, embeddings.dtype), positions))

    layers, width = getattr(backbone, f"{side}_transformer_layers"), backbone.hidden_dim
    head_width = width // backbone.num_heads
    return Stack(
        [
            hub_block(weights, f"{side}.layers.{n}", layer, width, gelu)
            for n, layer in enumerate(layers)
        ],
        backbone.num_heads,
        head_width,
        normalize_first=False,
        query_scale=head_width**-0.5,
        enter=enter,
    )
