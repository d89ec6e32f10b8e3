"""The loss terms of translation: the objectives in `registry.OBJECTIVES`."""

import dataclasses
import functools
from collections.abc import Callable

import tensorflow as tf

from tf_debleu import registry
from tf_debleu.decoding.contracts import Batch, ScheduleValues, TextModel
from tf_debleu.losses.soft_decode import SoftDecodeRecipe
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.one_pass import all_references, forced_debleu
from tf_debleu.objectives.shares import cross_entropy
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.objectives.text_rewards import find_reward
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tensors.graphs import repeat_rows


@dataclasses.dataclass
class TranslationTerms:
    """The terms of one batch. Calling it with an objective's name gives this replica's share."""

    model: TextModel
    settings: TranslationSettings
    schedule_values: ScheduleValues
    batch: Batch
    reward: Callable[..., tf.Tensor] | None = None  # `None`: the one that `settings` names.

    def __post_init__(self) -> None:
        self.measures: dict[str, tf.Tensor] = {}  # Other figures for the trainer to log.
        self.encode = functools.cache(functools.partial(self.model.encode, self.batch.source_ids))

    def __call__(self, name: str) -> tf.Tensor:
        objective = registry.look_up(registry.OBJECTIVES, name, "objective")
        if objective.decode == "soft":
            return self._soft_term(name)
        return registry.imported(objective.function)(self)

    def reference_ids(self) -> tf.Tensor:
        return all_references(self.batch, self.model.target.special)

    def sampler(self) -> policy_gradient.Sampler:
        score = self.reward or find_reward(self.settings.reward)[0]

        def reward(ids: tf.Tensor, samples: int) -> tf.Tensor:
            scores = score(ids, repeat_rows(self.reference_ids(), samples), self.model.target)
            return tf.reshape(scores, [-1, samples])

        batch, training = self.batch, self.settings.finetune_dropout
        encoded, samples = self.encode(training=training), self.settings.samples
        return policy_gradient.Sampler(
            self.model.decoder, encoded, batch.target_ids, batch.seed, reward, samples, training
        )

    def _soft_term(self, name: str) -> tf.Tensor:
        decoder, training = self.model.decoder, self.settings.finetune_dropout
        tokens = soft_decode(
            decoder,
            self.encode(training=training),
            self.batch.target_ids,
            self.schedule_values,
            self.settings,
            self.batch.seed,
            training=training,
        )
        recipe = SoftDecodeRecipe(self.settings, decoder.special.pad, decoder.special.end)
        reference_ids = self.reference_ids()
        if (price := self.schedule_values.get("length_price")) is not None:
            share, ratio = recipe.priced_debleu(reference_ids, tokens, tf.convert_to_tensor(price))
            self.measures["length_ratio"] = ratio
        else:
            share = recipe.sequence_loss(name, reference_ids, tokens)
        if name == "debleu":
            self.measures["bleu_gap"] = recipe.bleu_gap(share, reference_ids, tokens)
        return share


def cross_entropy_term(terms: TranslationTerms) -> tf.Tensor:
    encoded, smoothing = terms.encode(training=True), terms.settings.label_smoothing
    return cross_entropy(terms.model.decoder, encoded, terms.batch.target_ids, smoothing)


def forced_debleu_term(terms: TranslationTerms) -> tf.Tensor:
    return forced_debleu(
        terms.model.decoder,
        terms.encode(training=True),
        terms.batch,
        temperature=terms.settings.temperature,
        order_weights=terms.settings.order_weights,
        cross_entropy_weight=terms.settings.cross_entropy_weight,
        smoothing=terms.settings.label_smoothing,
    )


def reinforce_term(terms: TranslationTerms) -> tf.Tensor:
    """REINFORCE, or MIXER in a phase whose schedule has a `gold_prefix`."""
    return policy_gradient.reinforce(
        terms.sampler(),
        baseline=terms.settings.baseline,
        gold_prefix=terms.schedule_values.get("gold_prefix"),
        temperature=terms.settings.sample_temperature,
    )


def minimum_risk_term(terms: TranslationTerms) -> tf.Tensor:
    return policy_gradient.minimum_risk(terms.sampler(), terms.settings.mrt_sharpness)
