import numpy as np
import pytest
import tensorflow as tf

from tf_debleu import DEBLEULoss
from tf_debleu.errors import InputError

IDS = np.array([[1, 2, 3, 4], [2, 1, 0, 0]], np.int32)
PROBS = np.full((2, 4, 5), 0.2, np.float32)
LOGITS = np.random.default_rng(0).standard_normal((2, 4, 5), np.float32)
BAD_VALUES = [
    (IDS + 1, PROBS, "outside the vocabulary"),
    (-IDS, PROBS, "outside the vocabulary"),
    (IDS, LOGITS, "from_logits=True"),
    (IDS, 0 * LOGITS, "from_logits=True"),
    (IDS[:, :3], PROBS, "differ in batch size or length"),
    (IDS[:1], PROBS, "differ in batch size or length"),
]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        *BAD_VALUES,
        (PROBS, IDS, "swapped"),
        (np.eye(5)[IDS], PROBS, "not one-hot"),
        (IDS / 3, PROBS, "fractions"),
        (IDS.astype("float16"), PROBS, "rounds large ids"),
    ],
)
def test_bad_tensors(y_true, y_pred, message):
    with pytest.raises(InputError, match=message):
        DEBLEULoss()(y_true, y_pred)


@pytest.fixture(scope="module")
def graph():
    specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None, 5])]
    return tf.function(lambda y_true, y_pred: DEBLEULoss(1)(y_true, y_pred), input_signature=specs)


@pytest.mark.parametrize(("y_true", "y_pred", "message"), BAD_VALUES)
def test_a_graph_gives_the_same_message(graph, y_true, y_pred, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        graph(y_true, y_pred)


def test_xla_cannot_raise_so_it_returns_nan():
    compiled = tf.function(lambda y_true, y_pred: DEBLEULoss(1)(y_true, y_pred), jit_compile=True)
    assert np.isfinite(compiled(IDS, PROBS))
    assert np.isnan(compiled(IDS + 1, PROBS))
    assert np.isnan(compiled(IDS, LOGITS))


@pytest.mark.parametrize("from_logits", [True, False])
def test_a_diverged_model_shows_as_nan(from_logits):
    assert np.isnan(DEBLEULoss(from_logits=from_logits)(IDS, np.nan * PROBS))


@pytest.mark.parametrize(("weight", "message"), [([1, -1], "negative"), ([1, 1, 1], "has shape")])
def test_bad_sample_weight(weight, message):
    with pytest.raises(InputError, match=message):
        DEBLEULoss()(IDS, PROBS, weight)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("max_order", 0),
        ("weights", [0.5, 0.5]),
        ("weights", [1, 1, 1, -1]),
        ("epsilon", -1),
        ("pooling", "mean"),
        ("cross_entropy_weight", -1),
    ],
)
def test_bad_settings(argument, value):
    with pytest.raises(InputError, match=f"^{argument} "):
        DEBLEULoss(**{argument: value})
