"""The terms that a translation phase can name."""

import functools

import tensorflow as tf

from tf_debleu.contracts import Batch, Knobs, Translator
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.shares import cross_entropy
from tf_debleu.objectives.soft_decode import sequence_loss, soft_decode
from tf_debleu.settings.translation import TranslationSettings


class TranslationTerms:
    """The terms of one batch. Call it with a term's name."""

    def __init__(
        self, model: Translator, settings: TranslationSettings, knobs: Knobs, batch: Batch
    ) -> None:
        self._decoder, self._settings = model.decoder, settings
        self._knobs, self._batch = knobs, batch
        self._encode = functools.cache(functools.partial(model.encode, batch.source_ids))

    def __call__(self, name: str) -> tf.Tensor:
        settings, batch = self._settings, self._batch
        training = name == "ce" or settings.finetune_dropout
        encoded = self._encode(training=training)
        if name == "ce":
            return cross_entropy(self._decoder, encoded, batch.target_ids, settings.label_smoothing)
        if name in SEQUENCE_LOSSES:
            tokens = soft_decode(
                self._decoder,
                encoded,
                batch.target_ids,
                self._knobs,
                settings,
                batch.seed,
                training=training,
            )
            return sequence_loss(name, settings, batch.target_ids, tokens)
        common = (self._decoder, encoded, batch.target_ids, batch.seed)
        if name == "mrt":
            return policy_gradient.minimum_risk(
                *common,
                samples=settings.samples,
                sharpness=settings.mrt_sharpness,
                training=training,
            )
        return policy_gradient.reinforce(
            *common,
            samples=settings.samples,
            baseline=settings.baseline,
            gold_prefix=self._knobs.get("gold_prefix"),
            training=training,
        )
