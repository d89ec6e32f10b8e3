import functools
import json

import keras
import numpy as np
import pytest

from tests.commands import python
from tests.training.every_term import (
    EXACT,
    NOISELESS_STYLE_TERMS,
    assert_finite,
    style,
    train,
    translation,
)
from tf_debleu.layers import dropout

pytestmark = pytest.mark.slow


def assert_same(found, expected):
    assert np.abs(expected["moments"]).max() > 1e-2
    assert found.keys() == expected.keys()
    np.testing.assert_allclose(found["moments"], expected["moments"], rtol=0, atol=1e-4)
    for name in expected.keys() - {"moments"}:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-3, err_msg=name)


@pytest.fixture(scope="module")
def two():
    results = json.loads(python("-m", "tests.training.two_replicas").stdout)
    assert results["replicas"] == 2
    return results


def test_one_global_batch_gives_the_same_update_and_logs_on_one_device_and_on_two(two):
    assert_same(two["exact"], train(functools.partial(translation, EXACT, temperature=0.5)))


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_so_does_a_pretrained_model(two, name):
    options = {"top_k": 4, "feedback_gradient": False, "layers": 1}
    assert_same(two[name], train(functools.partial(translation, ["ce", "debleu"], name, **options)))


def test_so_does_a_batch_of_style_transfer(two):
    assert_same(two["exact style"], train(functools.partial(style, NOISELESS_STYLE_TERMS)))


def test_accumulating_cross_entropy_over_parts_equals_the_whole_batch(two):
    assert_same(two["in parts"], train(functools.partial(translation, ["ce"])))


@pytest.mark.parametrize("name", ["style", "sampled"])
def test_terms_with_noise_of_their_own_train_with_an_empty_replica(two, name):
    assert_finite(two[name])


@pytest.mark.parametrize("kind", ["Dropout", "ByteDropout"])
def test_each_replica_and_each_step_has_a_dropout_mask_of_its_own(two, kind):
    masks = np.array(two["masks"][kind])
    assert masks.shape == (4, 4000)
    # Five standard errors, for masks that are independent.
    np.testing.assert_allclose(np.corrcoef(masks), np.eye(4), atol=0.08)
    alone = getattr(dropout, kind)(0.5, seed=5)(np.ones(4000, "float32"), training=True)
    np.testing.assert_array_equal(masks[0], alone)


def test_on_one_device_dropout_draws_what_keras_does():
    ones = np.ones((20, 30), "float32")
    ours, theirs = dropout.Dropout(0.3, seed=1), keras.layers.Dropout(0.3, seed=1)
    for _ in range(2):
        np.testing.assert_array_equal(ours(ones, training=True), theirs(ones, training=True))


def test_the_devices_are_named(two):
    assert two["devices"] == "Training on the CPU, with 2 replicas in all."
