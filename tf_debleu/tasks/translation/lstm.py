"""The paper's translator: a bidirectional LSTM and an attentional LSTM decoder."""

from typing import Self, cast

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.models.recurrent import RecurrentDecoder, RecurrentEncoder
from tf_debleu.models.text_model import Assets, KerasTextModel
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.settings import TranslationSettings


class LSTMTranslator(KerasTextModel):
    def __init__(self, config: RunConfig, assets: Assets) -> None:
        settings = cast(TranslationSettings, config.settings)
        source, target = assets.piece_tokenizers()
        super().__init__(source, target, name="lstm")
        width = settings.embedding_size
        rnn = keras.layers.LSTM(
            settings.encoder_size, return_sequences=True, use_cudnn=False, name="lstm"
        )
        self.encoder = RecurrentEncoder(
            TokenEmbedding(source.vocabulary.size, width, name="source_embedding"),
            keras.layers.Bidirectional(rnn, name="rnn"),
            settings.dropout,
            name="encoder",
        )
        self.decoder = RecurrentDecoder(
            TokenEmbedding(target.vocabulary.size, width, name="target_embedding"),
            keras.layers.LSTMCell(settings.hidden_size, name="decoder_cell"),
            settings.attention,
            settings.dropout,
            name="decoder",
        )

    @classmethod
    def create(cls, config: RunConfig, assets: Assets) -> Self:
        model = cls(config, assets)
        # Keras makes the weights in the first call.
        ids = tf.constant([[model.source.special.end]])
        teacher_force(model.decoder, model.encode(ids, training=False), ids)
        return model

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        return self.encoder(source_ids, training=training)
