"""Each tuned computation against the plain one that it stands for."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.models import oracles
from tf_debleu.layers import tied_cross_entropy
from tf_debleu.layers.batch_product import batch_product
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.layers.normalization import LayerNorm
from tf_debleu.layers.positions import relative_buckets, sinusoids
from tf_debleu.layers.top_k import top_k


def normal(*shape):
    return tf.random.stateless_normal(shape, [1, len(shape)])


def value_and_gradients(function, sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        value = function()
    return [value, *map(tf.convert_to_tensor, tape.gradient(value, sources))]


def assert_same(tuned, plain, sources):
    pairs = zip(*(value_and_gradients(f, sources) for f in (tuned, plain)), strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize("chunk_rows", [3, 100])
def test_tied_cross_entropy_is_keras_own(smoothing, chunk_rows, monkeypatch):
    monkeypatch.setattr(tied_cross_entropy, "_CHUNK_ROWS", chunk_rows)
    embedding, features = TokenEmbedding(7, 4), 30 * normal(2, 5, 4)
    ids = np.arange(10).reshape(2, 5) % 7
    weights = tf.constant([[1, -2, 0.5, 0, 0], [3, 1, 1, 0, 1.0]]) / 10

    def plain():
        each = keras.losses.categorical_crossentropy(
            tf.one_hot(ids, 7), embedding.head.logits(features), True, smoothing
        )
        return tf.reduce_sum(each * weights)

    tuned = tf.function(lambda x: embedding.head.cross_entropy(x, ids, weights, smoothing))
    assert_same(lambda: tuned(features), plain, [features, embedding.table.value])


@pytest.mark.parametrize("transpose_b", [False, True])
def test_a_batch_product_is_matmul(transpose_b):
    a, b = normal(2, 3, 4, 5), normal(2, 3, 6, 5) if transpose_b else normal(2, 3, 5, 6)
    probe = normal(2, 3, 4, 6)
    assert_same(
        lambda: probe * batch_product(a, b, transpose_b),
        lambda: probe * tf.matmul(a, b, transpose_b=transpose_b),
        [a, b],
    )


@pytest.mark.parametrize(("size", "k"), [(5, 9), (64, 3), (1000, 7), (70, 40)])
def test_top_k_equals_sorting(size, k):
    rows = normal(20, size)
    values, ids = top_k(rows, k)
    np.testing.assert_array_equal(ids, np.argsort(-rows.numpy())[:, :k])
    np.testing.assert_array_equal(values, -np.sort(-rows.numpy())[:, :k])


def test_a_shortlist_is_the_likeliest_tokens_and_the_listed_ones():
    embedding, features = TokenEmbedding(100, 4), normal(2, 4)
    logits = embedding.head.logits(features).numpy()
    ranks = np.argsort(-logits)

    listed = tf.constant([ranks[0, [1, 1]], ranks[1, [50, 2]]], "int32")

    ids, values = embedding.head.shortlist(features, 4, listed)

    np.testing.assert_array_equal(ids, [ranks[0, [1, 0, 2, 3]], ranks[1, [50, 2, 0, 1]]])
    np.testing.assert_allclose(values, np.take_along_axis(logits, ids.numpy(), 1), atol=1e-5)


def test_layer_norm_equals_the_keras_layer():
    layer, inputs = (
        LayerNorm(gamma_initializer="normal", beta_initializer="normal"),
        normal(3, 5, 4),
    )
    layer.build(inputs.shape)
    probe = tf.reverse(inputs, [0])
    assert_same(
        lambda: probe * layer(inputs),
        lambda: probe * keras.layers.LayerNormalization.call(layer, inputs),
        [inputs, layer.gamma.value, layer.beta.value],
    )


def test_dropout_drops_its_share_anew_each_time_and_keeps_the_mean():
    dropout, ones = ByteDropout(0.3, seed=0), tf.ones([301, 301])
    first, second = (dropout(ones, training=True).numpy() for _ in range(2))
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.01)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.09, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(dropout(ones), ones)


@pytest.mark.parametrize("causal", [False, True])
def test_relative_buckets_follow_the_formula_at_any_distance(causal):
    expected = [oracles.bucket(offset, not causal) for offset in range(-300, 300)]
    np.testing.assert_array_equal(relative_buckets(tf.range(-300, 300), 32, 128, causal), expected)


def test_sinusoids_follow_the_formula():
    found = sinusoids(tf.range(50), 8, tf.float32)
    angles = np.arange(50)[:, None] / 10_000 ** (np.arange(0, 8, 2) / 8)
    np.testing.assert_allclose(found[:, ::2], np.sin(angles), atol=1e-5)
    np.testing.assert_allclose(found[:, 1::2], np.cos(angles), atol=1e-5)
