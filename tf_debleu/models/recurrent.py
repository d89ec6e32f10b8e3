"""The recurrent encoder and attentional decoder of the LSTM translator and the style model."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded, Step
from tf_debleu.layers.attention import ATTENTIONS, by_sentence, masked_softmax
from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.dense import on_rows
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.layers.normalization import LayerNorm
from tf_debleu.layers.recurrence import scan, time_major
from tf_debleu.text.vocabulary import LEARNED_IDS, PAD_ID


class RecurrentEncoder(keras.layers.Layer):
    """Ids `[B, S]` to `Encoded`, whose summary is the mean of the outputs.

    Make `rnn` with `use_cudnn=False`: an export with cuDNN's op would need a GPU.
    """

    def __init__(
        self, embedding: TokenEmbedding, rnn: keras.layers.Layer, dropout: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding, self.rnn = embedding, rnn
        self.dropout = ByteDropout(dropout)

    def call(self, tokens: Any, real: tf.Tensor | None = None, training: bool = False) -> Encoded:
        """Soft tokens need `real` `[B, S]`, which is false on their padding."""
        mask = tf.not_equal(tokens, PAD_ID) if real is None else real
        embedded = self.dropout(self.embedding(tokens), training=training)
        # Append the embeddings, so that attention reads each word itself as well as its context.
        outputs = tf.concat([self.rnn(embedded, mask=mask), embedded], axis=2)
        weights = tf.cast(mask, outputs.dtype)[..., None]
        summary = tf.reduce_sum(outputs * weights, axis=1) / tf.reduce_sum(weights, axis=1)
        return Encoded(outputs, mask, summary)


class Memory(NamedTuple):
    keys: tf.Tensor  # [B, S, D]
    values: tf.Tensor  # [B, S, D]
    mask: tf.Tensor  # [B, S]
    summary_input: tf.Tensor  # [B, E], the summary, added to every input


class State(NamedTuple):
    readout: tf.Tensor  # [B, D], Luong's attentional vector, which the next step reads
    cell: tuple[tf.Tensor, ...]


class RecurrentDecoder(keras.layers.Layer):
    """A `contracts.Decoder`: one recurrent cell, attention, input feeding and tied logits."""

    special = LEARNED_IDS
    is_recurrent = True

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
        self.head = embedding.head
        units, width = cell.units, embedding.width
        cell.build((None, width + units))
        self.attention = ATTENTIONS[attention](units, name="attention")
        self.values = keras.layers.Dense(units, use_bias=False, name="values")
        self.bridge = keras.layers.Dense(units, "tanh", name="bridge")
        self.summary_input = keras.layers.Dense(width, name="reminder")
        self.readout = keras.layers.Dense(units, name="readout")
        self.narrow = keras.layers.Dense(width, name="narrow")
        self.norm = LayerNorm(name="output_norm")
        # Not the cell's own dropout, which would cache one mask and reuse it in every batch.
        self.dropout = ByteDropout(dropout)
        self.built = True

    def embed(self, tokens: Any) -> tf.Tensor:
        return self.embedding(tokens)

    def start(self, encoded: Encoded, max_steps: tf.Tensor) -> tuple[Memory, State]:
        # The readout is linear in the context, so project the values once here, not in each step.
        keys, values = self.attention.keys(encoded.outputs), self.values(encoded.outputs)
        hidden = self.bridge(encoded.summary)
        cell = tuple(hidden for _ in tf.nest.flatten(self.cell.state_size))
        memory = Memory(keys, values, encoded.mask, self.summary_input(encoded.summary))
        return memory, State(tf.zeros_like(hidden), cell)

    def stepper(self, *, training: bool) -> Step:
        def step(inputs: tf.Tensor, t: tf.Tensor, memory: Memory, state: State) -> Any:
            beams = by_sentence(self.dropout(inputs, training=training), tf.shape(memory.mask)[0])
            inputs = tf.reshape(beams + memory.summary_input[:, None], [-1, inputs.shape[1]])
            state, attention = self._advance(inputs, memory, state)
            return self._features(state.readout, training), state, attention

        return step

    def forward(
        self, inputs: tf.Tensor, memory: Memory, state: State, *, training: bool
    ) -> tf.Tensor:
        inputs = time_major(self.dropout(inputs, training=training)) + memory.summary_input
        width = self.embedding.width
        readouts = scan(lambda s, x: self._advance(x, memory, s)[0], inputs, state)
        return time_major(on_rows(lambda rows: self._features(rows, training), readouts, width))

    def _advance(self, inputs: tf.Tensor, memory: Memory, state: State) -> tuple[State, tf.Tensor]:
        cell = tuple(self.cell(tf.concat([inputs, state.readout], 1), state.cell)[1])
        hidden = cell[0]
        sentences, positions = tf.unstack(tf.shape(memory.mask), 2)
        scores = self.attention(by_sentence(hidden, sentences), memory.keys)
        attention = masked_softmax(scores, memory.mask[:, None])  # [B, K, S]
        context = tf.reshape(batch_product(attention, memory.values), [-1, hidden.shape[1]])
        state = State(tf.tanh(self.readout(hidden) + context), cell)
        return state, tf.reshape(attention, [tf.shape(hidden)[0], positions])

    def _features(self, readout: tf.Tensor, training: bool) -> tf.Tensor:
        return self.norm(self.narrow(self.dropout(readout, training=training)))
