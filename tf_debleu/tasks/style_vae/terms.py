"""The loss terms of the style VAE."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.decoding import feeds
from tf_debleu.decoding.contracts import Batch, Encoded, ScheduleValues
from tf_debleu.decoding.unroll import unroll
from tf_debleu.losses.soft_decode import SoftDecodeRecipe, probs_of
from tf_debleu.objectives.shares import cross_entropy, mean_weights, share_of_mean
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.tasks.style_vae.model import Posterior, StyleVAE
from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tensors.shortlist import Shortlist
from tf_debleu.text.vocabulary import EOS_ID, LEARNED_IDS, UNK_ID

# This share of words becomes UNK in both input and target, so the model learns to copy UNK.
_HIDDEN_SHARE = 0.02
# Hu et al.'s beta: how much the classifier is pushed to be sure of generated text.
_ENTROPY_WEIGHT = 0.1
_HIDE, _NOISE, _LATENT, _STYLE, _DECODE, _PRIOR = range(6)


@dataclasses.dataclass
class StyleTerms:
    """The terms of one batch, which share their encodes and decodes. Call it with a term's name."""

    model: StyleVAE
    settings: VAESettings
    noises: Sequence[StyleNoise]  # One for each attribute.
    teacher_mask: ScheduleValues
    batch: Batch
    logit_adjustment: Any = 0.0  # [styles], added to a classifier's logits on real text.

    def __call__(self, name: str) -> tf.Tensor:
        return getattr(self, name)()

    def reconstruction(self) -> tf.Tensor:
        source, mean, log_variance = self._noisy_posterior
        noise = tf.random.stateless_normal(tf.shape(mean), self._seed(_LATENT))
        z = mean + noise * tf.exp(log_variance / 2)
        encoded = self.model.condition(source, z, self.batch.labels)
        return cross_entropy(self.model.decoder, encoded, self._target_ids)

    def kl(self) -> tf.Tensor:
        """KL(q(z | x) || N(0, I)), for each sentence."""
        _, mean, log_variance = self._noisy_posterior
        divergences = mean**2 + tf.exp(log_variance) - log_variance - 1
        return share_of_mean(tf.reduce_sum(divergences, 1) / 2)

    def attribute(self) -> tf.Tensor:
        """The classifier's cross-entropy on the soft text of the other style."""
        logits = self.model.classifier(self._generated, self._not_ended, training=True)
        return self._label_loss(logits, self._other_labels)

    def fluency(self) -> tf.Tensor:
        """The soft text's cross-entropy under the language model of its style (Yang et al. 2018).

        The language model's predictions are constants: no gradient passes through its input.
        """
        model, tokens = self.model.language_model, self._generated
        features = tf.stop_gradient(model(tokens, self.model.traits(self._other_labels)))
        if isinstance(tokens, Shortlist):
            probs, log_probs = tokens.values, model.log_probs(features, tokens.ids)
        else:
            probs, log_probs = tokens, tf.nn.log_softmax(model.embedding.head.logits(features))
        costs = -tf.reduce_sum(probs * tf.stop_gradient(log_probs), axis=2)
        return share_of_mean(costs, self._not_ended)

    def independence(self) -> tf.Tensor:
        """`-log q(z | soft text)` for each dimension, without its constant (Hu et al. 2017).

        The encoder is the critic here, so this term leaves its weights alone.
        """
        model, tokens, real = self.model, self._generated, self._not_ended > 0.5
        z = tf.stop_gradient(self._generating_z)
        weights = [*model.encoder.weights, *model.latent.weights]
        with keras.StatelessScope([(w, tf.stop_gradient(w.value)) for w in weights]):
            _, mean, log_variance = model.posterior(tokens, real, training=False)
        costs = (z - mean) ** 2 * tf.exp(-log_variance) + log_variance
        return share_of_mean(tf.reduce_mean(costs, 1) / 2)

    def debleu(self) -> tf.Tensor:
        recipe = SoftDecodeRecipe(self.settings, LEARNED_IDS.pad, LEARNED_IDS.end)
        return recipe.sequence_loss("debleu", self.batch.source_ids[:, None], self._compared)

    def aligned_ce(self) -> tf.Tensor:
        """DEBLEU's control: cross-entropy with the source, step by step, on the same decode."""
        ids = self.batch.source_ids
        probs = tf.linalg.diag_part(probs_of(self._compared, ids)[:, : tf.shape(ids)[1]])
        return share_of_mean(-tf.math.log(probs + 1e-9), LEARNED_IDS.token_mask(ids))

    def classifier(self) -> tf.Tensor:
        logits = self.model.classify(self.batch.source_ids, training=True)
        return self._label_loss(logits, self.batch.labels, self.logit_adjustment)

    def generated_labels(self) -> tf.Tensor:
        """The classifier's loss on generated text, with Hu et al.'s penalty on its entropy."""
        steps = tf.shape(self.batch.source_ids)[1]
        ids = unroll(self.model.decoder, self._generating(), feeds.greedy(), steps).tokens
        logits = self.model.classify(_as_sentences(ids), training=True)
        log_probs = tf.nn.log_softmax(self.model.by_style(logits))
        entropy = share_of_mean(-tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1))
        return self._label_loss(logits, self._other_labels) + _ENTROPY_WEIGHT * entropy

    def judge(self) -> tf.Tensor:
        logits = self.model.judge(self.batch.source_ids)
        return self._label_loss(logits, self.batch.labels, self.logit_adjustment)

    def language_model(self) -> tf.Tensor:
        model, ids = self.model.language_model, self.batch.source_ids
        features = model(ids, self.model.traits(self.batch.labels))
        weights = mean_weights(LEARNED_IDS.token_mask(ids))
        return model.embedding.head.cross_entropy(features, ids, weights)

    def _seed(self, purpose: int) -> tf.Tensor:
        return feeds.derive_seed(self.batch.seed, purpose)

    def _label_loss(self, logits: tf.Tensor, labels: tf.Tensor, added: Any = 0.0) -> tf.Tensor:
        logits = self.model.by_style(logits) + added
        return share_of_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    def _decode(self, encoded: Encoded, mask: ScheduleValues) -> Any:
        decoder, ids, seed = self.model.decoder, self.batch.source_ids, self._seed(_DECODE)
        return soft_decode(decoder, encoded, ids, mask, self.settings, seed, training=False)

    def _in_style(self, labels: tf.Tensor) -> Encoded:
        return self.model.condition(self._posterior.encoded, self._posterior.mean, labels)

    def _generating(self) -> Encoded:
        source = self._posterior.encoded if self.model.attends else None
        return self.model.condition(source, self._generating_z, self._other_labels)

    @functools.cached_property
    def _target_ids(self) -> tf.Tensor:
        ids = self.batch.source_ids
        hidden = tf.random.stateless_uniform(tf.shape(ids), self._seed(_HIDE)) < _HIDDEN_SHARE
        return tf.where(hidden & (ids > UNK_ID), UNK_ID, ids)

    @functools.cached_property
    def _noisy_posterior(self) -> Posterior:
        ids, seed = self._target_ids, self._seed(_NOISE)
        for noise, values in zip(self.noises, self.model.values_of_styles.T, strict=True):
            own, other = (tf.gather(values, x) for x in (self.batch.labels, self._other_labels))
            ids, seed = noise(ids, own, other, seed), feeds.derive_seed(seed, 1)
        return self.model.posterior(ids, training=True)

    @functools.cached_property
    def _posterior(self) -> Posterior:
        return self.model.posterior(self.batch.source_ids, training=False)

    @functools.cached_property
    def _other_labels(self) -> tf.Tensor:
        return self.model.other_styles(self.batch.labels, self._seed(_STYLE))

    @functools.cached_property
    def _rewrite(self) -> Any:
        """The batch in other styles, as soft tokens.

        It has no teacher mask: gold steps would force the old style's words into it, and the model
        would learn to fool the classifier in spite of them by distorting the other words.
        """
        return self._decode(self._in_style(self._other_labels), {})

    @functools.cached_property
    def _generating_z(self) -> tf.Tensor:
        """A draw from the prior, as in Hu et al., or the source's z if there is attention."""
        if self.model.attends:
            return self._posterior.mean
        shape = [tf.size(self.batch.labels), self.settings.latent_size]
        return tf.random.stateless_normal(shape, self._seed(_PRIOR))

    @functools.cached_property
    def _generated(self) -> Any:
        """The soft text that the classifier, language model and encoder score."""
        return self._rewrite if self.model.attends else self._decode(self._generating(), {})

    @functools.cached_property
    def _not_ended(self) -> tf.Tensor:
        """`[B, T]`: the chance that the generated text has not ended before each step."""
        ids = self.batch.source_ids
        ends = probs_of(self._generated, tf.fill([tf.shape(ids)[0], 1], EOS_ID))[..., 0]
        going = tf.math.cumprod(1 - tf.stop_gradient(ends), 1, exclusive=True)
        if self.settings.free_length:
            return going
        return going * tf.cast(LEARNED_IDS.token_mask(ids), tf.float32)

    @functools.cached_property
    def _compared(self) -> Any:
        """The soft decode that is compared with the source."""
        if self.settings.debleu_on == "reconstruction":
            return self._decode(self._in_style(self.batch.labels), self.teacher_mask)
        if self.teacher_mask:
            return self._decode(self._in_style(self._other_labels), self.teacher_mask)
        return self._rewrite


def _as_sentences(ids: tf.Tensor) -> tf.Tensor:
    """A decode `[B, T]` as sentences `[B, T + 1]`. Padding or a start token ends one too."""
    ids = tf.pad(tf.maximum(ids, EOS_ID), [[0, 0], [0, 1]], constant_values=EOS_ID)
    return LEARNED_IDS.cut_at_end(ids)
