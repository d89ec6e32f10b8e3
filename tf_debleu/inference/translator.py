"""The generator of a translation run."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.contracts import BOS_ID, EOS_ID, PAD_ID, UNK_ID, Encoded
from tf_debleu.data.batching import pad_with_eos
from tf_debleu.decoding import feeds
from tf_debleu.decoding.unroll import teacher_force, unroll
from tf_debleu.inference.generator import LINES, Generator, Wishes
from tf_debleu.models.lstm import LSTMTranslator
from tf_debleu.settings.translation import TranslationSettings
from tf_debleu.text.pieces import PieceTokenizer


def build_translator(settings: TranslationSettings, source_size: int, target_size: int) -> Any:
    kind: Any = LSTMTranslator
    if settings.model == "transformer":
        # keras-nlp takes seconds to import.
        from tf_debleu.models.transformer import TransformerTranslator as kind
    model = kind(settings, source_size, target_size)
    ids = tf.constant([[UNK_ID, EOS_ID]])
    teacher_force(model.decoder, model.encode(ids, training=False), ids)
    return model


class TextTranslator(Generator):
    banned_ids = (PAD_ID, BOS_ID, UNK_ID)

    def __init__(
        self,
        settings: TranslationSettings,
        vocabularies: Mapping[str, Sequence[str]],
        longest_input: int,
    ) -> None:
        source, target = vocabularies["source"], vocabularies["target"]
        model = build_translator(settings, len(source), len(target))
        super().__init__(model, PieceTokenizer(source), settings.length_penalty, longest_input)
        self.target_tokenizer = PieceTokenizer(target)

    def encode(self, source_ids: tf.Tensor, wishes: Wishes) -> Encoded:
        return self.model.encode(source_ids, training=False)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        return 2 * source_lengths + 10

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        return self.target_tokenizer.join(output_ids)

    def attention(self, line: str) -> dict[str, Any]:
        """The tokens of a line and of its greedy output, and the attention between them."""
        tokens = self.tokenizer.split(tf.constant([line]))[:, : self._longest_input]
        ids = pad_with_eos(self.tokenizer.ids(tokens))
        encoded, steps = self.model.encode(ids, training=False), self.max_lengths(ids.shape[1])
        output_ids, weights = unroll(self.model.decoder, encoded, feeds.greedy(), steps)
        outputs = self.target_tokenizer.vocabulary.tokens(output_ids[0])
        return {
            "source": [*(token.decode() for token in tokens.values.numpy()), "</s>"],
            "output": [token.decode() for token in outputs.numpy()],
            "weights": weights[0].numpy().astype(float).round(3).tolist(),
        }

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def with_beams(beams: int) -> Any:
            return tf.function(
                lambda text: self.serve(text, Wishes.alike(tf.size(text)), beams),
                input_signature=[LINES],
                autograph=False,
            )

        return {"serving_default": with_beams(beam_size), "greedy": with_beams(1)}
