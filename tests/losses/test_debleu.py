import itertools
import math

import keras
import numpy as np
import pytest

from tests.losses import oracles
from tests.losses.autodiff import value_and_gradient, value_of
from tests.losses.batches import (
    EOS,
    VOCABULARY,
    assert_same,
    one_hot,
    padded,
    random_batch,
    random_sentences,
    sacrebleu_score,
)
from tf_debleu import DEBLEULoss, SoftBLEULoss


def bleu_of(loss, ids, hypothesis_ids):
    return 100 * math.exp(-value_of(loss, ids, one_hot(hypothesis_ids)))


@pytest.mark.parametrize("seed", range(4))
def test_one_hot_of_the_references_length_is_sacrebleu(seed):
    rng = np.random.default_rng(seed)
    references = random_sentences(rng, 12, shortest=1, longest=12)
    hypotheses = [rng.integers(2, VOCABULARY, len(reference)) for reference in references]
    assert bleu_of(DEBLEULoss(), padded(references, 12), padded(hypotheses, 12)) == pytest.approx(
        sacrebleu_score(hypotheses, references, smooth_method="none"), abs=1e-3
    )


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("longest", [3, 7, 11, 15])
def test_one_hot_of_any_length_is_sacrebleu(longest, references):
    rng = np.random.default_rng(longest)
    streams = [random_sentences(rng, 20, shortest=1, longest=12) for _ in range(references)]
    hypotheses = random_sentences(rng, 20, shortest=0, longest=longest)
    ids = np.stack([padded(stream, 13, EOS) for stream in streams], 1)
    hypothesis_ids = padded(hypotheses, 16, EOS)
    hypothesis_ids[hypothesis_ids == 0] = 2  # Words after the end must not count.

    assert bleu_of(DEBLEULoss(eos_id=EOS), ids, hypothesis_ids) == pytest.approx(
        sacrebleu_score(hypotheses, *streams, smooth_method="none"), abs=1e-3
    )


def test_sentence_pooling_is_the_geometric_mean_of_add_one_bleu():
    rng = np.random.default_rng(0)
    references = random_sentences(rng, 6)
    hypotheses = [
        [r[0], *rest] for r, rest in zip(references, random_sentences(rng, 6, 0), strict=True)
    ]
    scores = [
        sacrebleu_score([hypothesis], [reference], smooth_method="add-k")
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    ]
    loss = DEBLEULoss(pooling="sentence", eos_id=EOS)
    assert bleu_of(loss, padded(references, 8, EOS), padded(hypotheses, 9, EOS)) == pytest.approx(
        np.exp(np.mean(np.log(scores))), abs=1e-3
    )


def true_and_soft_matches(probs, reference, n):
    """Returns the expected clipped count over every sentence, DEBLEU's, and soft BLEU's."""
    steps, words = probs.shape
    true = sum(
        probs[range(steps), sentence].prod()
        * (oracles.bag(sentence, n) & oracles.bag(reference, n)).total()
        for sentence in itertools.product(range(words), repeat=steps)
    )
    only_n = {"max_order": n, "weights": np.eye(n)[-1], "pad_id": None}
    return true, *(
        (steps - n + 1) * math.exp(-loss(**only_n)([reference], probs[None]))
        for loss in (DEBLEULoss, SoftBLEULoss)
    )


@pytest.mark.parametrize("seed", range(4))
def test_without_repeats_the_true_expected_count_lies_between_the_two_soft_ones(seed):
    probs = oracles.softmax(2 * np.random.default_rng(seed).standard_normal((4, 4)))
    for n in (1, 2, 3):
        true, debleu, soft_bleu = true_and_soft_matches(probs, [0, 1, 2, 3], n)
        assert debleu - 1e-6 <= true <= soft_bleu + 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_with_repeats_the_soft_count_stays_near_the_true_one(seed):
    rng = np.random.default_rng(seed)
    probs, reference = oracles.softmax(2 * rng.standard_normal((6, 3))), rng.integers(3, size=6)
    for n in (1, 2, 3):
        true, debleu, soft_bleu = true_and_soft_matches(probs, list(reference), n)
        assert debleu == pytest.approx(true, rel=0.15)
        assert true <= soft_bleu + 1e-5


def test_with_repeats_the_soft_count_is_no_lower_bound():
    # Word 0 is allowed twice. Nothing is clipped on average, but three copies are.
    probs = np.array([[0.5, 0.0, 0.5]] * 3)
    true, debleu, _ = true_and_soft_matches(probs, [0, 0, 1], 1)
    assert (true, debleu) == pytest.approx((11 / 8, 3 / 2))


@pytest.mark.parametrize("order", [1, 2, 3, 4, 10])
def test_an_untrained_model_of_32000_words_gets_a_gradient_from_every_order(order):
    ids = np.arange(31_000, 31_012)[None]
    loss = DEBLEULoss(order, np.eye(order)[-1], from_logits=True)
    value, gradient = value_and_gradient(loss, ids, np.zeros((1, 12, 32_000), "float32"))
    assert value == pytest.approx(order * math.log(32_000) - math.log(13 - order), abs=1e-3)
    # The loss is a log of products of `order` probabilities, so their gradients sum to that.
    assert gradient[..., ids[0]].sum() == pytest.approx(-order, rel=0.01)


def test_a_model_sure_to_end_is_pushed_to_go_on():
    logits = np.zeros((1, 6, VOCABULARY), np.float32)
    logits[..., EOS] = 20
    loss = DEBLEULoss(from_logits=True, eos_id=EOS)
    value, gradient = value_and_gradient(loss, [[2, 3, 4, 2, 3, EOS]], logits)
    assert value > 99
    assert gradient[0, 0, EOS] > 0.1


def test_an_order_longer_than_every_reference_is_left_out():
    assert bleu_of(DEBLEULoss(), [[2, 3, 0]], [[2, 3, 4]]) == pytest.approx(100)


def test_the_ways_to_mark_padding_agree():
    ids, logits = random_batch(0)
    ids, mask = ids[:, 0], ids[:, 0] != 0
    expected = value_and_gradient(DEBLEULoss(from_logits=True), ids, logits)
    unpadded = DEBLEULoss(from_logits=True, pad_id=None)

    def masked(ids, logits, _):
        return unpadded(ids, keras.layers.Masking()(keras.ops.where(mask[..., None], logits, 0.0)))

    assert_same(value_and_gradient(unpadded, ids, logits, mask), expected)
    assert_same(value_and_gradient(masked, ids, logits), expected)
    negative = DEBLEULoss(from_logits=True, pad_id=-100)
    assert_same(value_and_gradient(negative, np.where(mask, ids, -100), logits), expected)
    for other_ids in (ids.astype("float32"), ids[..., None], np.stack([0 * ids, ids, ids], 1)):
        assert_same(value_and_gradient(DEBLEULoss(from_logits=True), other_ids, logits), expected)


def test_the_mix_adds_keras_cross_entropy_with_the_end_token():
    ids, logits = random_batch(0, eos_id=EOS)
    ids, logits = ids[:, 0], logits[:, :8]
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0)
    alone = DEBLEULoss(from_logits=True, eos_id=EOS)
    mixed = DEBLEULoss(from_logits=True, eos_id=EOS, cross_entropy_weight=0.3)
    assert_same(
        value_and_gradient(mixed, ids, logits),
        value_and_gradient(lambda y, x, _: alone(y, x) + 0.3 * cross_entropy(y, x), ids, logits),
    )
