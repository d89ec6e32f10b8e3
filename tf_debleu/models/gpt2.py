"""GPT-2 (Radford et al. 2019), continuing prompts of different lengths."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding.contracts import Prompted, Step
from tf_debleu.layers.cached_attention import Cache
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.layers.head import TableHead
from tf_debleu.layers.stack import Stack
from tf_debleu.models.hub_blocks import gelu, hub_block, hub_norm
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.tensors.special_ids import SpecialIds


class Prefix(NamedTuple):
    """A prompt but for its last token, which the first step reads."""

    ids: tf.Tensor  # [B, P]
    mask: tf.Tensor  # [B, P]


def prompted(ids: tf.Tensor, mask: tf.Tensor) -> Prompted:
    """Padding may stand on either side."""
    has_later = tf.cumsum(tf.cast(mask, tf.int32), 1, exclusive=True, reverse=True) > 0
    last_ids = tf.reduce_sum(tf.where(mask & ~has_later, ids, 0), 1)
    return Prompted(last_ids, Prefix(ids, mask & has_later))


class Gpt2Decoder:
    """A `contracts.Decoder` on a keras-hub backbone. Its caches begin with the prefix."""

    def __init__(self, backbone: Any, special: SpecialIds, dropout: Any) -> None:
        self._table, self._dtype = backbone.token_embedding.embeddings, dropout.compute_dtype
        self._positions, self._dropout = backbone.position_embedding.position_embeddings, dropout
        self.special, self.head = special, TableHead(self._table, self._dtype)
        weights, width = NamedWeights(), backbone.hidden_dim
        layers, head_width = backbone.transformer_layers, width // backbone.num_heads
        activation = functools.partial(gelu, approximate=True)
        self._stack = Stack(
            [hub_block(weights, x.name, x, width, activation) for x in layers],
            backbone.num_heads,
            head_width,
            normalize_first=True,
            query_scale=head_width**-0.5,
            leave=hub_norm(weights, "final", backbone.layer_norm),
        )

    def embed(self, tokens: Any) -> tf.Tensor:
        return embed_tokens(tf.cast(self._table, self._dtype), tokens)

    def start(self, encoded: Prompted, max_steps: tf.Tensor) -> tuple[Prefix, tuple[Cache, ...]]:
        prefix, stack = encoded.context, self._stack
        caches = self._read(self.embed(prefix.ids), prefix.mask, False)[1]
        rows = tf.shape(prefix.ids)[0]
        room = Cache.empty(rows, stack.heads, max_steps, stack.head_width, self._dtype).keys
        return prefix, tf.nest.map_structure(lambda past: tf.concat([past, room], 2), caches)

    def stepper(self, *, training: bool) -> Step:
        dropout = functools.partial(self._dropout, training=training)

        def step(inputs: tf.Tensor, t: tf.Tensor, prefix: Prefix, state: Any) -> Any:
            width, size = tf.shape(prefix.mask)[1], state[0].size_once_written()
            visible = _extended(prefix.mask, size - width) & (tf.range(size) <= width + t)
            positions = tf.reduce_sum(tf.cast(prefix.mask, tf.int32), 1, keepdims=True) + t
            placed = self._placed(inputs[:, None], positions)
            features, state, _ = self._stack.run(
                placed, visible[:, None, None], dropout, None, state, width + t
            )
            return tf.squeeze(features, 1), state, tf.zeros([tf.shape(inputs)[0], 1])

        return step

    def forward(self, inputs: tf.Tensor, memory: Prefix, state: Any, *, training: bool) -> Any:
        whole = tf.concat([self.embed(memory.ids), inputs], 1)
        features = self._read(whole, _extended(memory.mask, tf.shape(inputs)[1]), training)[0]
        return features[:, tf.shape(memory.ids)[1] :]

    def _read(self, embeddings: tf.Tensor, mask: tf.Tensor, training: bool) -> Any:
        places = tf.range(tf.shape(mask)[1])
        visible = mask[:, None, None] & (places <= places[:, None])
        positions = tf.cumsum(tf.cast(mask, tf.int32), 1, exclusive=True)
        dropout = functools.partial(self._dropout, training=training)
        return self._stack.run(self._placed(embeddings, positions), visible, dropout)

    def _placed(self, embeddings: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        # A decode may run a few steps past the longest target, and so past the last position.
        positions = tf.minimum(positions, self._positions.shape[0] - 1)
        return embeddings + tf.gather(tf.cast(self._positions, self._dtype), positions)


def _extended(mask: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.pad(mask, [[0, 0], [0, count]], constant_values=True)
