"""Rewriting with the VAE."""

import functools

import tensorflow as tf

from tf_debleu.decoding.beam import Hypotheses, beam_search
from tf_debleu.decoding.contracts import Encoded
from tf_debleu.inference.generator import StyleRequest
from tf_debleu.tasks.style.generator import StyleGenerator
from tf_debleu.tasks.style_vae.names import (
    split_keeping_names,
    with_unread_clauses,
    without_unread_clauses,
)
from tf_debleu.tasks.style_vae.reranking import reranked, style_log_probs
from tf_debleu.tensors.graphs import repeat_rows
from tf_debleu.text.patterns import is_wordless
from tf_debleu.text.surface import restore_surface
from tf_debleu.text.vocabulary import UNK_ID

_SAMPLE_BATCH = 500


class TextRewriter(StyleGenerator):
    """Of a `models.style_vae.StyleVAE`."""

    def hypotheses(
        self, source_ids: tf.Tensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> Hypotheses:
        own_styles = functools.partial(style_log_probs, self.model, source_ids)
        request = request._replace(labels=self._names.whole_styles(request.labels, own_styles))
        found = super().hypotheses(source_ids, request, beam_size)
        if not self._settings.rerank:
            return found
        weights = self._settings.rerank, self._settings.rerank_fluency
        return reranked(self.model, found, request, *weights)

    def read(self, text: tf.Tensor) -> tf.RaggedTensor:
        words = split_keeping_names(self.source, text)
        return with_unread_clauses(self.source, words) if self.source.spelling.rules > 1 else words

    def shown(self, tokens: tf.RaggedTensor, source_ids: tf.Tensor) -> tf.Tensor:
        return self.source.special.as_sentences(self.source.ids(without_unread_clauses(tokens)))

    def encode(self, source_ids: tf.Tensor, request: StyleRequest) -> Encoded:
        return self.model.encode(source_ids, *request)

    def max_lengths(self, source_lengths: tf.Tensor) -> tf.Tensor:
        return source_lengths + 5

    def write(self, tokens: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor) -> tf.Tensor:
        rows, beams, steps = tf.unstack(tf.shape(output_ids), 3)
        tokens, source_ids = repeat_rows((tokens, source_ids), beams)
        outputs = tf.reshape(output_ids, [rows * beams, steps])
        words = self.source
        texts = restore_surface(words.spelling, words.tokens, tokens, source_ids, outputs)
        if words.spelling.rules > 1:
            # With no word that it knows, a model can only make a sentence up.
            readable = tf.reduce_any((source_ids > UNK_ID) & ~is_wordless(tokens), axis=1)
            texts = tf.where(readable, texts, tf.strings.reduce_join(tokens, axis=1))
        return tf.reshape(texts, [rows, beams])

    def sample(self, count: int, style: tuple[int, float], beam_size: int, seed: int) -> list[str]:
        """New sentences of one label and strength: z is drawn from the prior, then decoded."""

        @tf.function(
            input_signature=[tf.TensorSpec([None, self._settings.latent_size])], autograph=False
        )
        def decode(z: tf.Tensor) -> tf.Tensor:
            *request, limits = (
                tf.fill(tf.shape(z)[:1], x) for x in (*style, self._longest_input + 1)
            )
            encoded, banned = (
                self.model.condition(None, z, *request),
                [*self.banned_ids, self.target.special.unknown],
            )
            search = (limits, beam_size, self.length_penalty, banned)
            ids = beam_search(self.model.decoder, encoded, *search).ids[:, 0]
            return tf.strings.strip(self.target.decode(ids))

        texts: list[str] = []
        while len(texts) < count:
            shape = [min(_SAMPLE_BATCH, count - len(texts)), self._settings.latent_size]
            z = tf.random.stateless_normal(shape, [seed, len(texts)])
            texts += map(bytes.decode, decode(z).numpy())
        return texts
