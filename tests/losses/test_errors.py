import numpy as np
import pytest

from tests.losses.autodiff import BACKEND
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
        (np.eye(5, dtype=int)[IDS], PROBS, "not one-hot"),
        ([[1, 2, 3, 4], [2, 1]], PROBS, "y_true is ragged.*Pad its rows"),
        (IDS / 3, PROBS, "fractions"),
        (IDS.astype("float16"), PROBS, "rounds large ids"),
    ],
)
def test_bad_tensors(y_true, y_pred, message):
    with pytest.raises(InputError, match=message):
        DEBLEULoss()(y_true, y_pred)


def test_a_tensor_of_another_framework_is_refused_with_the_setting_to_change():
    other = "jax" if BACKEND == "torch" else "torch"
    foreign = type("Tensor", (), {"__module__": other})()
    with pytest.raises(InputError, match=f"KERAS_BACKEND={other}"):
        DEBLEULoss()(IDS, foreign)


@pytest.mark.parametrize("from_logits", [True, False])
def test_a_diverged_model_shows_as_nan(from_logits):
    assert np.isnan(float(DEBLEULoss(from_logits=from_logits)(IDS, np.nan * PROBS)))


@pytest.mark.parametrize("steps", [3, 4, 6])
def test_whole_number_one_hot_vectors_are_not_taken_for_references(steps):
    one_hot = np.eye(5, dtype=int)[np.resize(IDS, (2, steps))]
    one_hot[1, -1] = 0
    with pytest.raises(InputError, match="not one-hot"):
        DEBLEULoss(eos_id=4)(one_hot, PROBS)


def test_references_as_many_as_the_steps_and_as_long_as_the_vocabulary_are_references():
    references = np.tile([[[1, 1, 2, 4, 0]]], (2, 4, 1))
    loss = DEBLEULoss(2, eos_id=4)
    assert float(loss(references, PROBS)) == pytest.approx(float(loss(references[:, 0], PROBS)))


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -1], "negative"),
        ([1, 1, 1], "has shape"),
        ([1, np.nan], "NaN"),
        ([np.inf, 1], "infinity"),
        (np.where(IDS, 1, np.nan), "NaN"),
    ],
)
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
        ("temperature", 0),
        ("temperature", np.nan),
        ("temperature", np.inf),
    ],
)
def test_bad_settings(argument, value):
    with pytest.raises(InputError, match=f"^{argument} "):
        DEBLEULoss(**{argument: value})
