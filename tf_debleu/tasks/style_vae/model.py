"""The controllable VAE of Hu et al. (2017), with or without attention, and its critics."""

from typing import Any, NamedTuple, Self, cast

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.models.recurrent import RecurrentDecoder, RecurrentEncoder
from tf_debleu.models.text_model import Assets, KerasTextModel
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.style.classifiers import BagOfNgramsClassifier, ConvolutionalClassifier
from tf_debleu.tasks.style.styles import HasStyles, attribute_sizes_of, spelling_of
from tf_debleu.tasks.style.words import WordTokenizer
from tf_debleu.tasks.style_vae.language_model import LanguageModel
from tf_debleu.tasks.style_vae.settings import VAESettings


class Posterior(NamedTuple):
    """The encoder's outputs, and the Gaussian q(z | x), in float32."""

    encoded: Encoded
    mean: tf.Tensor  # [B, Z]
    log_variance: tf.Tensor


class StyleVAE(KerasTextModel, HasStyles):
    def __init__(self, config: RunConfig, assets: Assets) -> None:
        settings, attribute_sizes = cast(VAESettings, config.settings), attribute_sizes_of(config)
        words = WordTokenizer(assets.vocabularies["words"], spelling_of(config))
        super().__init__(words, words, name="style_vae")
        vocabulary_size = words.vocabulary.size
        self.set_styles(attribute_sizes)
        values = sum(attribute_sizes)
        self.attends = settings.attention != "none"

        embedding = TokenEmbedding(vocabulary_size, settings.embedding_size, name="embedding")
        rnn = keras.layers.GRU(
            settings.encoder_size, return_sequences=True, use_cudnn=False, name="gru"
        )
        if settings.bidirectional:
            rnn = keras.layers.Bidirectional(rnn, name="rnn")
        self.encoder = RecurrentEncoder(embedding, rnn, settings.dropout, name="encoder")
        self.latent = keras.layers.Dense(2 * settings.latent_size, dtype="float32", name="latent")
        self.code = keras.layers.Embedding(
            values, settings.code_size, keras.initializers.RandomNormal(stddev=1.0), name="code"
        )
        self.code.build()
        self.decoder = RecurrentDecoder(
            embedding,
            keras.layers.GRUCell(settings.hidden_size, name="decoder_cell"),
            settings.attention if self.attends else "luong",
            settings.dropout,
            name="decoder",
        )
        self.classifier = ConvolutionalClassifier(
            vocabulary_size, values, settings.classifier_size, settings.filters, name="classifier"
        )
        self.judge = BagOfNgramsClassifier(vocabulary_size, values, words.special.pad, name="judge")
        self.language_model: Any = None
        if settings.language_model:
            self.language_model = LanguageModel(
                vocabulary_size, settings.classifier_size, settings.hidden_size, name="language"
            )

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        model = cls(config, assets)
        # Keras makes the weights in the first call.
        ids, labels = tf.constant([[model.source.special.end]]), tf.constant([0])
        teacher_force(model.decoder, model.encode(ids, labels), ids)
        model.classify(ids)
        if model.language_model:
            model.language_model(ids, model.traits(labels))
        return model

    def classify(self, ids: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """The classifier's logits, one for each value of each attribute, for ids `[B, T]`."""
        presence = tf.cast(self.source.special.token_mask(ids), tf.float32)
        return self.classifier(ids, presence, training=training)

    def posterior(self, tokens: Any, real: tf.Tensor | None = None, *, training: bool) -> Posterior:
        encoded = self.encoder(tokens, real=real, training=training)
        return Posterior(encoded, *tf.split(self.latent(encoded.summary), 2, axis=1))

    def condition(
        self,
        source: Encoded | None,
        z: tf.Tensor,
        labels: tf.Tensor,
        strengths: tf.Tensor | None = None,
    ) -> Encoded:
        """What the decoder needs to write in the styles `labels` `[B]`.

        `strengths` `[B]` scale each code's distance from the mean of all codes.
        """
        code = self.traits(labels, strengths) @ tf.cast(self.code.embeddings, tf.float32)
        summary = tf.cast(tf.concat([z, code], axis=1), self.compute_dtype)
        if source is not None and self.attends:
            return source._replace(summary=summary)
        # Without attention, the decoder is given a single zero vector to attend to.
        nothing = tf.zeros_like(summary[:, :1])
        return Encoded(nothing[..., None], tf.ones_like(nothing, tf.bool), summary)

    def encode(
        self, ids: tf.Tensor, labels: tf.Tensor, strengths: tf.Tensor | None = None
    ) -> Encoded:
        """For inference: z is the posterior's mean."""
        source, mean, _ = self.posterior(ids, training=False)
        return self.condition(source, mean, labels, strengths)

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        critics = {"classifier": self.classifier.weights, "judge": self.judge.weights}
        if self.language_model:
            critics["language_model"] = self.language_model.weights
        taken = {id(weight) for weights in critics.values() for weight in weights}
        return {"generator": [w for w in self.trainable_weights if id(w) not in taken], **critics}
