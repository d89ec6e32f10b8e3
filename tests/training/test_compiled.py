"""The train step under XLA and in half precision."""

import functools

import keras
import pytest
import tensorflow as tf

from tests import tiny
from tests.training.every_term import assert_finite, assert_same, style, train, translation
from tf_debleu.config.phases import Phase
from tf_debleu.training.trainer import Trainer

pytestmark = pytest.mark.slow
# Every batch then has one shape, so there is one compilation.
PADDED = {"length_multiple": 12, "steps": 2}


@pytest.mark.parametrize("name", ["transformer", "t5", "bart"])
def test_xla_makes_the_same_update(name):
    make = functools.partial(translation, ["ce", "debleu"], name, layers=1)
    assert_same(train(make, jit_compile=True, **PADDED), train(make, **PADDED))


def test_samples_masks_dropout_and_gumbel_noise_compile():
    noisy = {"dropout": 0.1, "finetune_dropout": True, "feed": "gumbel"}
    make = functools.partial(translation, ["mixer", "mrt", "bag_of_ngrams"], **noisy)
    schedule_values = {"unmasked": 2, "masked": 2, "gold_prefix": 0.5}
    assert_finite(train(make, jit_compile=True, schedule_values=schedule_values, **PADDED))


def test_the_style_terms_compile():
    assert_finite(train(style, jit_compile=True, **PADDED))


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_half_precision_finds_about_the_same_style_terms(policy):
    def terms():
        model, objective, updates = style()
        model.classifier.dropout.rate = 0  # Its draws depend on the precision.
        term = objective({}, tiny.batch())
        return {name: float(term(name)) for update in updates for name in update.terms}

    expected = terms()
    keras.config.set_dtype_policy(policy)
    try:
        assert terms() == pytest.approx(expected, rel=0.1, abs=0.02)
    finally:
        keras.config.set_dtype_policy("float32")


def test_no_string_flows_through_the_step_but_the_messages_of_assertions():
    model, objective, updates = translation(["debleu"])
    trainer = Trainer(model, objective, Phase("one", updates, 1, 1, 1))
    graph = tf.function(trainer.train_step).get_concrete_function(tiny.batch()).graph.as_graph_def()
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]

    def has_strings(node):
        types = [t for attr in node.attr.values() for t in (attr.type, *attr.list.type)]
        return tf.string.as_datatype_enum in types or "String" in node.op

    assert {node.op for node in nodes if has_strings(node)} == {"Const", "Assert"}
