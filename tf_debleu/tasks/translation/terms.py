"""The terms that a translation phase can name: the objectives in `registry.OBJECTIVES`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_debleu import registry
from tf_debleu.decoding.contracts import Batch, Encoded, ScheduleValues, TextModel
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.shares import cross_entropy
from tf_debleu.objectives.soft_decode import bleu_gap, sequence_loss, soft_decode
from tf_debleu.objectives.text_rewards import find_reward
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tensors.graphs import repeat_rows


class TermInputs(NamedTuple):
    """All that an objective is given. It returns this replica's share of its loss."""

    model: TextModel
    encoded: Encoded
    batch: Batch
    schedule_values: ScheduleValues
    settings: TranslationSettings
    training: bool  # whether dropout is on
    score: Callable[..., tf.Tensor]  # as in `registry.REWARDS`

    def reference_ids(self) -> tf.Tensor:
        """`[B, R, J]`: each row's own target, then the other references of its source."""
        parts = [self.batch.target_ids[:, None], self.batch.other_target_ids]
        if parts[1].shape[1] == 0:
            return parts[0]
        width = tf.maximum(*(tf.shape(part)[2] for part in parts))
        return tf.concat([self.model.target.special.widened(p, width) for p in parts], axis=1)

    def reward(self, ids: tf.Tensor, each: int) -> tf.Tensor:
        """A `policy_gradient.Reward`."""
        scores = self.score(ids, repeat_rows(self.reference_ids(), each), self.model.target)
        return tf.reshape(scores, [-1, each])


class TranslationTerms:
    """The terms of one batch, which share its encoding. Call it with a term's name."""

    def __init__(
        self,
        model: TextModel,
        settings: TranslationSettings,
        schedule_values: ScheduleValues,
        batch: Batch,
        *,
        reward: Callable[..., tf.Tensor] | None = None,
    ) -> None:
        self._reward = reward or find_reward(settings.reward)[0]
        self.measures: dict[str, tf.Tensor] = {}
        self._model, self._settings, self._schedule_values, self._batch = (
            model,
            settings,
            schedule_values,
            batch,
        )
        self._encode = functools.cache(functools.partial(model.encode, batch.source_ids))

    def __call__(self, name: str) -> tf.Tensor:
        objective = registry.look_up(registry.OBJECTIVES, name, "objective")
        training = objective.decode == "forced" or self._settings.finetune_dropout
        encoded = self._encode(training=training)
        inputs = TermInputs(
            self._model,
            encoded,
            self._batch,
            self._schedule_values,
            self._settings,
            training,
            self._reward,
        )
        if objective.decode == "soft":
            return self._soft_term(name, inputs)
        return registry.imported(objective.function)(inputs)

    def _soft_term(self, name: str, inputs: TermInputs) -> tf.Tensor:
        model, encoded, batch, schedule_values, settings, training, _ = inputs
        tokens = soft_decode(
            model.decoder,
            encoded,
            batch.target_ids,
            schedule_values,
            settings,
            batch.seed,
            training=training,
        )
        scoring = settings, model.target.special, inputs.reference_ids(), tokens
        share = sequence_loss(name, *scoring)
        if name == "debleu":
            self.measures["bleu_gap"] = bleu_gap(share, *scoring)
        return share


def cross_entropy_term(inputs: TermInputs) -> tf.Tensor:
    smoothing = inputs.settings.label_smoothing
    return cross_entropy(inputs.model.decoder, inputs.encoded, inputs.batch.target_ids, smoothing)


def reinforce_term(inputs: TermInputs) -> tf.Tensor:
    """MIXER too, in a phase that has a `gold_prefix`."""
    return policy_gradient.reinforce(
        *_sampling(inputs),
        samples=inputs.settings.samples,
        baseline=inputs.settings.baseline,
        gold_prefix=inputs.schedule_values.get("gold_prefix"),
        temperature=inputs.settings.sample_temperature,
        training=inputs.training,
    )


def minimum_risk_term(inputs: TermInputs) -> tf.Tensor:
    return policy_gradient.minimum_risk(
        *_sampling(inputs),
        samples=inputs.settings.samples,
        sharpness=inputs.settings.mrt_sharpness,
        training=inputs.training,
    )


def _sampling(inputs: TermInputs) -> tuple[Any, Encoded, tf.Tensor, tf.Tensor, Any]:
    batch = inputs.batch
    return inputs.model.decoder, inputs.encoded, batch.target_ids, batch.seed, inputs.reward
