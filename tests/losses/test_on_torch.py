"""Plain PyTorch training code."""

import pytest

from tests.losses.autodiff import BACKEND, value_and_gradient

if BACKEND != "torch":
    pytest.skip("needs KERAS_BACKEND=torch", allow_module_level=True)

import torch

from tests.losses.batches import EOS, assert_same, random_batch
from tf_debleu.losses import SEQUENCE_LOSSES, DEBLEULoss


@pytest.mark.parametrize("name", SEQUENCE_LOSSES)
def test_autocast_changes_nothing(name):
    ids, logits = random_batch(0, 2, EOS)
    loss = SEQUENCE_LOSSES[name](from_logits=True, pooling="corpus", eos_id=EOS)
    with torch.autocast("cpu", torch.bfloat16):
        inside = value_and_gradient(loss, torch.tensor(ids).long(), logits)
    assert_same(inside, value_and_gradient(loss, ids, logits))


@pytest.mark.parametrize("name", SEQUENCE_LOSSES)
def test_every_tensor_is_made_on_the_device_of_the_predictions(name):
    ids, logits = random_batch(0, 2, EOS)
    logits = torch.tensor(logits, device="meta")
    loss = SEQUENCE_LOSSES[name](from_logits=True, eos_id=EOS, cross_entropy_weight=1)
    assert loss(torch.tensor(ids), logits, [1, 2, 3]).is_meta


def test_a_shifted_view_can_be_differentiated_twice_over():
    ids, logits = random_batch(0)
    labels, loss = torch.tensor(ids[:, 0]).long(), DEBLEULoss(from_logits=True)
    scores = torch.tensor(logits, requires_grad=True)
    value = loss(labels[:, 1:], scores[:, :-1])
    value.backward(retain_graph=True)
    value.backward()
    _, gradient = value_and_gradient(loss, ids[:, 0, 1:], logits[:, :-1])
    assert_same([scores.grad[:, :-1]], [2 * gradient])
