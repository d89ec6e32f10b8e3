"""Rewriting text with the VAE, and sampling new sentences from it."""

import functools

import tensorflow as tf

from tf_debleu.decoding.beam import Hypotheses
from tf_debleu.inference.generator import StyleRequest
from tf_debleu.tasks.style.generator import StyleGenerator
from tf_debleu.tasks.style.surface import restore_surface
from tf_debleu.tasks.style_vae import names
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
        source_styles = functools.partial(self._style_log_probs, input_ids)
        request = request._replace(labels=self._names.whole_styles(request.labels, source_styles))
        max_lengths = LEARNED_IDS.token_count(input_ids) + _EXTRA_LENGTH
        found = self.beam_search(self.model.encode(input_ids, *request), max_lengths, beam_size)
        if self._settings.rerank:
            found = self._reranked(found, request)
        return self._detokenize(tokens, found.ids), found.scores

    def _style_log_probs(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(self.model.by_style(self.model.classify(ids)))

    def _reranked(self, found: Hypotheses, request: StyleRequest) -> Hypotheses:
        """Adds the classifier's and the language model's log-probabilities to each beam's score."""
        rows, beams, steps = tf.unstack(tf.shape(found.ids), 3)
        ids = tf.reshape(found.ids, [rows * beams, steps])
        longest = tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))
        ids = ids[:, : tf.maximum(longest, 1)]
        labels, strengths = repeat_rows(request, beams)
        style = tf.gather(self._style_log_probs(ids), labels, batch_dims=1)
        bonuses = self._settings.rerank * strengths * style
        if lm := self.model.language_model:
            log_probs = lm.log_probs(lm(ids, self.model.traits(labels)), ids[..., None])
            mask = tf.cast(LEARNED_IDS.token_mask(ids), tf.float32)
            fluency = tf.reduce_sum(mask * log_probs[..., 0], 1) / tf.reduce_sum(mask, 1)
            bonuses += self._settings.rerank_fluency * fluency
        scores = found.scores + tf.reshape(bonuses, [rows, beams])
        return found._replace(scores=scores).best(beams)[0]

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
