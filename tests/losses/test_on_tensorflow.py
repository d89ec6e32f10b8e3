"""Graphs, XLA and distribution strategies."""

import functools
import warnings

import numpy as np
import pytest

from tests.losses.autodiff import BACKEND, value_and_gradient

if BACKEND != "tensorflow":
    pytest.skip("needs KERAS_BACKEND=tensorflow", allow_module_level=True)

import tensorflow as tf

from tests.commands import python
from tests.losses.batches import EOS, VOCABULARY, assert_same, random_batch
from tests.losses.graphs import taped, traced
from tests.losses.models import word_model
from tests.losses.test_errors import BAD_VALUES, IDS, LOGITS, PROBS
from tf_debleu import DEBLEULoss, InputError, LCSLoss


@pytest.fixture(scope="module")
def graph():
    specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None, 5])]
    return tf.function(lambda y_true, y_pred: DEBLEULoss(1)(y_true, y_pred), input_signature=specs)


@pytest.mark.parametrize(("y_true", "y_pred", "message"), BAD_VALUES)
def test_a_graph_gives_the_same_message(graph, y_true, y_pred, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        graph(y_true, y_pred)


def test_a_ragged_tensor_is_refused_with_the_fix():
    with pytest.raises(InputError, match="Pad its rows"):
        DEBLEULoss()(tf.ragged.constant([[1, 2, 3, 4], [2, 1]]), PROBS)


@pytest.mark.filterwarnings("ignore:y_pred is taken for probabilities")
def test_xla_cannot_raise_so_it_returns_nan():
    compiled = tf.function(lambda y_true, y_pred: DEBLEULoss(1)(y_true, y_pred), jit_compile=True)
    assert np.isfinite(compiled(IDS, PROBS))
    assert np.isnan(compiled(IDS + 1, PROBS))
    assert np.isnan(compiled(IDS, LOGITS))


def test_xla_warns_of_a_model_that_ends_in_no_softmax():
    def evaluate(activation):
        model = word_model(VOCABULARY, DEBLEULoss(1), activation=activation, jit_compile=True)
        return model.evaluate(IDS, IDS, verbose=0)

    with pytest.warns(RuntimeWarning, match="from_logits=True"):
        assert np.isnan(evaluate(None))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert np.isfinite(evaluate("softmax"))


def test_xla_agrees_with_eager():
    ids, logits = random_batch(5)
    loss = LCSLoss(from_logits=True, eos_id=EOS, cross_entropy_weight=0.5)  # The one with a loop.
    assert_same(traced(loss, xla=True)(ids[:, 0], logits), value_and_gradient(loss, ids, logits))


def test_a_tape_outside_xla_gets_the_gradient():
    ids, logits = random_batch(5)
    loss = DEBLEULoss(2, from_logits=True)
    compiled = tf.function(lambda ids, logits, _: loss(ids, logits), jit_compile=True)
    assert_same(value_and_gradient(compiled, ids, logits), value_and_gradient(loss, ids, logits))


@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize(("steps", "words"), [(6, 50), (20, 4)])
def test_no_tensor_outgrows_the_predictions_or_the_table_of_steps(from_logits, steps, words):
    loss = DEBLEULoss(from_logits=from_logits)
    step = tf.function(functools.partial(taped, loss), autograph=False)
    graph = step.get_concrete_function(
        tf.TensorSpec([3, steps], tf.int32), tf.TensorSpec([3, steps, words])
    ).graph
    sizes = [out.shape.num_elements() or 0 for op in graph.get_operations() for out in op.outputs]
    assert max(sizes) == 3 * steps * max(steps, words)


def test_two_replicas_make_the_update_of_one():
    python("-m", "tests.losses.two_replicas")
