"""DEBLEU and the two other losses that are BLEU on soft counts: each a class and its function."""

import math
from collections.abc import Callable, Sequence

import keras
from keras import ops

from tf_debleu.losses import ngrams
from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.log_domain import LOG_ZERO, as_float, log_add
from tf_debleu.losses.ngrams import Comparison, log_clipped_counts, log_expected_matches
from tf_debleu.losses.pooling import Pooling

# Below this ratio of lengths, the log brevity penalty is extended linearly so that it stays finite.
_SHORTEST_RATIO = 0.01
_FOUR_ORDERS = (0.25, 0.25, 0.25, 0.25)


@keras.saving.register_keras_serializable("tf_debleu")
class DEBLEULoss(SequenceLoss):
    """The negative log of an approximate expected BLEU.

    For order n, step t and each distinct reference n-gram g, which a reference holds C(g) times:

        q_t(g) = prod_{k<n} p[t + k, g[k]]
        O_n    = sum_g sum_t q_t(g) * min(1, C(g) / (1 + sum_{t' != t} q_t'(g)))
        loss   = -log BP - sum_n weights[n] * log(O_n / hypothesis n-grams + epsilon^n)

    On one-hot predictions, `100 * exp(-loss)` is BLEU. A call takes ids `[B, T]`, or
    `[B, R, T]` for several references, and predictions `[B, T, V]`. It returns a float32 scalar;
    under a distribution strategy, this replica's share of the global batch's loss.

    A row may hold several answers, as a chat does. One ends with `eos_id` or before padding, and
    each is scored as a sentence.

    Args:
        max_order: the longest n-gram.
        weights: one for each order, unigrams first. `None` is uniform.
        from_logits: whether predictions are logits, not probabilities.
        pad_id: the padding id of `y_true`, or `None`. The id -100, a Keras mask, and zeros in a
            `[B, T]` `sample_weight` also mark padding. A `[B]` `sample_weight` weights sentences.
        epsilon: keeps the loss finite when an order has no match.
        pooling: `"corpus"` sums counts over the global batch before the log. `"sentence"`
            averages the sentences' losses, with add-one smoothing above unigrams.
        eos_id: the end token. The hypothesis then ends where the model ends it, and the brevity
            penalty BP applies. With `None` it has the reference's length.
        cross_entropy_weight: adds this much of the mean cross-entropy per token.
        temperature: counts the n-grams of `softmax(logits / temperature)`. Below 1 that is closer
            to a greedy decode. The cross-entropy stays at temperature 1.

    Reference: Wang et al. (2019), "Differentiable Expected BLEU for Text Generation".
    """

    def score(self, comparison: Comparison) -> Tensor:
        return debleu(comparison, self.weights, self.epsilon, self.pooling)


def debleu(
    comparison: Comparison,
    weights: Sequence[float] = _FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-_log_bleu(comparison, pool, log_expected_matches, weights, epsilon))


@keras.saving.register_keras_serializable("tf_debleu")
class BLEULowerBoundLoss(SequenceLoss):
    """`-BP * prod_n P_n^weights[n]`, from -1 to 0, with the counts and arguments of `DEBLEULoss`.

    Without the log, the gradient is DEBLEU's times the score, so it needs a pretrained model.
    The authors' brevity penalty is a constant; here, with `eos_id`, it has a gradient.

    Reference: Zhukov et al. (2017), as released in deepmipt/expected_bleu.
    """

    def score(self, comparison: Comparison) -> Tensor:
        return lower_bound(comparison, self.weights, self.epsilon, self.pooling)


def lower_bound(
    comparison: Comparison,
    weights: Sequence[float] = _FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-ops.exp(_log_bleu(comparison, pool, log_expected_matches, weights, epsilon)))


@keras.saving.register_keras_serializable("tf_debleu")
class SoftBLEULoss(SequenceLoss):
    """`DEBLEULoss`, with its arguments, but with matches `O_n = sum_g min(sum_t q_t(g), C(g))`.

    Clipping the expected count overrates the expected clipped count: a word spread thinly over
    many steps earns a full match.

    The idea is that of Casas et al. (2018). The formula is ours, not theirs.
    """

    def score(self, comparison: Comparison) -> Tensor:
        return soft_bleu(comparison, self.weights, self.epsilon, self.pooling)


