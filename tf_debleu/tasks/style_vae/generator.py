"""Rewriting text with the VAE, and sampling new sentences from it."""

import functools

import tensorflow as tf

from tf_debleu.inference.generator import StyleRequest
from tf_debleu.tasks.style.generator import StyleGenerator
from tf_debleu.tasks.style.surface import restore_surface
from tf_debleu.tasks.style_vae import names
from tf_debleu.tasks.style_vae.reranking import reranked, style_log_probs
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tensors.graphs import repeat_rows
from tf_debleu.text.patterns import is_wordless
from tf_debleu.text.rows import padded
from tf_debleu.text.vocabulary import LEARNED_IDS, UNK_ID

_SAMPLE_BATCH = 500
_EXTRA_LENGTH = 5  # by how many words a rewrite may be longer than its source


class TextRewriter(StyleGenerator):
    _settings: VAESettings

    def tokenize(self, text: tf.Tensor) -> tf.RaggedTensor:
        words = names.split_keeping_names(self.source, text)
        return names.merge_unknown_clauses(self.source, words)

    def decode(
        self, tokens: tf.RaggedTensor, request: StyleRequest, beam_size: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        input_ids = LEARNED_IDS.as_sentences(self.source.ids(names.drop_unknown_clauses(tokens)))
        source_styles = functools.partial(style_log_probs, self.model, input_ids)
        request = request._replace(labels=self._names.whole_styles(request.labels, source_styles))
        max_lengths = LEARNED_IDS.token_count(input_ids) + _EXTRA_LENGTH
        found = self.beam_search(self.model.encode(input_ids, *request), max_lengths, beam_size)
        if self._settings.rerank:
            weights = self._settings.rerank, self._settings.rerank_fluency
            found = reranked(self.model, found, request, *weights)
        return self._detokenize(tokens, found.ids), found.scores

    def _detokenize(self, tokens: tf.RaggedTensor, output_ids: tf.Tensor) -> tf.Tensor:
        """Text `[B, K]` for `output_ids` `[B, K, T]`, written the way the source `tokens` are."""
        rows, beams, steps = tf.unstack(tf.shape(output_ids), 3)
        source_ids = LEARNED_IDS.as_sentences(self.source.ids(tokens))
        words, source_ids = repeat_rows((padded(tokens), source_ids), beams)
        outputs = tf.reshape(output_ids, [rows * beams, steps])
        texts = restore_surface(
            self.source.spelling, self.source.tokens, words, source_ids, outputs
        )
        # A source with no known word is left unchanged: the model could only make a sentence up.
        readable = tf.reduce_any((source_ids > UNK_ID) & ~is_wordless(words), axis=1)
        texts = tf.where(readable, texts, tf.strings.reduce_join(words, axis=1))
        return tf.reshape(texts, [rows, beams])

    def sample(self, count: int, style: tuple[int, float], beam_size: int, seed: int) -> list[str]:
        """New sentences in `style`, a label and a strength. z is drawn from the prior."""
        latent_size = self._settings.latent_size

        @tf.function(input_signature=[tf.TensorSpec([None, latent_size])], autograph=False)
        def decode(z: tf.Tensor) -> tf.Tensor:
            encoded = self.model.condition(None, z, *StyleRequest.uniform(tf.shape(z)[0], *style))
            max_lengths = tf.fill(tf.shape(z)[:1], self._longest_input + 1)
            ids = self.beam_search(encoded, max_lengths, beam_size, ban_unknown=True).ids[:, 0]
            return tf.strings.strip(self.target.decode(ids))

        texts: list[str] = []
        while len(texts) < count:
            shape = [min(_SAMPLE_BATCH, count - len(texts)), latent_size]
            z = tf.random.stateless_normal(shape, [seed, len(texts)])
            texts += map(bytes.decode, decode(z).numpy())
        return texts
