"""A pre-norm Transformer translator (Vaswani et al. 2017)."""

from typing import Any, NamedTuple

import keras
import keras_nlp
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded, Step
from tf_debleu.layers.attention import by_sentence
from tf_debleu.layers.cached_attention import Cache, CachedAttention
from tf_debleu.layers.dense import SequenceDense
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.layers.normalization import LayerNorm
from tf_debleu.layers.stack import Memory, Stack
from tf_debleu.models.hub_blocks import hub_block
from tf_debleu.models.named_weights import NamedWeights
from tf_debleu.models.text_model import BuiltInTranslator
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import LEARNED_IDS


class TransformerConfig(NamedTuple):
    embedding_size: int
    hidden_size: int
    layers: int
    heads: int
    dropout: float


class DecoderBlock(keras.layers.Layer):
    def __init__(self, width: int, heads: int, hidden_size: int, dropout: float, name: str) -> None:
        super().__init__(name=name)
        self.past = CachedAttention(width, heads, name=f"{name}_past")
        self.source = CachedAttention(width, heads, name=f"{name}_source")
        self.past_norm, self.source_norm = (
            LayerNorm(name="past_norm"),
            LayerNorm(name="source_norm"),
        )
        self.feed_norm = LayerNorm(name="feed_norm")
        self.widen = SequenceDense(hidden_size, "relu", name="widen")
        self.narrow = SequenceDense(width, name="narrow")
        self.dropout = ByteDropout(dropout)
        self.built = True

    def call(
        self,
        x: tf.Tensor,
        source: Cache,
        source_visible: tf.Tensor,
        past: Cache | None = None,
        t: tf.Tensor = 0,
        training: bool = False,
    ) -> tuple[tf.Tensor, Cache, tf.Tensor]:
        """`x` is a whole sentence `[B, T, D]` or, with a `past`, its position `t`."""
        normed = self.past_norm(x)
        past = self.past.cache(normed) if past is None else past.written(t, self.past.cache(normed))
        causal = tf.range(tf.shape(past.keys)[2]) <= t + tf.range(tf.shape(x)[1])[:, None]
        x += self.dropout(self.past(normed, past, causal)[0], training=training)
        queries = tf.reshape(self.source_norm(x), [-1, x.shape[2]])
        queries = by_sentence(queries, tf.shape(source_visible)[0])
        context, attention = self.source(queries, source, source_visible)
        x += self.dropout(tf.reshape(context, tf.shape(x)), training=training)
        x += self.dropout(self.narrow(self.widen(self.feed_norm(x))), training=training)
        return x, past, attention


class TransformerDecoder(keras.layers.Layer):
    """A `contracts.Decoder` whose state is one key/value cache for each block."""

    special = LEARNED_IDS

    def __init__(self, config: TransformerConfig, vocabulary_size: int) -> None:
        super().__init__(name="decoder")
        self.heads = config.heads
        width = config.embedding_size
        self.embedding = TokenEmbedding(vocabulary_size, width, name="target_embedding")
        self.head = self.embedding.head
        self.positions = keras_nlp.layers.SinePositionEncoding()
        self.dropout = ByteDropout(config.dropout)
        self.blocks = [
            DecoderBlock(
                width, config.heads, config.hidden_size, config.dropout, f"decoder_{index}"
            )
            for index in range(config.layers)
        ]
        self.norm = LayerNorm(name="decoder_norm")
        self.built = True

    def embed(self, tokens: Any) -> tf.Tensor:
        return self.embedding(tokens)

    def start(self, encoded: Encoded, max_steps: tf.Tensor) -> tuple[Memory, tuple[Cache, ...]]:
        source = tuple(block.source.cache(encoded.outputs) for block in self.blocks)
        rows, width = tf.shape(encoded.mask)[0], self.embedding.width // self.heads
        empty = Cache.empty(rows, self.heads, max_steps, width, self.compute_dtype)
        return Memory(source, encoded.mask), tuple(empty for _ in self.blocks)

    def stepper(self, *, training: bool) -> Step:
        def step(inputs: tf.Tensor, t: tf.Tensor, memory: Memory, state: Any) -> Any:
            features, state, attention = self._run(inputs[:, None], t, memory, state, training)
            shape = [tf.shape(inputs)[0], tf.shape(memory.mask)[1]]
            return tf.squeeze(features, 1), state, tf.reshape(tf.reduce_mean(attention, 1), shape)

        return step

    def forward(
        self, inputs: tf.Tensor, memory: Memory, state: Any, *, training: bool
    ) -> tf.Tensor:
        return self._run(inputs, tf.constant(0), memory, [None] * len(self.blocks), training)[0]

    def _run(
        self, x: tf.Tensor, t: tf.Tensor, memory: Memory, pasts: Any, training: bool
    ) -> tuple[tf.Tensor, tuple[Cache, ...], tf.Tensor]:
        x = self.dropout(x + self.positions(x, start_index=t), training=training)
        visible, state = memory.mask[:, None, None], []
        for block, source, past in zip(self.blocks, memory.source, pasts, strict=True):
            x, past, attention = block(x, source, visible, past=past, t=t, training=training)
            state.append(past)
        return self.norm(x), tuple(state), attention


class TransformerTranslator(BuiltInTranslator):
    CONFIG = TransformerConfig

    def __init__(
        self, config: TransformerConfig, source: PieceTokenizer, target: PieceTokenizer
    ) -> None:
        super().__init__(source, target, name="transformer")
        width = config.embedding_size
        self.embedding = TokenEmbedding(source.vocabulary.size, width, name="source_embedding")
        self.positions = keras_nlp.layers.SinePositionEncoding()
        self.dropout = ByteDropout(config.dropout)
        self.blocks = [
            keras_nlp.layers.TransformerEncoder(
                config.hidden_size,
                config.heads,
                normalize_first=True,
                name=f"encoder_{index}",
            )
            for index in range(config.layers)
        ]
        self.norm = LayerNorm(name="encoder_norm")
        self.decoder = TransformerDecoder(config, target.vocabulary.size)

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        mask = tf.not_equal(source_ids, self.source.special.pad)
        x = self.embedding(source_ids)
        x = self.dropout(x + self.positions(x), training=training)
        for block in self.blocks:
            # One dropout on all that a block adds costs a fifth of its own three.
            x += self.dropout(_through(block, x, mask) - x, training=training)
        outputs = self.norm(x)
        return Encoded(outputs, mask, summary=outputs[:, 0])


def _through(layer: Any, x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """As `layer(x, padding_mask=mask)`, whose einsums oneDNN would compile for each shape."""
    if not layer.built:
        return layer(x, padding_mask=mask)
    block, heads = hub_block(NamedWeights(), "", layer, x.shape[2], tf.nn.relu), layer.num_heads
    width = x.shape[2] // heads
    stack = Stack([block], heads, width, normalize_first=True, query_scale=width**-0.5)
    return stack.run(x, mask[:, None, None], tf.identity)[0]
