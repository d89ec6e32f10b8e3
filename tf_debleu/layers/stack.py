"""The blocks of a pretrained Transformer, as functions of weights that a backbone holds.

A backbone's own cached step takes ids and writes its cache with an op that has no gradient, so it
cannot decode softly. Activations are `[B * T, D]`, which makes each projection one product.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.cached_attention import Cache

RowFunction = Callable[[tf.Tensor], tf.Tensor]
_HIDDEN = -3e4  # Fits in float16.


class Attention(NamedTuple):
    norm: RowFunction
    query: RowFunction
    key: RowFunction
    value: RowFunction
    output: RowFunction


class Block(NamedTuple):
    self_attention: Attention
    cross_attention: Attention | None
    feed_forward_norm: RowFunction
    feed_forward: RowFunction


class Memory(NamedTuple):
    source: tuple[Cache, ...]  # one for each block
    mask: tf.Tensor  # [B, S]


def mask_bias(visible: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.where(visible, 0.0, _HIDDEN), dtype)


class Stack(NamedTuple):
    """An encoder or a decoder. Its positions enter with the embeddings, or as a bias."""

    blocks: Sequence[Block]
    heads: int
    head_width: int
    normalize_first: bool
    query_scale: float
    # Embeddings `[B, T, D]` and the position of the first, to the first block's input.
    enter: Callable[[tf.Tensor, Any], tf.Tensor] = lambda embeddings, first: embeddings
    # The counts of queries and keys and the first query's position, to `[1, heads, T, positions]`.
    position_bias: Callable[[Any, Any, Any], Any] = lambda queries, keys, first: 0.0
    leave: RowFunction = tf.identity

    def memory(self, outputs: tf.Tensor, mask: tf.Tensor) -> Memory:
        """What cross-attention needs of the encoder's `outputs` `[B, S, D]`."""
        rows, shape = tf.reshape(outputs, [-1, outputs.shape[2]]), tf.unstack(tf.shape(mask), 2)
        attentions = (block.cross_attention for block in self.blocks)
        return Memory(tuple(self._cache(a, rows, shape) for a in attentions if a), mask)

    def run(
        self,
        embeddings: tf.Tensor,
        visible: tf.Tensor,
        dropout: RowFunction,
        memory: Memory | None = None,
        pasts: Sequence[Cache] | None = None,
        first: int | tf.Tensor = 0,
    ) -> tuple[tf.Tensor, tuple[Cache, ...], tf.Tensor | None]:
        """Outputs `[B, T, D]`, each block's cache, and the last block's cross-attention.

        Args:
            embeddings: `[B, T, D]`: whole sentences or, with `pasts`, their position `first`.
            visible: which keys each query may see; it broadcasts to `[B, heads, T, positions]`.
            dropout: applied to the input, and to all that a block adds.
            memory: may have one row for each K of the embeddings'.
        """
        shape, width = tf.unstack(tf.shape(embeddings), 3)[:2], embeddings.shape[2]
        x = dropout(tf.reshape(self.enter(embeddings, first), [-1, width]))
        bias = tf.cast(self.position_bias(shape[1], tf.shape(visible)[-1], first), x.dtype)
        bias += mask_bias(visible, x.dtype)
        caches, weights = [], None

        def before(norm: RowFunction, x: tf.Tensor) -> tf.Tensor:
            return norm(x) if self.normalize_first else x

        def after(norm: RowFunction, x: tf.Tensor, added: tf.Tensor) -> tf.Tensor:
            return x + dropout(added) if self.normalize_first else norm(x + dropout(added))

        for index, (own, cross, feed_norm, feed_forward) in enumerate(self.blocks):
            inputs = before(own.norm, x)
            cache = self._cache(own, inputs, shape)
            caches.append(cache if pasts is None else pasts[index].written(first, cache))
            x = after(own.norm, x, self._attend(own, inputs, shape, caches[-1], bias)[0])
            if cross and memory:
                # A sentence's beams share its keys and values, as further queries.
                sentences = tf.shape(memory.mask)[0]
                added, weights = self._attend(
                    cross,
                    before(cross.norm, x),
                    [sentences, tf.shape(x)[0] // tf.maximum(sentences, 1)],
                    memory.source[index],
                    mask_bias(memory.mask[:, None, None], x.dtype),
                )
                x = after(cross.norm, x, added)
            x = after(feed_norm, x, feed_forward(before(feed_norm, x)))
        return tf.reshape(self.leave(x), [*shape, width]), tuple(caches), weights

    def _cache(self, attention: Attention, rows: tf.Tensor, shape: Sequence[Any]) -> Cache:
        return Cache(*(self._by_head(f(rows), shape) for f in (attention.key, attention.value)))

    def _attend(
        self, attention: Attention, rows: tf.Tensor, shape: Sequence[Any], cache: Cache, bias: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        queries = self._by_head(attention.query(rows), shape)
        if self.query_scale != 1:
            queries *= self.query_scale
        weights = tf.nn.softmax(batch_product(queries, cache.keys, transpose_b=True) + bias)
        contexts = tf.transpose(batch_product(weights, cache.values), [0, 2, 1, 3])
        return attention.output(tf.reshape(contexts, [-1, self.heads * self.head_width])), weights

    def _by_head(self, rows: tf.Tensor, shape: Sequence[Any]) -> tf.Tensor:
        return tf.transpose(tf.reshape(rows, [*shape, self.heads, self.head_width]), [0, 2, 1, 3])