def soft_bleu(
    comparison: Comparison,
    weights: Sequence[float] = _FOUR_ORDERS,
    epsilon: float = 1e-9,
    pooling: str = "corpus",
) -> Tensor:
    pool = Pooling.of(comparison.targets, pooling)
    return pool.mean(-_log_bleu(comparison, pool, log_clipped_counts, weights, epsilon))


def _log_bleu(
    comparison: Comparison,
    pooling: Pooling,
    count_matches: Callable[[ngrams.Ngrams], Tensor],
    order_weights: Sequence[float],
    epsilon: float,
) -> Tensor:
    """Returns `log BP + sum_n w_n log(matches_n / total_n + epsilon^n)` for each group, `[G]`.

    The floor shrinks with the order as chance matches do. A fixed 1e-9 would drown an untrained
    model's 4-gram precision, about 1e-17 with 32,000 words, and its gradient with it.
    An order that no reference is long enough to hold is left out.
    """
    orders = list(ngrams.ngrams(comparison, len(order_weights)))
    log_matches = pooling.log_sum(ops.stack([count_matches(order) for order in orders], 1))
    log_totals = pooling.log_sum(ops.stack([order.log_total for order in orders], 1))  # [G, N]
    if pooling.by_sentence:
        # Add-one smoothing above unigrams (Lin and Och, 2004), which is sacrebleu's "add-k".
        log_ones = [LOG_ZERO] + [0.0] * (len(orders) - 1)
        log_matches, log_totals = log_add(log_matches, log_ones), log_add(log_totals, log_ones)

    log_epsilon = math.log(max(epsilon, 1e-300))
    log_precisions = log_add(
        log_matches - ops.maximum(log_totals, log_epsilon),
        [n * log_epsilon for n in range(1, len(orders) + 1)],
    )
    if not pooling.by_sentence:
        in_references = pooling.sum(ops.stack([ops.sum(o.in_references(), 1) for o in orders], 1))
        log_precisions = ops.where(in_references > 0, log_precisions, 0)
    weighted = ops.sum(log_precisions * as_float(order_weights), 1)
    return weighted + _log_brevity_penalty(comparison, pooling)


def with_length_price(loss: Tensor, comparison: Comparison, price: Tensor) -> tuple[Tensor, Tensor]:
    """DEBLEU's `loss` with the same value, but with `price` as its gradient's pull on length.

    A batch's brevity penalty pulls on a batch that is too short and not on one that is too long,
    while precision favours short outputs in both, so training settles on short ones. A price pulls
    alike on every batch. Also returns the ratio of the lengths, by which to adjust the price.
    """
    pooling = Pooling.of(comparison.targets, "corpus")
    ratio = ops.divide_no_nan(*_lengths(comparison, pooling))
    change = pooling.mean(_log_brevity_penalty(comparison, pooling) - price * ratio)
    return loss + change - ops.stop_gradient(change), ops.stop_gradient(pooling.mean(ratio))


def _lengths(comparison: Comparison, pooling: Pooling) -> tuple[Tensor, Tensor]:
    """The hypotheses' and the references', for each group."""
    reference_lengths = ngrams.of_reference(
        ngrams.reference_lengths(comparison.targets), ngrams.closest_reference(comparison)
    )
    pooled = pooling.sum(ops.stack([ngrams.hypothesis_lengths(comparison), reference_lengths], 1))
    return pooled[:, 0], pooled[:, 1]


def _log_brevity_penalty(comparison: Comparison, pooling: Pooling) -> Tensor:
    length, reference_length = _lengths(comparison, pooling)
    ratio = ops.divide_no_nan(length, reference_length)
    below = ops.minimum(ratio - _SHORTEST_RATIO, 0)
    log_penalty = 1 - 1 / ops.maximum(ratio, _SHORTEST_RATIO) + below / _SHORTEST_RATIO**2
    return ops.where(length < reference_length, log_penalty, 0)
