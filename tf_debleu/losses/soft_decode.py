"""The soft decode's recipe, for a decoding loop in any framework: the teacher, and the scoring.

In a soft decode the model reads its own probabilities as its next input. Such a soft token is
probabilities `[..., V]`, or a `Shortlist` of the likeliest. `docs/library.md` shows a whole loop.
"""

import dataclasses
from typing import TypeAlias

from keras import ops

from tf_debleu import registry
from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor, backend
from tf_debleu.losses.bleu import debleu, with_length_price
from tf_debleu.losses.log_domain import as_float, safe_log
from tf_debleu.losses.pooling import replica_share
from tf_debleu.losses.targets import Targets, cut_at_end, read_targets
from tf_debleu.tensors.shortlist import Shortlist

SoftTokens: TypeAlias = Tensor | Shortlist

# A decode of free length runs this many steps past the reference, so that it can end late.
EXTRA_STEPS = 3


@dataclasses.dataclass(frozen=True)
class SoftDecodeRecipe:
    """Each row of ids that it is given has its words, one `eos_id`, and then `pad_id`."""

    config: SoftDecodeConfig
    pad_id: int
    eos_id: int

    def teacher_ids(self, target_ids: Tensor) -> Tensor:
        """The teacher's token for each step of the decode, `[B, T]`, or padding if it has none.

        With `free_length` the teacher never gives the end token: the model decides where to end.
        """
        if not self.config.free_length:
            return target_ids
        words = ops.where(target_ids == self.eos_id, self.pad_id, target_ids)
        return ops.pad(words, [[0, 0], [0, EXTRA_STEPS]], constant_values=self.pad_id)

    def use_gold(
        self, teacher_ids: Tensor, unmasked: Tensor, masked: Tensor, shifts: Tensor
    ) -> Tensor:
        """The teacher mask `[B, T]`: `masked` true steps, then `unmasked` false ones, repeated.

        Draw `shifts` `[B, 1]` at random below `unmasked + masked`, so that every position trains.
        """
        steps = ops.arange(ops.shape(teacher_ids)[1], dtype="int32")
        return ((steps + shifts) % (unmasked + masked) < masked) & (teacher_ids != self.pad_id)

    def shortlist(self, teacher_ids: Tensor) -> tuple[int, Tensor] | None:
        """The size of a step's shortlist, and the ids `[B, T, N]` that it must hold.

        Those are the teacher's token and, with `free_length`, the end token, without which the
        model could not learn to end sooner. Returns `None` if soft tokens keep every entry.
        """
        if not self.config.top_k:
            return None
        if not (self.config.free_length and self.config.shortlists_end):
            return self.config.top_k, teacher_ids[..., None]
        end_ids = ops.zeros_like(teacher_ids) + self.eos_id
        return self.config.top_k + 1, ops.stack([teacher_ids, end_ids], 2)

    def sequence_loss(self, name: str, reference_ids: Tensor, tokens: SoftTokens) -> Tensor:
        """This replica's share of the soft objective `name`, for the decode's `tokens`.

        The first of each source's `reference_ids` `[B, R, J]` must be the teacher's.
        """
        objective = registry.look_up(registry.OBJECTIVES, name, "objective")
        options = {key: getattr(self.config, field) for key, field in objective.options.items()}
        comparison = self._compare(reference_ids, tokens)
        return replica_share(registry.imported(objective.function)(comparison, **options))

    def priced_debleu(
        self, reference_ids: Tensor, tokens: SoftTokens, price: Tensor
    ) -> tuple[Tensor, Tensor]:
        """This replica's shares of DEBLEU `with_length_price`, and of the ratio of the lengths."""
        comparison = self._compare(reference_ids, tokens)
        loss = debleu(comparison, self.config.order_weights)
        loss, ratio = with_length_price(loss, comparison, price)
        return replica_share(loss), replica_share(ratio)

    def _compare(self, reference_ids: Tensor, tokens: SoftTokens) -> ngrams.Comparison:
        probs = tokens.values if isinstance(tokens, Shortlist) else tokens
        eos_id = self.eos_id if self.config.free_length else None
        if self.config.free_length:
            targets = read_targets(reference_ids, probs, None, pad_id=self.pad_id, eos_id=eos_id)
        else:
            targets = fixed_length_targets(reference_ids, probs, self.pad_id, self.eos_id)
        log_probs = safe_log(probs_of(tokens, ngrams.ids_to_score(targets, eos_id)))
        return ngrams.compare(targets, log_probs, eos_id)

    def bleu_gap(self, debleu_share: Tensor, reference_ids: Tensor, tokens: SoftTokens) -> Tensor:
        """This replica's share of soft BLEU minus the true BLEU of each step's likeliest token.

        DEBLEU is exact on one-hot tokens, so it gives the true BLEU too, with the same weights.
        """
        if isinstance(tokens, Shortlist):
            places = ops.arange(ops.shape(tokens.ids)[2], dtype="int32")
            is_best = places == backend.argmax(tokens.values)[..., None]
            best_ids = ops.sum(ops.where(is_best, tokens.ids, 0), 2, keepdims=True)
        else:
            best_ids = backend.argmax(tokens)[..., None]
        one_hot = Shortlist(best_ids, ops.ones_like(best_ids, "float32"))
        shares = ops.stack([debleu_share, self.sequence_loss("debleu", reference_ids, one_hot)])
        replicas = backend.replica_count()
        scores = 100 * ops.exp(-replicas * ops.stop_gradient(shares))
        return (scores[0] - scores[1]) / replicas


def with_teacher(tokens: SoftTokens, teacher_ids: Tensor, use_gold: Tensor) -> SoftTokens:
    """Replaces ids or soft tokens by `teacher_ids` where `use_gold` is true: `[B]` or `[B, T]`."""
    if isinstance(tokens, Shortlist):
        # Every entry gets the teacher's id, so their probabilities add up to 1 on that token.
        ids = ops.where(use_gold[..., None], teacher_ids[..., None], tokens.ids)
        return Shortlist(ids, tokens.values)
    if len(tokens.shape) == len(teacher_ids.shape):
        return ops.where(use_gold, teacher_ids, tokens)
    gold = ops.one_hot(ops.where(use_gold, teacher_ids, -1), ops.shape(tokens)[-1], dtype="float32")
    return tokens * as_float(~use_gold)[..., None] + gold


def probs_of(tokens: SoftTokens, ids: Tensor) -> Tensor:
    """`[B, T, J]`: the probability that soft token t is `ids[:, j]`."""
    if isinstance(tokens, Shortlist):
        listed = tokens.ids[:, :, None] == ids[:, None, :, None]  # [B, T, J, k]
        return ops.sum(ops.where(listed, tokens.values[:, :, None], 0.0), 3)
    return backend.probs_at(tokens, ids)


def fixed_length_targets(
    reference_ids: Tensor, outputs: Tensor, pad_id: int, eos_id: int
) -> Targets:
    """For `outputs` `[B, T, ...]` as long as the first reference. The end token is then a word."""
    first_ids = reference_ids[:, 0, : ops.shape(outputs)[1]]
    step_mask, _ = cut_at_end(first_ids, ops.ones_like(first_ids, "bool"), eos_id)
    return read_targets(reference_ids, outputs, step_mask, pad_id=pad_id, eos_id=None)
