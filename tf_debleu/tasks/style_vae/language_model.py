"""A language model of each style: a discriminator (Yang et al. 2018), and a judge of fluency."""

from typing import Any

import keras
import tensorflow as tf

from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.layers.normalization import LayerNorm
from tf_debleu.layers.recurrence import time_major
from tf_debleu.text.vocabulary import BOS_ID


class LanguageModel(keras.layers.Layer):
    """One GRU for all styles, which reads the style beside each word."""

    def __init__(self, vocabulary_size: int, width: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.embedding = TokenEmbedding(vocabulary_size, width, name="language_embedding")
        self.style = keras.layers.Dense(width, use_bias=False, name="style")
        self.rnn = keras.layers.GRU(units, return_sequences=True, use_cudnn=False, name="gru")
        self.narrow = keras.layers.Dense(width, name="narrow")
        self.norm = LayerNorm(name="norm")
        self.built = True

    def call(self, tokens: Any, traits: tf.Tensor) -> tf.Tensor:
        """Features `[B, T, E]` for each hard or soft token, given those before it."""
        first = self.embedding(tf.fill([tf.shape(traits)[0], 1], BOS_ID))
        style = self.style(traits)[:, None]
        inputs = tf.concat([first, self.embedding(tokens)[:, :-1]], axis=1) + style
        return self.norm(self.narrow(self.rnn(inputs)) + style)

    def log_probs(self, features: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The log-probabilities of `ids` `[B, T, k]`, made a step at a time to save memory."""

        def of_step(step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            log_probs = tf.nn.log_softmax(self.embedding.head.logits(step[0]))
            return tf.gather(log_probs, step[1], batch_dims=1)

        steps = (time_major(features), time_major(ids))
        return time_major(tf.map_fn(of_step, steps, fn_output_signature=tf.float32))
