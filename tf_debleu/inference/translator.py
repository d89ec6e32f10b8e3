"""The generator of a translation run."""

from typing import Any

import tensorflow as tf

from tf_debleu.contracts import Encoded, TextModel
from tf_debleu.decoding import feeds
from tf_debleu.decoding.unroll import unroll
from tf_debleu.inference.generator import LINES, Generator, StyleRequest
from tf_debleu.settings.run_config import RunConfig
from tf_debleu.text.unknown_words import copied_text

# What pretrained models read in their own training, so they need no shorter passages.
_PRETRAINED_INPUT = 512


def usual_limit(source_lengths: Any) -> Any:
    """The most ids in an output, unless training showed longer ones. Both count the end token."""
    return 2 * source_lengths + 10


class TextTranslator(Generator):
    def __init__(self, model: TextModel, config: RunConfig) -> None:
        super().__init__(model, config)
        self._is_pretrained = not config.vocabularies
        self._most_ids = model.max_positions or tf.int32.max
        self._longest_output = config.longest_output
        if self._is_pretrained:
            wanted = max(config.longest_input, _PRETRAINED_INPUT)
            self._longest_input = min(wanted, self._most_ids - 1)

    @property
    def banned_ids(self) -> list[int]:
        """A learned vocabulary can spell any target, so its model never needs the unknown token."""
        return super().banned_ids + ([] if self._is_pretrained else [self.target.special.unknown])

    def encode(self, source_ids: tf.Tensor, request: StyleRequest) -> Encoded:
        return self.model.encode(source_ids, training=False)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        lengths = tf.maximum(usual_limit(source_lengths), self._longest_output + 1)
        return tf.minimum(lengths, self._most_ids)

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        if not self._is_pretrained:
            return self.target.decode(output_ids)
        copied = copied_text(tokens, source_ids, output_ids, self.source.special.unknown)
        return self.target.decode(output_ids, copied)

    def attention(self, line: str) -> dict[str, Any]:
        """The tokens of a line and of its greedy output, and the attention between them."""
        tokens = self.source.split(tf.constant([line]))[:, : self._longest_input]
        ids = self.source.special.as_sentences(self.source.ids(tokens))
        encoded, steps = self.model.encode(ids, training=False), self.max_lengths(ids.shape[1])
        output_ids, weights = unroll(self.model.decoder, encoded, feeds.greedy(), steps)
        ends = tf.equal(output_ids[0], self.target.special.end)
        outputs = tf.where(ends, "</s>", self.target.tokens(output_ids[0]))
        return {
            "source": [*(t.decode(errors="replace") for t in tokens.values.numpy()), "</s>"],
            "output": [token.decode(errors="replace") for token in outputs.numpy()],
            # A prefix comes first, and is not shown.
            "weights": weights[0, :, -ids.shape[1] :].numpy().astype(float).round(3).tolist(),
        }

    def signatures(self, beam_size: int) -> dict[str, Any]:
        def with_beams(beams: int) -> Any:
            return tf.function(
                lambda text: self.serve(text, StyleRequest.alike(tf.size(text)), beams),
                input_signature=[LINES],
                autograph=False,
            )

        return {"serving_default": with_beams(beam_size), "greedy": with_beams(1)}
