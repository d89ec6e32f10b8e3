"""The paper's translator: a bidirectional LSTM and an attentional LSTM decoder."""

import keras
import tensorflow as tf

from tf_debleu.contracts import Encoded
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.models.recurrent import RecurrentDecoder, RecurrentEncoder
from tf_debleu.settings.translation import TranslationSettings


class LSTMTranslator(keras.layers.Layer):
    def __init__(self, settings: TranslationSettings, source_size: int, target_size: int) -> None:
        super().__init__(name="lstm")
        width = settings.embedding_size
        rnn = keras.layers.LSTM(settings.encoder_size, return_sequences=True, name="lstm")
        self.encoder = RecurrentEncoder(
            TokenEmbedding(source_size, width, name="source_embedding"),
            keras.layers.Bidirectional(rnn, name="rnn"),
            settings.dropout,
            name="encoder",
        )
        self.decoder = RecurrentDecoder(
            TokenEmbedding(target_size, width, name="target_embedding"),
            keras.layers.LSTMCell(settings.hidden_size, name="decoder_cell"),
            settings.attention,
            settings.dropout,
            name="decoder",
        )
        self.built = True

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        return self.encoder(source_ids, training=training)

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        return {"generator": self.trainable_weights}
