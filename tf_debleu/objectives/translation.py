"""The terms that a translation phase can name."""

import functools
from typing import Any

import tensorflow as tf

from tf_debleu.contracts import EOS_ID, PAD_ID, Batch, Encoded, Knobs, Translator
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.shares import cross_entropy
from tf_debleu.objectives.soft_decode import loss_inputs, soft_decode
from tf_debleu.settings.translation import TranslationSettings

# Steps past the reference's end, in which a decode of free length may still end.
_EXTRA_STEPS = 3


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
            return self._soft_term(name, encoded, training)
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

    def _soft_term(self, name: str, encoded: Encoded, training: bool) -> tf.Tensor:
        settings, target_ids = self._settings, self._batch.target_ids
        options: dict[str, Any] = {"weights": settings.order_weights} if name == "debleu" else {}
        gold_ids = target_ids
        if settings.free_length:
            options["eos_id"] = EOS_ID
            # The teacher never says EOS, so where the sentence ends is the model's doing.
            gold_ids = tf.where(tf.equal(target_ids, EOS_ID), PAD_ID, target_ids)
            gold_ids = tf.pad(gold_ids, [[0, 0], [0, _EXTRA_STEPS]])
        mask, seed = self._knobs, self._batch.seed
        probs = soft_decode(
            self._decoder, encoded, gold_ids, mask, settings, seed, training=training
        )
        return SEQUENCE_LOSSES[name](pad_id=PAD_ID, **options)(*loss_inputs(target_ids, probs))
