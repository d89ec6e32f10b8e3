"""The loss on hidden states, against loops over the whole logits."""

import math
import re

import numpy as np
import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch.utils._python_dispatch import TorchDispatchMode

from tests.hf.tiny import EOS, X, by_loops
from tests.losses.batches import assert_slopes
from tf_debleu import InputError
from tf_debleu.hf import LinearDEBLEULoss, chunks

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LABELS = torch.tensor(
    [
        [X, 2, 3, 2, 3, 2, EOS, X, X, 4, 4, 0, 3, EOS, 2, X],
        [3, 2, 4, 2, EOS, 2, 2, 3, 4, 3, X, X, 4, 3, 2, EOS],
        [X] * 16,
    ],
    device=DEVICE,
)
SPANS = [(0, 1, 7), (0, 9, 14), (0, 14, 15), (1, 0, 5), (1, 5, 10), (1, 12, 16)]
# They are for each row's last answer that has an end token.
OTHERS = {(0, 9): [[4, 4, 4, 0, 3, 2, 2, EOS], [0, 3, EOS]], (1, 12): [[3, 2, 3, 2, EOS]]}
REFERENCES = torch.tensor(
    [[[*ids, *[X] * 8][:8] for ids in [*row, [], []][:2]] for row in [*OTHERS.values(), [[2, 3]]]],
    device=DEVICE,
)
LOSS = LinearDEBLEULoss(end_ids=[EOS])


def layer(words=5, steps=16):
    torch.manual_seed(0)
    shapes = [(3, steps, 4), (words, 4), (words,)]
    return [(0.7 * torch.randn(shape)).to(DEVICE).requires_grad_() for shape in shapes]


def value_and_gradients(loss, labels, tensors, **options):
    value = loss(labels, *tensors, **options)
    return [value, *torch.autograd.grad(value, tensors)]


@pytest.mark.parametrize(("softcap", "smoothing", "others"), [(0, 0, False), (2.0, 0.1, True)])
def test_value_and_gradients_match_the_loops(softcap, smoothing, others, monkeypatch):
    monkeypatch.setattr(chunks, "_FEWEST_LOGITS", 30)  # Four chunks, the last one short.
    loss = LinearDEBLEULoss(end_ids=[EOS], label_smoothing=smoothing)
    options = {"softcap": softcap, "references": REFERENCES if others else None}
    value, *gradients = value_and_gradients(loss, LABELS, layer(), **options)

    def oracle(point):
        logits = point[:192].reshape(3, 16, 4) @ point[192:212].reshape(5, 4).T + point[212:]
        logits = softcap * np.tanh(logits / softcap) if softcap else logits
        answers = [
            (logits[b, i:j], [LABELS[b, i:j].tolist(), *OTHERS.get((b, i), []) * others])
            for b, i, j in SPANS
        ]
        return by_loops(answers, smoothing)

    point, gradient = (
        torch.cat([x.detach().cpu().flatten() for x in parts]).double().numpy()
        for parts in (layer(), gradients)
    )
    assert value.item() == pytest.approx(oracle(point), abs=2e-5)
    assert_slopes(gradient, oracle, point, directions=4, tolerance=1e-4)


def test_logits_torch_func_and_junk_on_masked_steps_change_nothing():
    hidden, weight, bias = layer()
    expected = value_and_gradients(LOSS, LABELS, layer())

    def on_logits(labels, hidden, weight, bias):
        return LOSS(labels, hidden @ weight.T + bias, None)

    junk = hidden.masked_fill(LABELS[..., None] == X, math.nan)
    for loss, given in ((on_logits, hidden), (LOSS, junk)):
        actual = value_and_gradients(loss, LABELS, [given, weight, bias])
        torch.testing.assert_close(actual, expected)
    by_func = torch.func.grad(LOSS, (1, 2, 3))(LABELS, hidden, weight, bias)
    torch.testing.assert_close(list(by_func), expected[1:])


def test_bfloat16_is_close():
    expected = value_and_gradients(LOSS, LABELS, layer())
    with torch.autocast(DEVICE, torch.bfloat16):
        mixed = value_and_gradients(LOSS, LABELS, layer())
    pure = value_and_gradients(LOSS, LABELS, [x.bfloat16() for x in layer()])
    for actual in (mixed, pure):
        assert actual[0].dtype == torch.float32
        for one, other in zip(actual, expected, strict=True):
            assert 0 < (one - other).norm() < 0.05 * other.norm()


def test_no_labels_cost_nothing_and_extreme_logits_stay_finite():
    assert not any(x.any() for x in value_and_gradients(LOSS, LABELS * 0 + X, layer()))
    for labels in (LABELS, LABELS[:, :2]):
        tensors = [100 * x for x in layer(steps=labels.shape[1])]
        assert all(x.isfinite().all() for x in value_and_gradients(LOSS, labels, tensors))


def test_no_tensor_has_the_size_of_the_logits_or_of_a_packed_row_squared(monkeypatch):
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if torch.is_tensor(result) else 0)
            return result

    def watched(*arguments, chunked=chunks._chunks):
        for rows, logits, spare in chunked(*arguments):
            sizes.append(logits.untyped_storage().nbytes() // 4)
            yield rows, logits, spare

    monkeypatch.setattr(chunks, "_chunks", watched)
    monkeypatch.setattr(chunks, "_FEWEST_LOGITS", 1)
    with Sizes():
        value_and_gradients(LOSS, LABELS[:1].repeat(3, 64), layer(300, 1024))
    assert max(sizes) < 3 * 1024 * 300 / 8


def test_a_small_batch_does_not_read_a_large_matrix_once_for_every_few_tokens():
    hidden, weight = torch.empty(200, 896, device="meta"), torch.empty(152_000, 896, device="meta")
    assert [len(logits) for _, logits, _ in chunks._chunks(hidden, weight, None, 0)] == [200]


def test_one_compiled_graph_serves_every_length_and_reads_no_value():
    graphs = []

    def record(graph, _):
        graphs.append(graph.code)
        return graph

    loss = LinearDEBLEULoss(weights=(0.5, 0.5), end_ids=[EOS])
    compiled = torch.compile(loss, fullgraph=True, backend=aot_autograd(fw_compiler=record))
    for steps in (16, 13):
        labels, tensors = LABELS[:, :steps].clone(), layer(steps=steps)
        for tensor in (labels, tensors[0]):
            torch._dynamo.maybe_mark_dynamic(tensor, 1)
        torch.testing.assert_close(
            *(
                value_and_gradients(x, labels, tensors, references=REFERENCES)
                for x in (compiled, loss)
            )
        )
    assert compiled(labels + 9, *tensors, references=REFERENCES).isnan()
    assert len(graphs) == 2  # Forward and backward.
    assert not re.search("nonzero|_local_scalar", "".join(graphs))


def test_bad_input():
    hidden, weight, _ = layer()
    for arguments, message in [
        ((LABELS + 9, hidden, weight), "outside the vocabulary of 5"),
        ((hidden, LABELS, weight), r"labels \[B, T\] first"),
        ((LABELS, hidden, weight.T), r"as \[V, D\]"),
    ]:
        with pytest.raises(InputError, match=message):
            LOSS(*arguments)
    for name in ("temperature", "cross_entropy_weight", "label_smoothing"):
        with pytest.raises(InputError, match=f"^{name} is"):
            LinearDEBLEULoss(**{name: -1})
