"""A user's keras-hub T5, BART or GPT-2 as a `contracts.Decoder`, on the weights that it holds."""

import functools
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from keras_nlp.models import BartBackbone, GPT2Backbone, T5Backbone

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.errors import InputError
from tf_debleu.models import bart, gpt2, t5
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.pretrained import Network, PretrainedDecoder
from tf_debleu.tensors.special_ids import SpecialIds

# In the published vocabularies. T5 starts with its padding, and BART with its end token.
_T5_PAD, _BART_PAD, _BART_END = 0, 1, 2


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
) -> tuple[Any, Any]:
    """A decoder, and what it knows of `inputs`. Call it in each step: LoRA's kernels are sums."""
    if isinstance(backbone, GPT2Backbone):
        prompts = gpt2.prompted(*_ids_and_mask(inputs, "", None))
        return gpt2.Gpt2Decoder(backbone, special, dropout), prompts

    embedding = backbone.token_embedding
    table = embeddings = embedding.embeddings
    if isinstance(backbone, BartBackbone):
        pad, start = _BART_PAD, _BART_END
        stacks = [bart.stack(NamedWeights(), side, backbone) for side in ("encoder", "decoder")]
    else:
        pad = start = _T5_PAD
        scales = {"encoder": 1.0, "decoder": backbone.hidden_dim**-0.5}
        if not embedding.tie_weights:
            table, scales["decoder"] = tf.transpose(embedding.reverse_embeddings), 1.0
        stacks = [t5.stack(NamedWeights(), side, backbone, s) for side, s in scales.items()]
    network = Network(backbone, embeddings, table, stacks[0], stacks[1])
    decoder = PretrainedDecoder(network, special._replace(start=start), dropout)
    ids, mask = _ids_and_mask(inputs, "encoder_", pad)
    drop = functools.partial(dropout, training=training)
    outputs = network.encoder.run(decoder.embed(ids), mask[:, None, None], drop)[0]
    return decoder, Encoded(outputs, mask, summary=outputs[:, 0])


def _ids_and_mask(inputs: Any, prefix: str, pad_id: int | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Of keras-hub's dictionary, or of ids alone."""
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
    # A loop may change only those sizes that its graph does not know.
    unsized = functools.partial(tf.compat.v1.placeholder_with_default, shape=[None, None])
    return unsized(tf.where(mask, ids, 0)), unsized(mask)
