"""A user's own `step` function as a `contracts.Decoder`."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Prompted
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.layers.head import TableHead
from tf_debleu.tensors.shortlist import Shortlist
from tf_debleu.tensors.special_ids import SpecialIds

Start = Callable[[Any, tf.Tensor], tuple[tf.Tensor, Any]]
Step = Callable[[tf.Tensor, tf.Tensor, Any], tuple[tf.Tensor, Any]]


class _LogitsHead(TableHead):
    """For features that are logits already."""

    def __init__(self, vocabulary_size: int) -> None:
        self.vocabulary_size = vocabulary_size

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        shape = [*features.shape[:-1], self.vocabulary_size]
        return tf.ensure_shape(tf.cast(features, tf.float32), shape)

    def logits_of(self, features: tf.Tensor, ids: tf.Tensor) -> Shortlist:
        return Shortlist(ids, tf.gather(self.logits(features), ids, batch_dims=1))

    def cross_entropy(
        self, features: tf.Tensor, ids: tf.Tensor, weights: tf.Tensor, smoothing: float = 0.0
    ) -> tf.Tensor:
        assert not smoothing
        costs = tf.nn.sparse_softmax_cross_entropy_with_logits(ids, self.logits(features))
        return tf.reduce_sum(tf.math.multiply_no_nan(costs, tf.stop_gradient(weights)))


class OwnDecoder:
    """It decodes a `Prompted` whose context is the first state."""

    is_recurrent = True

    def __init__(self, embedding: keras.layers.Embedding, step: Step, special: SpecialIds) -> None:
        self._embedding, self._step, self.special = embedding, step, special
        self.head = _LogitsHead(embedding.input_dim)

    def embed(self, tokens: Any) -> tf.Tensor:
        table = tf.cast(self._embedding.embeddings, self._embedding.compute_dtype)
        return embed_tokens(table, tokens)

    def start(self, encoded: Prompted, max_steps: tf.Tensor) -> tuple[None, Any]:
        return None, encoded.context

    def stepper(self, *, training: bool) -> Any:
        """`training` is not needed: Keras passes the tuner's own on to the user's layers."""
        return self._take_step

    def forward(self, inputs: tf.Tensor, memory: None, state: Any, *, training: bool) -> tf.Tensor:
        steps, by_step = tf.shape(inputs)[1], tf.transpose(inputs, [1, 0, 2])

        def body(t: tf.Tensor, state: Any, past: tf.TensorArray) -> tuple:
            logits, state, _ = self._take_step(tf.gather(by_step, t), t, memory, state)
            return t + 1, state, past.write(t, self.head.logits(logits))

        start = tf.constant(0), state, tf.TensorArray(tf.float32, steps)
        *_, past = tf.while_loop(lambda t, *_: t < steps, body, start, maximum_iterations=steps)
        return tf.transpose(past.stack(), [1, 0, 2])

    def _take_step(
        self, inputs: tf.Tensor, t: tf.Tensor, memory: None, state: Any
    ) -> tuple[tf.Tensor, Any, tf.Tensor]:
        logits, next_state = self._step(inputs, t, state)
        # Keras cells take a tuple and return a list.
        next_state = tf.nest.pack_sequence_as(state, tf.nest.flatten(next_state))
        no_attention = tf.zeros([tf.shape(inputs)[0], 1])
        return logits, next_state, no_attention
