"""Plain PyTorch training code."""

import math
import re

import pytest

from tests.losses.autodiff import BACKEND, value_and_gradient

if BACKEND != "torch":
    pytest.skip("needs KERAS_BACKEND=torch", allow_module_level=True)

import torch

from tests.losses.batches import EOS, assert_same, random_batch
from tests.losses.test_answers import CHATS, LOGITS
from tf_debleu import InputError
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


def test_torch_func_takes_the_gradient_of_a_batch_and_of_each_row():
    ids, logits = map(torch.tensor, random_batch(0, 2, EOS))
    loss = DEBLEULoss(from_logits=True, eos_id=EOS, temperature=0.5, cross_entropy_weight=0.3)
    gradient_of = torch.func.grad(loss, 1)
    assert_same([gradient_of(ids, logits)], [value_and_gradient(loss, ids, logits)[1]])

    ids, logits = ids[:, None], logits[:, None]
    each = [value_and_gradient(loss, *row)[1] for row in zip(ids, logits, strict=True)]
    assert_same(torch.func.vmap(gradient_of)(ids, logits), each)
    with pytest.raises(InputError, match="outside the vocabulary"):
        gradient_of(ids[0] + 9, logits[0])


def test_one_compiled_graph_serves_every_length_and_reads_no_value():
    graphs = []

    def record(graph, _):
        graphs.append(graph)
        return graph

    loss = DEBLEULoss(2, from_logits=True, eos_id=EOS, temperature=0.5, cross_entropy_weight=0.3)
    compiled = torch.compile(loss, fullgraph=True, backend=record)

    def with_any_length(ids, logits, _):
        for tensor in (ids, logits):
            torch._dynamo.maybe_mark_dynamic(tensor, 1)
        return compiled(ids, logits)

    for width in (16, 13):
        batch = torch.tensor(CHATS[:, :width].copy()), LOGITS[:, :width].copy()
        assert_same(value_and_gradient(with_any_length, *batch), value_and_gradient(loss, *batch))
    assert math.isnan(value_and_gradient(with_any_length, batch[0] + 9, batch[1])[0])
    (graph,) = graphs
    assert not re.search(r"\.item\(|nonzero|_local_scalar", graph.code)
