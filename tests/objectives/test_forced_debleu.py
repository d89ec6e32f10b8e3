"""The one-pass objective against `DEBLEULoss` and Keras's cross-entropy on the full logits."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import tiny
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.errors import InputError
from tf_debleu.layers import tied_log_probs
from tf_debleu.losses import DEBLEULoss
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.tasks.translation.terms import TranslationTerms


def value_and_gradient(loss, model, batch):
    weights = [weight.value for weight in model.variable_groups()["generator"]]
    with tf.GradientTape() as tape:
        value = loss(batch)
    gradients = tape.gradient(value, weights, unconnected_gradients="zero")
    return value, tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)


def fused(model, settings, batch):
    def term(batch):
        return TranslationTerms(model, settings, {}, batch)("debleu_forced")

    return value_and_gradient(term, model, batch)


def plain(model, settings, batch):
    def formula(batch):
        ids, pad = batch.target_ids, model.decoder.special.pad
        logits = teacher_force(model.decoder, model.encode(batch.source_ids, training=False), ids)
        options = {"from_logits": True, "pad_id": pad, "temperature": settings.temperature}
        references = tf.concat([ids[:, None], batch.other_target_ids], 1)
        loss = DEBLEULoss(weights=settings.order_weights, **options)(references, logits, ids != pad)
        costs = keras.losses.categorical_crossentropy(
            tf.one_hot(ids, logits.shape[2]), logits, True, settings.label_smoothing
        )
        return loss + settings.cross_entropy_weight * tf.reduce_mean(costs[ids != pad])

    return value_and_gradient(formula, model, batch)


def with_second_references(model):
    """The second row has none."""
    special = model.decoder.special
    others = tiny.sentences([7, 3, 9], seed=2, special=special)
    others = tf.where([[True], [False], [True]], others, special.pad)
    return tiny.batch((9, 5, 7), special=special)._replace(other_target_ids=others[:, None])


def assert_close(found, expected, tolerance=1e-4):
    assert float(found[0]) == pytest.approx(float(expected[0]), rel=tolerance)
    assert np.linalg.norm(found[1] - expected[1]) < tolerance * np.linalg.norm(expected[1])


@pytest.mark.parametrize(
    ("network", "temperature", "smoothing", "weight"),
    [("luong", 0.5, 0.1, 0.3), ("transformer", 0.8, 0.0, 0.0), ("bart", 0.5, 0.0, 2.0)],
)
def test_value_and_gradient_are_the_formulas(network, temperature, smoothing, weight):
    options = {"label_smoothing": smoothing, "cross_entropy_weight": weight, "layers": 1}
    model, settings = tiny.translator(network, temperature=temperature, **options)
    batch = with_second_references(model)
    assert_close(fused(model, settings, batch), plain(model, settings, batch))


@pytest.mark.parametrize("xla", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_graph_that_keeps_only_some_chunks_agrees(xla, monkeypatch):
    monkeypatch.setattr(tied_log_probs, "_CHUNK_ROWS", 4)
    monkeypatch.setattr(tied_log_probs, "_KEPT_LOGITS", 8 * tiny.VOCABULARY)
    model, settings = tiny.translator("transformer", temperature=0.5, layers=1)
    batch = with_second_references(model)
    step = tf.function(functools.partial(fused, model, settings), autograph=False, jit_compile=xla)
    assert_close(step(batch), plain(model, settings, batch))


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 0.02), ("mixed_bfloat16", 0.1)]
)
def test_half_precision_is_close_with_a_thousand_words(policy, tolerance):
    make = functools.partial(tiny.translator, vocabulary=1000, temperature=0.5)
    batch = tiny.batch(vocabulary=1000)
    expected = fused(*make(), batch)
    keras.config.set_dtype_policy(policy)
    try:
        assert_close(fused(*make(), batch), expected, tolerance)
    finally:
        keras.config.set_dtype_policy("float32")


def test_an_empty_replica_adds_nothing():
    *rows, seed = batch = tiny.batch()
    empty = type(batch)(*(x[:0] for x in rows), seed)
    value, gradient = fused(*tiny.translator("transformer", layers=1), empty)
    assert value == 0 and not np.any(gradient)


def test_dropout_is_always_on():
    model, settings = tiny.translator(dropout=0.3, finetune_dropout=False)
    first, second = (
        float(TranslationTerms(model, settings, {}, tiny.batch())("debleu_forced")) for _ in "ab"
    )
    assert first != second


def test_its_preset_sharpens_and_it_takes_no_reward():
    assert TranslationSettings.resolve(objective="debleu_forced").temperature == 0.5
    with pytest.raises(InputError, match="takes no reward"):
        TranslationSettings.resolve(objective="debleu_forced", reward="chrf")
