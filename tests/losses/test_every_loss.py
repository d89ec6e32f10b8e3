"""The conventions that every entry of `SEQUENCE_LOSSES` keeps."""

import functools

import keras
import numpy as np
import pytest

from tests.losses import oracles
from tests.losses.autodiff import BACKEND, differentiated, value_and_gradient, value_of
from tests.losses.batches import EOS, assert_same, assert_slopes, one_hot, random_batch
from tf_debleu.losses import SEQUENCE_LOSSES, DEBLEULoss

# JAX takes seconds to compile each case. There every loss meets its oracle in two of them, and
# DEBLEU stands for all in what they share.
ON_JAX = BACKEND == "jax"
CASES = [("sentence", 2, None), ("corpus", 3, EOS), ("corpus", 1, None), ("sentence", 1, EOS)]


@pytest.fixture(params=["debleu"] if ON_JAX else SEQUENCE_LOSSES)
def name(request):
    return request.param


@pytest.mark.parametrize("name", SEQUENCE_LOSSES)
@pytest.mark.parametrize(("pooling", "references", "eos_id"), CASES[:2] if ON_JAX else CASES)
def test_value_and_gradient_match_the_loops(name, pooling, references, eos_id):
    ids, logits = random_batch(references, references, eos_id)
    oracle = functools.partial(oracles.loss, name, ids, pooling=pooling, eos_id=eos_id)
    loss = SEQUENCE_LOSSES[name](from_logits=True, pooling=pooling, eos_id=eos_id)

    value, gradient = value_and_gradient(loss, ids, logits)

    assert value == pytest.approx(oracle(logits), abs=2e-5)
    assert_slopes(gradient, oracle, logits, directions=4, tolerance=5e-5)


def test_probabilities_give_what_their_logits_give(name):
    ids, logits = random_batch(0, 2, EOS)
    on_probs = SEQUENCE_LOSSES[name](eos_id=EOS)
    assert_same(
        value_and_gradient(lambda y, x, _: on_probs(y, keras.ops.softmax(x)), ids, logits),
        value_and_gradient(SEQUENCE_LOSSES[name](from_logits=True, eos_id=EOS), ids, logits),
    )


@pytest.mark.parametrize(
    ("given", "temperature"), [("logits", 0.5), ("softmax", 0.5), ("probabilities", 1.7)]
)
def test_a_temperature_sharpens_the_counts_and_not_the_cross_entropy(name, given, temperature):
    ids, logits = random_batch(2, 2, EOS)
    options = {"eos_id": EOS, "pooling": "corpus", "cross_entropy_weight": 0.3}
    loss = SEQUENCE_LOSSES[name](from_logits=given == "logits", temperature=temperature, **options)
    activation = {
        "logits": lambda x: x,
        "softmax": keras.activations.softmax,
        "probabilities": lambda x: keras.ops.exp(keras.ops.log_softmax(x)),
    }[given]

    def oracle(logits):
        probs = np.take_along_axis(oracles.softmax(logits[:, :8]), ids[:, 0, :, None], 2)
        cross_entropy = -np.log(probs[ids[:, 0] > 0]).mean()
        return oracles.loss(name, ids, logits / temperature, "corpus", EOS) + 0.3 * cross_entropy

    value, gradient = value_and_gradient(lambda y, x, _: loss(y, activation(x)), ids, logits)

    assert value == pytest.approx(oracle(logits), abs=5e-5)
    assert_slopes(gradient, oracle, logits, directions=2, tolerance=1e-4)


@pytest.mark.parametrize("from_logits", [True, False])
def test_a_temperature_leaves_exact_zeros_and_padding_without_a_gradient(from_logits):
    ids, logits = random_batch(1)
    logits[..., 2] = -np.inf
    scores = logits if from_logits else oracles.softmax(logits).astype(np.float32)
    scores[ids[:, 0] == 0] = np.nan
    loss = DEBLEULoss(from_logits=from_logits, temperature=0.5, cross_entropy_weight=0.3)
    value, gradient = value_and_gradient(loss, ids, scores)
    assert np.isfinite(value) and np.isfinite(gradient).all() and gradient.any()
    assert not gradient[ids[:, 0] == 0].any() and not gradient[..., 2].any()


def test_more_padding_changes_nothing(name):
    ids, logits = random_batch(1)
    loss = SEQUENCE_LOSSES[name](from_logits=True, cross_entropy_weight=0.5)
    value, gradient = value_and_gradient(loss, ids, logits)

    more = [(0, 1), (0, 20), (0, 0)]  # A row of padding, and twenty columns.
    wider_ids = np.pad(ids[:, 0], more[:2])
    wider_logits = np.pad(logits, more, mode="wrap")

    assert_same(value_and_gradient(loss, wider_ids, wider_logits), (value, np.pad(gradient, more)))
    assert not gradient[ids[:, 0] == 0].any()


