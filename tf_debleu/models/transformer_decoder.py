"""The `contracts.Decoder` of any Transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded, Prompted, Step
from tf_debleu.layers.adjusted_head import AdjustedHead
from tf_debleu.layers.cache import Cache
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.head import TableHead
from tf_debleu.layers.new_rows import NewRows
from tf_debleu.models.spec import TransformerSpec
from tf_debleu.models.stack import Stack
from tf_debleu.tensors.special_ids import SpecialIds


class Prefix(NamedTuple):
    """Tokens that the decoder reads before its first step: a prompt, or ids that a model needs."""

    ids: tf.Tensor  # [B, P]
    mask: tf.Tensor  # [B, P]


class State(NamedTuple):
    caches: tuple[Cache, ...]  # one for each block; they begin with the prefix
    prefix: Prefix | tuple[()]


def prompted(ids: tf.Tensor, mask: tf.Tensor) -> Prompted:
    """Splits off each prompt's last token, which the first step reads. Pad on either side."""
    has_later = tf.cumsum(tf.cast(mask, tf.int32), 1, exclusive=True, reverse=True) > 0
    last_ids = tf.reduce_sum(tf.where(mask & ~has_later, ids, 0), 1)
    return Prompted(last_ids, Prefix(ids, mask & has_later))


def tile_to_batch(ids: Sequence[int], batch: tf.Tensor) -> tf.Tensor:
    return tf.broadcast_to(tf.constant(ids, tf.int32), [tf.shape(batch)[0], len(ids)])


class TransformerDecoder:
    """It decodes an `Encoded` after `prefix_ids` or, if the spec has no encoder, a `prompted`."""

    def __init__(
        self,
        spec: TransformerSpec,
        weights: Mapping[str, Any],
        dropout: ByteDropout,
        special: SpecialIds,
        prefix_ids: Sequence[int] = (),
    ) -> None:
        self.stack = Stack(spec, "decoder", weights, dropout)
        self.special, self._prefix_ids = special, prefix_ids
        self.head = TableHead(weights[spec.head_name], self.stack.dtype)
        if spec.new_ids or spec.output_bias:
            new_rows = NewRows.of(weights, spec.head_name, spec.new_ids)
            bias = weights.get("shared.output_bias")
            self.head = AdjustedHead(weights[spec.head_name], self.stack.dtype, new_rows, bias)

    def embed(self, tokens: Any) -> tf.Tensor:
        return self.stack.embed(tokens)

    def start(self, encoded: Encoded | Prompted, max_steps: tf.Tensor) -> tuple[Any, State]:
        memory: Any = ()
        if isinstance(encoded, Prompted):
            prefix = encoded.context
        else:
            memory, ids = self.stack.memory(encoded), tile_to_batch(self._prefix_ids, encoded.mask)
            prefix = Prefix(ids, tf.ones_like(ids, tf.bool)) if self._prefix_ids else ()
        rows, sizes = tf.shape(encoded[0])[0], self.stack.sizes
        room = Cache.empty(rows, sizes.heads, max_steps, sizes.head_width, self.stack.dtype)
        if not prefix:
            return memory, State((room,) * sizes.layers, prefix)
        caches = self._run(self.embed(prefix.ids), memory, State((), prefix), training=False)[1]
        return memory, State(tuple(cache.followed_by(room) for cache in caches), prefix)

    def stepper(self, *, training: bool) -> Step:
        def step(inputs: tf.Tensor, t: tf.Tensor, memory: Any, state: State) -> Any:
            place = t + tf.shape(state.prefix.ids)[1] if state.prefix else t
            features, caches, attention = self._run(inputs[:, None], memory, state, training, place)
            rows = tf.shape(inputs)[0]
            if memory:
                shape = [rows, tf.shape(memory.mask)[1]]
                attention = tf.reshape(tf.reduce_mean(attention, 1), shape)
            else:
                attention = tf.zeros([rows, 1])
            return tf.squeeze(features, 1), State(caches, state.prefix), attention

        return step

    def forward(self, inputs: tf.Tensor, memory: Any, state: State, *, training: bool) -> tf.Tensor:
        if prefix := state.prefix:
            inputs = tf.concat([self.embed(prefix.ids), inputs], axis=1)
        features = self._run(inputs, memory, State((), prefix), training)[0]
        return features[:, tf.shape(prefix.ids)[1] :] if prefix else features

    def _run(
        self, inputs: tf.Tensor, memory: Any, state: State, training: bool, first: Any = 0
    ) -> tuple[tf.Tensor, tuple[Cache, ...], Any]:
        """Reads `inputs` `[B, T, D]` causally. `first` is their place, counting the prefix."""
        caches, prefix = state
        positions = first + tf.range(tf.shape(inputs)[1])
        key_count = caches[0].size_once_written() if caches else tf.shape(inputs)[1]
        visible = tf.range(key_count) <= positions[:, None]
        if prefix:
            # The padding in a prompt is hidden from attention, and takes up no position.
            later = key_count - tf.shape(prefix.mask)[1]
            mask = tf.pad(prefix.mask, [[0, 0], [0, later]], constant_values=True)
            visible &= mask[:, None, None]
            counts = tf.cumsum(tf.cast(mask, tf.int32), 1, exclusive=True)
            positions = tf.gather(counts, positions, axis=1)
        features, caches, attention = self.stack.run(
            inputs, positions, visible, training, memory, caches, first
        )
        scale = self.stack.spec.output_scale
        return features if scale == 1 else features * scale, caches, attention
