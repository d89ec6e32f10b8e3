"""The recurrent encoder and attentional decoder of the LSTM translator and the style model."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.contracts import PAD_ID, Encoded
from tf_debleu.layers.attention import ATTENTIONS, masked_softmax
from tf_debleu.layers.dense import SequenceDense, on_rows
from tf_debleu.layers.embedding import TokenEmbedding


class RecurrentEncoder(keras.layers.Layer):
    """Ids `[B, S]` to `Encoded`, whose summary is the mean of the outputs."""

    def __init__(
        self, embedding: TokenEmbedding, rnn: keras.layers.Layer, dropout: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding, self.rnn = embedding, rnn
        self.dropout = keras.layers.Dropout(dropout)

    def call(self, ids: tf.Tensor, training: bool = False) -> Encoded:
        mask = tf.not_equal(ids, PAD_ID)
        embedded = self.dropout(self.embedding(ids), training=training)
        # The embeddings go along, so that attention reaches a word and not only its context.
        outputs = tf.concat([self.rnn(embedded, mask=mask), embedded], axis=2)
        weights = tf.cast(mask, outputs.dtype)[..., None]
        summary = tf.reduce_sum(outputs * weights, axis=1) / tf.reduce_sum(weights, axis=1)
        return Encoded(outputs, mask, summary)


class Memory(NamedTuple):
    keys: tf.Tensor  # [B, S, D]
    values: tf.Tensor  # [B, S, D]
    mask: tf.Tensor  # [B, S]
    reminder: tf.Tensor  # [B, E], the summary, added to every input


class State(NamedTuple):
    cell: tuple[tf.Tensor, ...]
    readout: tf.Tensor  # [B, D], Luong's attentional vector, which the next step reads


class RecurrentDecoder(keras.layers.Layer):
    """A `contracts.Decoder`: one recurrent cell, attention, input feeding and tied logits."""

    def __init__(
        self,
        embedding: TokenEmbedding,
        cell: keras.layers.Layer,
        attention: str,
        dropout: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.embedding, self.cell = embedding, cell
        self.vocabulary_size = embedding.vocabulary_size
        units, width = cell.units, embedding.width
        self.attention = ATTENTIONS[attention](units, name="attention")
        self.values = SequenceDense(units, use_bias=False, name="values")
        self.bridge = keras.layers.Dense(units, "tanh", name="bridge")
        self.reminder = keras.layers.Dense(width, name="reminder")
        self.readout = keras.layers.Dense(units, name="readout")
        self.narrow = keras.layers.Dense(width, name="narrow")
        self.norm = keras.layers.LayerNormalization(epsilon=1e-5, name="output_norm")
        # Outside the cell, which would keep one dropout mask for ever.
        self.dropout = keras.layers.Dropout(dropout)
        self.built = True

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        return self.embedding(tokens)

    def start(self, encoded: Encoded, max_steps: tf.Tensor) -> tuple[Memory, State]:
        # Projecting the values here spares each step the context's half of the readout.
        keys, values = self.attention.keys(encoded.outputs), self.values(encoded.outputs)
        hidden = self.bridge(encoded.summary)
        cell = tuple(hidden for _ in tf.nest.flatten(self.cell.state_size))
        memory = Memory(keys, values, encoded.mask, self.reminder(encoded.summary))
        return memory, State(cell, tf.zeros_like(hidden))

    def step(
        self, inputs: tf.Tensor, t: tf.Tensor, memory: Memory, state: State, *, training: bool
    ) -> tuple[tf.Tensor, State, tf.Tensor]:
        inputs = self.dropout(inputs, training=training) + memory.reminder
        state, attention = self._advance(inputs, memory, state)
        return self._logits(state.readout, training), state, attention

    def forward(
        self, inputs: tf.Tensor, memory: Memory, state: State, *, training: bool
    ) -> tf.Tensor:
        inputs = self.dropout(inputs, training=training) + memory.reminder[:, None]
        states = tf.scan(
            lambda state, inputs: self._advance(inputs, memory, state)[0],
            tf.transpose(inputs, [1, 0, 2]),
            state,
        )
        readouts = tf.transpose(states.readout, [1, 0, 2])  # [B, T, D]
        return on_rows(lambda rows: self._logits(rows, training), readouts, self.vocabulary_size)

    def _advance(self, inputs: tf.Tensor, memory: Memory, state: State) -> tuple[State, tf.Tensor]:
        hidden, cell = self.cell(tf.concat([inputs, state.readout], axis=1), list(state.cell))
        attention = masked_softmax(self.attention(hidden, memory.keys), memory.mask)
        context = tf.reduce_sum(attention[..., None] * memory.values, axis=1)
        return State(tuple(cell), tf.tanh(self.readout(hidden) + context)), attention

    def _logits(self, readout: tf.Tensor, training: bool) -> tf.Tensor:
        features = self.norm(self.narrow(self.dropout(readout, training=training)))
        return self.embedding.logits(features)
