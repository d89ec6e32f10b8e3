"""The controllable VAE of Hu et al. (2017), with attention, as the paper simplifies it."""

from typing import NamedTuple

import keras
import tensorflow as tf

from tf_debleu.contracts import Encoded
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.models.classifiers import BagOfNgramsClassifier, ConvolutionalClassifier
from tf_debleu.models.recurrent import RecurrentDecoder, RecurrentEncoder
from tf_debleu.settings.style import StyleSettings


class Posterior(NamedTuple):
    """A sentence as read, and the Gaussian q(z | x), in float32."""

    encoded: Encoded
    mean: tf.Tensor  # [B, Z]
    log_variance: tf.Tensor


class StyleVAE(keras.layers.Layer):
    def __init__(self, settings: StyleSettings, vocabulary_size: int, styles: int) -> None:
        super().__init__(name="style_vae")
        self.styles = styles
        embedding = TokenEmbedding(vocabulary_size, settings.embedding_size, name="embedding")
        rnn = keras.layers.GRU(settings.encoder_size, return_sequences=True, name="gru")
        if settings.bidirectional:
            rnn = keras.layers.Bidirectional(rnn, name="rnn")
        self.encoder = RecurrentEncoder(embedding, rnn, settings.dropout, name="encoder")
        self.latent = keras.layers.Dense(2 * settings.latent_size, dtype="float32", name="latent")
        self.code = keras.layers.Embedding(
            styles, settings.code_size, keras.initializers.RandomNormal(stddev=1.0), name="code"
        )
        cell = keras.layers.GRUCell(settings.hidden_size, name="decoder_cell")
        self.decoder = RecurrentDecoder(
            embedding, cell, settings.attention, settings.dropout, name="decoder"
        )
        self.classifier = ConvolutionalClassifier(
            vocabulary_size, styles, settings.classifier_size, settings.filters, name="classifier"
        )
        self.judge = BagOfNgramsClassifier(vocabulary_size, styles, name="judge")
        self.built = True

    def posterior(self, ids: tf.Tensor, *, training: bool) -> Posterior:
        encoded = self.encoder(ids, training=training)
        return Posterior(encoded, *tf.split(self.latent(encoded.summary), 2, axis=1))

    def condition(self, posterior: Posterior, z: tf.Tensor, labels: tf.Tensor) -> Encoded:
        """What the decoder needs to write the sentence in the styles `labels` `[B]`."""
        code = self.code(labels)
        return posterior.encoded._replace(summary=tf.concat([tf.cast(z, code.dtype), code], axis=1))

    def encode(self, ids: tf.Tensor, labels: tf.Tensor) -> Encoded:
        """For inference: z is the posterior's mean."""
        posterior = self.posterior(ids, training=False)
        return self.condition(posterior, posterior.mean, labels)

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        critics = {"classifier": self.classifier.weights, "judge": self.judge.weights}
        taken = {id(weight) for weights in critics.values() for weight in weights}
        return {"generator": [w for w in self.trainable_weights if id(w) not in taken], **critics}
