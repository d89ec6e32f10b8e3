"""The terms that a style transfer phase can name."""

import functools

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, PAD_ID, UNK_ID, Batch, Encoded, Knobs, token_mask
from tf_debleu.decoding.feeds import derive_seed
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.models.style_vae import Posterior, StyleVAE
from tf_debleu.objectives.shares import cross_entropy, share_of_mean
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.objectives.style_noise import StyleNoise
from tf_debleu.settings.style import StyleSettings

# Words hidden in both input and target, so that the model learns to carry unknown words through.
_HIDDEN_SHARE = 0.02
_HIDE, _NOISE, _LATENT, _STYLE, _DECODE = range(5)


class StyleTerms:
    """The terms of one batch, which share their encodes and decodes. Call it with a term's name."""

    def __init__(
        self,
        model: StyleVAE,
        settings: StyleSettings,
        noise: StyleNoise,
        knobs: Knobs,
        batch: Batch,
    ) -> None:
        self._model, self._settings, self._mask, self._batch = model, settings, knobs, batch
        self._noise = noise
        self._decode = functools.cache(self._soft_decode)

    def __call__(self, name: str) -> tf.Tensor:
        return getattr(self, name)()

    def reconstruction(self) -> tf.Tensor:
        posterior = self._noisy_posterior
        noise = tf.random.stateless_normal(tf.shape(posterior.mean), self._seed(_LATENT))
        z = posterior.mean + noise * tf.exp(posterior.log_variance / 2)
        encoded = self._model.condition(posterior, z, self._batch.labels)
        return cross_entropy(self._model.decoder, encoded, self._target_ids)

    def kl(self) -> tf.Tensor:
        """KL(q(z | x) || N(0, I)), for each sentence."""
        _, mean, log_variance = self._noisy_posterior
        return share_of_mean(
            tf.reduce_sum(mean**2 + tf.exp(log_variance) - log_variance - 1, 1) / 2
        )

    def attribute(self) -> tf.Tensor:
        """The classifier's cross-entropy on the soft rewrite.

        That decode has no teacher mask: gold steps would force the old style's words into it, and
        the model would learn to outweigh them by spoiling the others.
        """
        probs = self._decode(transfer=True, masked=False)
        real = tf.cast(token_mask(self._batch.source_ids), tf.float32)
        presence = real * tf.math.cumprod(
            1 - tf.stop_gradient(probs[..., EOS_ID]), 1, exclusive=True
        )
        return _label_loss(
            self._model.classifier(probs, presence, training=True), self._other_labels
        )

    def debleu(self) -> tf.Tensor:
        transfer = self._settings.debleu_on == "transfer"
        probs = self._decode(transfer=transfer, masked=bool(self._mask))
        loss = SEQUENCE_LOSSES["debleu"](weights=self._settings.order_weights, pad_id=PAD_ID)
        return loss(self._batch.source_ids, probs)

    def classifier(self) -> tf.Tensor:
        ids = self._batch.source_ids
        logits = self._model.classifier(ids, tf.cast(token_mask(ids), tf.float32), training=True)
        return _label_loss(logits, self._batch.labels)

    def judge(self) -> tf.Tensor:
        return _label_loss(self._model.judge(self._batch.source_ids), self._batch.labels)

    def _seed(self, purpose: int) -> tf.Tensor:
        return derive_seed(self._batch.seed, purpose)

    @functools.cached_property
    def _target_ids(self) -> tf.Tensor:
        ids = self._batch.source_ids
        hidden = tf.random.stateless_uniform(tf.shape(ids), self._seed(_HIDE)) < _HIDDEN_SHARE
        return tf.where(hidden & (ids > UNK_ID), UNK_ID, ids)

    @functools.cached_property
    def _noisy_posterior(self) -> Posterior:
        labels = (self._batch.labels, self._other_labels)
        ids = self._noise(self._target_ids, *labels, self._seed(_NOISE))
        return self._model.posterior(ids, training=True)

    @functools.cached_property
    def _posterior(self) -> Posterior:
        return self._model.posterior(self._batch.source_ids, training=False)

    @functools.cached_property
    def _other_labels(self) -> tf.Tensor:
        labels, styles = self._batch.labels, self._model.styles
        shifts = tf.random.stateless_uniform(
            tf.shape(labels), self._seed(_STYLE), 1, styles, tf.int32
        )
        return (labels + shifts) % styles

    def _soft_decode(self, transfer: bool, masked: bool) -> tf.Tensor:
        labels = self._other_labels if transfer else self._batch.labels
        encoded: Encoded = self._model.condition(self._posterior, self._posterior.mean, labels)
        ids, seed = self._batch.source_ids, self._seed(_DECODE)
        mask = self._mask if masked else {}
        return soft_decode(
            self._model.decoder, encoded, ids, mask, self._settings, seed, training=False
        )


def _label_loss(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return share_of_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
