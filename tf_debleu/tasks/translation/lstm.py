"""The paper's translator: a bidirectional LSTM and an attentional LSTM decoder."""

from typing import NamedTuple

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Encoded
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.models.recurrent import RecurrentDecoder, RecurrentEncoder
from tf_debleu.models.text_model import BuiltInTranslator
from tf_debleu.text.pieces import PieceTokenizer


class LSTMConfig(NamedTuple):
    embedding_size: int
    encoder_size: int
    hidden_size: int
    attention: str
    dropout: float


class LSTMTranslator(BuiltInTranslator):
    CONFIG = LSTMConfig

    def __init__(self, config: LSTMConfig, source: PieceTokenizer, target: PieceTokenizer) -> None:
        super().__init__(source, target, name="lstm")
        width = config.embedding_size
        rnn = keras.layers.LSTM(
            config.encoder_size, return_sequences=True, use_cudnn=False, name="lstm"
        )
        self.encoder = RecurrentEncoder(
            TokenEmbedding(source.vocabulary.size, width, name="source_embedding"),
            keras.layers.Bidirectional(rnn, name="rnn"),
            config.dropout,
            name="encoder",
        )
        self.decoder = RecurrentDecoder(
            TokenEmbedding(target.vocabulary.size, width, name="target_embedding"),
            keras.layers.LSTMCell(config.hidden_size, name="decoder_cell"),
            config.attention,
            config.dropout,
            name="decoder",
        )

    def encode(self, source_ids: tf.Tensor, *, training: bool) -> Encoded:
        return self.encoder(source_ids, training=training)
