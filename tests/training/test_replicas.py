import functools
import json

import pytest

from tests.commands import python
from tests.training.every_term import (
    NOISELESS_STYLE_TERMS,
    assert_finite,
    assert_same,
    style,
    train,
    translation,
)


@pytest.fixture(scope="module")
def two():
    results = json.loads(python("-m", "tests.training.two_replicas").stdout)
    assert results["replicas"] == 2
    return results


def test_one_global_batch_gives_the_same_update_and_logs_on_one_device_and_on_two(two):
    assert_same(two["exact"], train(functools.partial(translation, ["ce", "debleu"])))


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_so_does_a_pretrained_model(two, name):
    options = {"top_k": 4, "feedback_gradient": False}
    assert_same(two[name], train(functools.partial(translation, ["ce", "debleu"], name, **options)))


def test_so_does_a_batch_of_style_transfer(two):
    assert_same(two["exact style"], train(functools.partial(style, NOISELESS_STYLE_TERMS)))


def test_accumulating_cross_entropy_over_parts_equals_the_whole_batch(two):
    assert_same(two["in parts"], train(functools.partial(translation, ["ce"])))


def test_sampled_objectives_train_in_float16_with_an_empty_replica(two):
    assert_finite(two["sampled"])