def test_scaling_every_weight_changes_nothing(name):
    ids, logits = random_batch(2)
    weights = np.array([3, 0.5, 1], "float32")
    loss = SEQUENCE_LOSSES[name](from_logits=True, pooling="corpus", cross_entropy_weight=0.5)
    step = differentiated(loss)
    for scale in (1e-11, 1e-33, 1e37):
        assert_same(step(ids, logits, scale * weights), step(ids, logits, weights))


def test_a_prompt_or_left_padding_changes_nothing(name):
    ids, logits = random_batch(3, 2, EOS)
    loss = SEQUENCE_LOSSES[name](from_logits=True, eos_id=EOS, cross_entropy_weight=0.5)
    value, gradient = value_and_gradient(loss, ids, logits)

    def moved(rows, axis, filling):
        """Row b starts b steps later. The steps added after its end are hidden below."""
        widths = [[(b, 2 - b) if a == axis else (0, 0) for a in (0, 1)] for b in range(3)]
        return np.stack(
            [np.pad(*pair, constant_values=filling) for pair in zip(rows, widths, strict=True)]
        )

    before_end = np.arange(11) < 9 + np.arange(3)[:, None]
    assert_same(
        value_and_gradient(loss, moved(ids, 1, -100), moved(logits, 0, 1.0), before_end),
        (value, moved(gradient, 0, 0.0)),
    )


def test_a_sentence_weight_counts_as_copies(name):
    ids, logits = random_batch(2)
    for pooling in ("corpus", "sentence"):
        loss = SEQUENCE_LOSSES[name](from_logits=True, pooling=pooling, cross_entropy_weight=0.5)
        copies = [0, 0, 0, 2]
        weighted = value_of(loss, ids, logits, [3, 0, 1])
        assert_same([weighted], [value_of(loss, ids[copies], logits[copies])])


@pytest.mark.parametrize("eos_id", [None, EOS])
def test_exact_zeros_and_short_or_empty_batches_stay_finite(name, eos_id):
    loss = SEQUENCE_LOSSES[name](eos_id=eos_id)
    step = differentiated(loss)
    # Tracing is slow, so in TensorFlow one setting runs as a graph and the other eagerly.
    if BACKEND == "tensorflow" and eos_id is None:
        from tests.losses.graphs import traced

        step = traced(loss)
    ids, logits = random_batch(3, eos_id=eos_id)
    ids, probs = ids[:, 0], oracles.softmax(logits[:, :8]).astype(np.float32)
    probs[:, ::2] = one_hot(ids[:, ::2])  # A teacher mask.

    too_short = (ids[:, :1], probs[:, 1:2])
    no_match, ends_at_once = (ids, one_hot(0 * ids)), (ids, one_hot(0 * ids + EOS))
    for batch in [(ids, probs), too_short, no_match, ends_at_once]:
        assert all(np.isfinite(result).all() for result in step(*batch))
    for batch in [(0 * ids, probs), (ids[:0], probs[:0]), (ids[:0, :0], probs[:0, :0])]:
        assert not any(np.any(result) for result in step(*batch))


def test_extreme_logits_stay_finite(name):
    ids, logits = random_batch(4, eos_id=EOS)
    logits *= 1e4
    logits[..., 2] = -np.inf
    loss = SEQUENCE_LOSSES[name](from_logits=True, eos_id=EOS, cross_entropy_weight=1)
    assert all(np.isfinite(result).all() for result in value_and_gradient(loss, ids, logits))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_close_at_probabilities_near_a_thousandth(name, dtype):
    rng = np.random.default_rng(6)
    ids = rng.integers(2049, 3000, (2, 6))
    logits = 0.3 * rng.standard_normal((2, 6, 3000), np.float32) + np.eye(3000)[ids].astype("f")
    # In JAX a softmax does not keep its input, and the gradient for its output overflows float16.
    from_logits = ON_JAX and dtype == "float16"
    loss = SEQUENCE_LOSSES[name](from_logits=from_logits)
    activation = keras.activations.get(None if from_logits else "softmax")

    def scaled(dtype):
        def on_logits(ids, logits, _):  # Scaled, as Keras's optimizers do under float16.
            return 1024 * loss(ids, activation(keras.ops.cast(logits, dtype)))

        return value_and_gradient(on_logits, ids, logits)

    (value, gradient), (half_value, half_gradient) = scaled("float32"), scaled(dtype)
    assert half_value.dtype == "float32"
    assert half_value == pytest.approx(value, rel=0.02)
    assert np.linalg.norm(half_gradient - gradient) < 0.05 * np.linalg.norm(gradient)


def test_config_round_trip(name):
    settings = {"from_logits": True, "pad_id": None, "epsilon": 1e-3, "eos_id": EOS}
    settings |= {
        "pooling": "corpus",
        "cross_entropy_weight": 0.25,
        "temperature": 0.5,
        "name": "mine",
    }
    loss = SEQUENCE_LOSSES[name](**settings)
    copy = keras.losses.deserialize(keras.losses.serialize(loss))
    assert type(copy) is type(loss)
    assert {key: getattr(copy, key) for key in settings} == settings
    assert copy.weights == loss.weights
    older = {key: value for key, value in loss.get_config().items() if key != "temperature"}
    assert type(loss).from_config(older).temperature == 1
