"""The one Transformer that the trainers use, whether built-in or pretrained."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.models.spec import TransformerSpec, weight_shapes
from tf_debleu.models.stack import Stack
from tf_debleu.models.transformer_decoder import TransformerDecoder, tile_to_batch
from tf_debleu.models.weight_names import NameTable
from tf_debleu.text.tokenizer import Tokenizer


class Transformer:
    """A `contracts.TextModel`. A subclass gives the names under which a run stores its weights.

    The encoder reads `lead_ids`, such as T5's task prefix, before each source, and any `tail_id`
    after its end token. The decoder reads `target_lead_ids` before its start token.
    """

    NAMES: NameTable  # `expand` maps each of our weights' names to the one that is stored

    def __init__(
        self,
        spec: TransformerSpec,
        tokenizers: tuple[Tokenizer, Tokenizer],
        dropout_rate: float,
        lead_ids: Sequence[int] = (),
        target_lead_ids: Sequence[int] = (),
        tail_id: int | None = None,
    ) -> None:
        self.tail_id = tail_id
        self.spec, (self.source, self.target), self.lead_ids = spec, tokenizers, [*lead_ids]
        shapes, dropout = weight_shapes(spec), ByteDropout(dropout_rate)
        self.weights = {
            name: keras.Variable(self.initializer(name), shapes[name], "float32", name=name)
            for name in self.NAMES.expand(spec)
        }
        self.encoder = Stack(spec, "encoder", self.weights, dropout)
        self.decoder = TransformerDecoder(
            spec, self.weights, dropout, self.target.special, target_lead_ids
        )
        # Blocks may share a dropout layer. The random state of each is stored once, in order.
        dropouts = dict.fromkeys(self.encoder.dropouts + self.decoder.stack.dropouts)
        self.variables = [*self.weights.values(), *(v for d in dropouts for v in d.variables)]
        lead = max(len(lead_ids) + (tail_id is not None), len(target_lead_ids))
        self.max_positions = spec.max_positions - lead if spec.max_positions else None

    def initializer(self, name: str) -> Any:
        if name.endswith(".embeddings"):
            return keras.initializers.RandomNormal(stddev=self.spec.width**-0.5)
        return {"kernel": "glorot_uniform", "gamma": "ones"}.get(name.split(".")[-1], "zeros")

    def variable_groups(self) -> dict[str, list[Any]]:
        return {"generator": [*self.weights.values()]}

    def stored_weights(self) -> dict[str, Any]:
        return {stored: self.weights[name] for name, stored in self.NAMES.expand(self.spec).items()}

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        """The outputs begin with those of `lead_ids`, so they may be longer than `source_ids`."""
        mask = self.source.special.token_mask(source_ids)
        if self.tail_id is not None:
            is_source = tf.pad(mask, [[0, 0], [0, 1]])
            source_ids = tf.where(is_source, tf.pad(source_ids, [[0, 0], [0, 1]]), self.tail_id)
            mask = tf.pad(mask, [[0, 0], [1, 0]], constant_values=True)
        inputs = self.encoder.embed(source_ids)
        if self.lead_ids:
            inputs = tf.concat([self.encoder.embed(tile_to_batch(self.lead_ids, mask)), inputs], 1)
            mask = tf.pad(mask, [[0, 0], [len(self.lead_ids), 0]], constant_values=True)
        return self.encoder.encode(inputs, mask, training)
