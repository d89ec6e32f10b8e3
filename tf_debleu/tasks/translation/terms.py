"""The loss terms of translation: the objectives in `registry.OBJECTIVES`."""

import dataclasses
import functools
from collections.abc import Callable

import tensorflow as tf

from tf_debleu import registry
from tf_debleu.decoding.contracts import Batch, ScheduleValues, TextModel
from tf_debleu.decoding.unroll import forced_features
from tf_debleu.losses import ngrams
from tf_debleu.losses.bleu import debleu
from tf_debleu.losses.pooling import replica_share
from tf_debleu.losses.soft_decode import SoftDecodeRecipe, fixed_length_targets
from tf_debleu.objectives import policy_gradient
from tf_debleu.objectives.shares import cross_entropy, share_of_mean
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
        """`[B, R, J]`: each row's own target, then the other references of its source."""
        parts = [self.batch.target_ids[:, None], self.batch.other_target_ids]
        if parts[1].shape[1] == 0:
            return parts[0]
        width = tf.maximum(*(tf.shape(part)[2] for part in parts))
        return tf.concat([self.model.target.special.widened(p, width) for p in parts], axis=1)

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
    """DEBLEU and cross-entropy from the same logits, of one teacher-forced pass with dropout.

        L = -sum_n w_n log p_n(softmax(logits / temperature)) + cross_entropy_weight * CE(logits)

    The output has the target's length, so the end token counts as a word and there is no brevity
    penalty. The precisions `p_n` are pooled over the global batch, against all references.
    """
    decoder, settings, target_ids = terms.model.decoder, terms.settings, terms.batch.target_ids
    special, mask = decoder.special, decoder.special.token_mask(target_ids)
    features = forced_features(decoder, terms.encode(training=True), target_ids, training=True)
    targets = fixed_length_targets(terms.reference_ids(), features, special.pad, special.end)
    ids = ngrams.ids_to_score(targets, None)  # [B, R J], beginning with the target.
    log_probs = decoder.head.log_probs_at(features, ids, mask, settings.temperature)
    loss = debleu(ngrams.compare(targets, log_probs.sharpened, None), settings.order_weights)
    costs = -tf.linalg.diag_part(log_probs.plain)  # [B, T]
    if smoothing := settings.label_smoothing:
        costs = (1 - smoothing) * costs - smoothing * log_probs.mean
    return replica_share(loss) + settings.cross_entropy_weight * share_of_mean(costs, mask)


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
