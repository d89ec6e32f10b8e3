"""The generator of a style transfer run."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, Encoded, repeat_rows
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.inference.generator import LINES, Generator
from tf_debleu.models.style_vae import StyleVAE
from tf_debleu.settings.style import StyleSettings
from tf_debleu.text.surface import restore_surface
from tf_debleu.text.words import WordTokenizer


def build_style_vae(settings: StyleSettings, vocabulary_size: int, styles: int) -> StyleVAE:
    model = StyleVAE(settings, vocabulary_size, styles)
    ids = tf.constant([[EOS_ID]])
    teacher_force(model.decoder, model.encode(ids, tf.constant([0])), ids)
    model.classifier(ids, tf.ones([1, 1]))
    return model


class TextRewriter(Generator):
    """`labels` maps each name of a style, in lower case, to its index."""

    def __init__(
        self,
        settings: StyleSettings,
        words: Sequence[str],
        labels: Mapping[str, int],
        longest_input: int,
    ) -> None:
        model = build_style_vae(settings, len(words), len(set(labels.values())))
        tokenizer = WordTokenizer(words)
        super().__init__(model, tokenizer, settings.length_penalty, longest_input)
        self._vocabulary = tokenizer.vocabulary
        # A name such as "n/a" is escaped for use in file names. The export takes both forms.
        names = {unquote(name): label for name, label in labels.items()} | dict(labels)
        entries = tf.lookup.KeyValueTensorInitializer([*names], [*names.values()])
        self._labels = tf.lookup.StaticHashTable(entries, -1)
        self._unknown_style = f"Unknown style. Use one of: {', '.join(labels)}."

    def encode(self, source_ids: tf.Tensor, labels: tf.Tensor) -> Encoded:
        return self.model.encode(source_ids, labels)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        return source_lengths + 5

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        rows, beams, steps = tf.unstack(tf.shape(output_ids), 3)
        tokens, source_ids = repeat_rows((tokens, source_ids), beams)
        outputs = tf.reshape(output_ids, [rows * beams, steps])
        texts = restore_surface(self._vocabulary, tokens, source_ids, outputs)
        return tf.reshape(texts, [rows, beams])

    def serving_function(self, beam_size: int) -> Any:
        def serve(text: tf.Tensor, style: tf.Tensor) -> dict[str, tf.Tensor]:
            name = tf.strings.regex_replace(
                tf.strings.lower(tf.strings.strip(style), "utf-8"), r"\s+", "_"
            )
            labels = self._labels.lookup(name)
            with tf.control_dependencies(
                [tf.Assert(tf.reduce_all(labels >= 0), [self._unknown_style])]
            ):
                return self.serve(text, tf.broadcast_to(labels, tf.shape(text)), beam_size)

        return tf.function(serve, input_signature=[LINES, LINES], autograph=False)
