"""Labels and logits as Hugging Face's collators and models give them."""

import numpy as np
import pytest

from tests.losses import oracles
from tests.losses.autodiff import differentiated, value_and_gradient, value_of
from tests.losses.batches import EOS, assert_same, one_hot, random_batch
from tf_debleu import DEBLEULoss

ANSWER = [4, 2, 3, 3, EOS]


@pytest.mark.parametrize("pad_id", [0, None, -100])
def test_minus_100_is_padding_whatever_the_pad_id(pad_id):
    ids, logits = random_batch(0)
    loss = DEBLEULoss(from_logits=True, pad_id=pad_id)
    value, _ = value_and_gradient(loss, np.where(ids, ids, -100), logits)
    assert value == pytest.approx(oracles.loss("debleu", ids, logits, "corpus"), abs=2e-5)


@pytest.mark.parametrize(("pad_id", "eos_id"), [(-100, EOS), (-100, None), (0, EOS), (EOS, EOS)])
def test_a_perfect_answer_costs_nothing_whatever_is_predicted_before_it(pad_id, eos_id):
    step = differentiated(DEBLEULoss(pad_id=pad_id, eos_id=eos_id, cross_entropy_weight=1))
    for before in ([3, 3, 4], [2, EOS, 2]):
        value, gradient = step([[pad_id] * 3 + ANSWER + [pad_id]], one_hot([before + ANSWER + [2]]))
        assert value == pytest.approx(0, abs=1e-5)
        assert not gradient[0, :3].any()


def test_ignored_labels_inside_an_answer_hide_their_steps():
    labels, predicted = [[4, 2, -100, -100, 3, 3, EOS]], [[4, 2, EOS, 4, 3, 3, EOS]]
    assert abs(value_of(DEBLEULoss(eos_id=EOS), labels, one_hot(predicted))) < 1e-5


def test_padding_that_is_the_end_token_gives_what_its_own_id_gives():
    ids, logits = random_batch(1, 2, EOS)
    ids[2, 1] = 0  # No second reference.
    options = {"from_logits": True, "eos_id": EOS, "cross_entropy_weight": 1}
    assert_same(
        value_and_gradient(DEBLEULoss(pad_id=EOS, **options), np.where(ids, ids, EOS), logits),
        value_and_gradient(DEBLEULoss(pad_id=0, **options), ids, logits),
    )


@pytest.mark.parametrize("from_logits", [True, False])
def test_padded_steps_may_hold_anything(from_logits):
    ids, scores = random_batch(2)
    scores = scores if from_logits else oracles.softmax(scores).astype("float32")
    step = differentiated(DEBLEULoss(from_logits=from_logits, cross_entropy_weight=1))
    for junk in (-np.inf, np.inf, np.nan):
        spoiled = np.where(ids[:, 0, :, None] == 0, junk, scores)
        assert_same(step(ids, spoiled), step(ids, scores))


def test_steps_after_the_end_may_rule_out_every_word():
    logits = 30 * one_hot([[*ANSWER, 2, 2]])
    step = differentiated(DEBLEULoss(from_logits=True, eos_id=EOS, cross_entropy_weight=1))
    expected = step([[*ANSWER, 0, 0]], logits)
    logits[0, 5:] = -np.inf
    assert_same(step([[*ANSWER, 0, 0]], logits), expected)
