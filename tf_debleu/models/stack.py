"""The encoder or the decoder of any Transformer, as a function of a spec and of its weights.

Activations are kept as `[B * T, D]`, so that each projection is one matrix product.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.layers.attention import MASKED
from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.cache import Cache
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.layers.new_rows import NewRows
from tf_debleu.layers.normalization import layer_norm, rms_norm
from tf_debleu.layers.positions import relative_buckets, sinusoid_halves, sinusoids
from tf_debleu.models.spec import TransformerSpec


class Memory(NamedTuple):
    """The encoder's outputs, as each decoder block's cross-attention reads them."""

    caches: tuple[Cache, ...]
    mask: tf.Tensor  # [B, S]


class Stack:
    """`side` is "encoder" or "decoder". `weights` have the names of `spec.weight_shapes`."""

    def __init__(
        self, spec: TransformerSpec, side: str, weights: Mapping[str, Any], dropout: ByteDropout
    ) -> None:
        self.spec, self.sizes, self.dtype = spec, spec.stacks[side], dropout.compute_dtype
        self._side, self._weights = side, weights
        self._blocks = [f"{side}.{n}" for n in range(self.sizes.layers)]
        self.embeddings = weights[spec.embeddings_name(side)]
        self._new_rows = NewRows.of(weights, spec.embeddings_name(side), spec.new_ids)
        # One for the input, then one for each block.
        self.dropouts: list[Any] = [
            ByteDropout(dropout.rate) if self.sizes.own_dropout_streams else dropout
            for _ in range(1 + self.sizes.layers)
        ]

    def embed(self, tokens: Any) -> tf.Tensor:
        scale = self.spec.embedding_scale
        rows = embed_tokens(tf.cast(self.embeddings, self.dtype), tokens, scale)
        return rows + self._new_rows.embed(tokens, self.dtype, scale) if self._new_rows else rows

    def encode(self, embeddings: tf.Tensor, mask: tf.Tensor, training: bool) -> Encoded:
        positions = tf.range(tf.shape(mask)[1])
        outputs = self.run(embeddings, positions, mask[:, None, None], training)[0]
        return Encoded(outputs, mask, summary=outputs[:, 0])

    def memory(self, encoded: Encoded) -> Memory:
        rows = tf.reshape(encoded.outputs, [-1, self.spec.width])
        shape = tf.unstack(tf.shape(encoded.mask), 2)
        caches = (self._cache(f"{block}.cross_attention", rows, shape) for block in self._blocks)
        return Memory(tuple(caches), encoded.mask)

    def run(
        self,
        embeddings: tf.Tensor,
        positions: tf.Tensor,
        visible: tf.Tensor,
        training: bool,
        memory: Memory | tuple[()] = (),
        pasts: Sequence[Cache] = (),
        first: int | tf.Tensor = 0,
    ) -> tuple[tf.Tensor, tuple[Cache, ...], tf.Tensor | None]:
        """Returns outputs `[B, T, D]`, each block's cache, and the last block's cross-attention.

        Args:
            embeddings: `[B, T, D]`: whole sentences or, with `pasts`, one step.
            positions: `[T]` or `[B, T]`, for the position embeddings.
            visible: which keys each query may see. It broadcasts to `[B, heads, T, keys]`.
            training: whether dropout is on.
            memory: it may have one row for every K rows of `embeddings`, as in beam search.
            pasts: each block's cache of the steps before.
            first: the place of this step in those caches.
        """
        shape = tf.unstack(tf.shape(embeddings), 3)[:2]
        x = self.dropouts[0](self._with_positions(embeddings, positions), training=training)
        bias, caches, attention = self._mask_bias(visible), [], None
        if self.spec.positions == "relative":
            bias += self._relative_bias(first + tf.range(shape[1]), tf.shape(visible)[-1])
        for n, block in enumerate(self._blocks):
            dropout, block_inputs = functools.partial(self.dropouts[1 + n], training=training), x

            name = f"{block}.self_attention"
            inputs = self._pre_norm(name, x)
            cache = self._cache(name, inputs, shape)
            caches.append(pasts[n].written(first, cache) if pasts else cache)
            x = self._add(name, x, self._attend(name, inputs, shape, caches[n], bias)[0], dropout)

            if memory:
                name, sentences = f"{block}.cross_attention", tf.shape(memory.mask)[0]
                # A sentence's beams count as further queries, and so share its keys and values.
                by_sentence = [sentences, tf.shape(x)[0] // tf.maximum(sentences, 1)]
                padding = self._mask_bias(memory.mask[:, None, None])
                inputs = self._pre_norm(name, x)
                added, attention = self._attend(
                    name, inputs, by_sentence, memory.caches[n], padding
                )
                x = self._add(name, x, added, dropout)

            name = f"{block}.feed_forward"
            x = self._add(name, x, self._feed_forward(name, self._pre_norm(name, x)), dropout)
            if self.sizes.dropout_after == "block":
                x = block_inputs + dropout(x - block_inputs)
        if self.spec.normalize_first:
            x = self._norm(f"{self._side}.final_norm", x)
        return tf.reshape(x, [*shape, self.spec.width]), tuple(caches), attention

    def _with_positions(self, x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        spec = self.spec
        if spec.positions == "sinusoidal":
            x += sinusoids(positions, spec.width, x.dtype)
        elif spec.positions in ("marian", "fairseq"):
            x += tf.cast(
                sinusoid_halves(positions, spec.width, spec.positions == "fairseq"), x.dtype
            )
        elif spec.positions == "learned":
            # A sample may run a few steps past the longest target, and so past the last position.
            positions = tf.minimum(positions, spec.max_positions - 1)
            x += tf.gather(tf.cast(self._weights[f"{self._side}.positions"], x.dtype), positions)
        x = tf.reshape(x, [-1, spec.width])
        return self._norm(f"{self._side}.embedding_norm", x) if spec.normalize_embeddings else x

    def _mask_bias(self, visible: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.where(visible, 0.0, MASKED), self.dtype)

    def _relative_bias(self, queries: tf.Tensor, key_count: tf.Tensor) -> tf.Tensor:
        """`[heads, T, keys]`, for queries at the places `queries` `[T]`."""
        spec, offsets = self.spec, tf.range(key_count) - queries[:, None]
        buckets = relative_buckets(
            offsets, spec.relative_buckets, spec.relative_max_distance, self._side == "decoder"
        )
        bias = tf.gather(self._weights[f"{self._side}.relative_bias"], buckets)
        return tf.cast(tf.transpose(bias, [2, 0, 1]), self.dtype)

    def _pre_norm(self, name: str, x: tf.Tensor) -> tf.Tensor:
        return self._norm(f"{name}.norm", x) if self.spec.normalize_first else x

    def _add(self, name: str, x: tf.Tensor, added: tf.Tensor, dropout: Any) -> tf.Tensor:
        """The residual connection around the sublayer `name`."""
        x += dropout(added) if self.sizes.dropout_after == "sublayer" else added
        return x if self.spec.normalize_first else self._norm(f"{name}.norm", x)

    def _cache(self, name: str, x: tf.Tensor, shape: Sequence[Any]) -> Cache:
        return Cache(*(self._heads(f"{name}.{role}", x, shape) for role in ("key", "value")))

    def _attend(
        self, name: str, x: tf.Tensor, shape: Sequence[Any], cache: Cache, bias: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns outputs `[B * T, D]` and attention weights `[B, heads, T, keys]`."""
        queries = self._heads(f"{name}.query", x, shape)
        if self.spec.scale_queries:
            queries *= self.sizes.head_width**-0.5
        weights = tf.nn.softmax(batch_product(queries, cache.keys, transpose_b=True) + bias)
        contexts = tf.transpose(batch_product(weights, cache.values), [0, 2, 1, 3])
        contexts = tf.reshape(contexts, [-1, self.sizes.heads * self.sizes.head_width])
        return self._dense(f"{name}.output", contexts), weights

    def _heads(self, name: str, x: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
        """Projects `[B * T, D]` to `[B, heads, T, head_width]`. `shape` is `[B, T]`."""
        x = tf.reshape(self._dense(name, x), [*shape, self.sizes.heads, self.sizes.head_width])
        return tf.transpose(x, [0, 2, 1, 3])

    def _feed_forward(self, name: str, x: tf.Tensor) -> tf.Tensor:
        if self.spec.gated:
            gate = self.spec.activation(self._dense(f"{name}.gate", x))
            hidden = gate * self._dense(f"{name}.linear", x)
        else:
            hidden = self.spec.activation(self._dense(f"{name}.hidden", x))
        return self._dense(f"{name}.output", hidden)

    def _dense(self, name: str, x: tf.Tensor) -> tf.Tensor:
        x @= tf.cast(self._weights[f"{name}.kernel"], x.dtype)
        bias = self._weights.get(f"{name}.bias")
        return x if bias is None else tf.nn.bias_add(x, tf.cast(bias, x.dtype))

    def _norm(self, name: str, x: tf.Tensor) -> tf.Tensor:
        gamma = self._weights[f"{name}.gamma"]
        if self.spec.norm == "rms":
            return rms_norm(x, gamma, self.spec.norm_epsilon)
        return layer_norm(x, gamma, self._weights[f"{name}.beta"], self.spec.norm_epsilon)
