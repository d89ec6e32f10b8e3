"""The losses inside someone else's `compile`, `fit` and `.keras` file."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.losses.batches import (
    EOS,
    VOCABULARY,
    assert_same,
    padded,
    random_batch,
    random_sentences,
    traced,
    value_and_gradient,
)
from tests.losses.models import word_model
from tf_debleu import CorpusBLEU, DEBLEULoss, LCSLoss


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_masked_model_gives_the_direct_loss_when_batch_size_equals_length():
    ids = padded(random_sentences(np.random.default_rng(0), 7), 7)
    # With no pad_id, only the model's mask marks the padding.
    model = word_model(VOCABULARY, DEBLEULoss(2, pad_id=None), activation="softmax")
    probs = model(ids).numpy()
    assert model.evaluate(ids, ids, verbose=0) == pytest.approx(float(DEBLEULoss(2)(ids, probs)))

    weights = np.arange(7.0)
    assert model.evaluate(ids, ids, sample_weight=weights, verbose=0) == pytest.approx(
        float(DEBLEULoss(2)(ids, probs, weights))
    )


def test_xla_agrees_with_eager():
    ids, logits = random_batch(5)
    loss = LCSLoss(from_logits=True, eos_id=EOS, cross_entropy_weight=0.5)  # The one with a loop.
    assert_same(traced(loss, xla=True)(ids[:, 0], logits), value_and_gradient(loss, ids, logits))


def test_a_tape_outside_xla_gets_the_gradient():
    ids, logits = random_batch(5)
    loss = DEBLEULoss(2, from_logits=True)
    compiled = tf.function(lambda ids, logits, _: loss(ids, logits), jit_compile=True)
    assert_same(value_and_gradient(compiled, ids, logits), value_and_gradient(loss, ids, logits))


def test_fit_learns_large_ids_under_mixed_precision():
    ids = np.array([[2049, 2051, 2053, 2055, 2057, 0]])  # Float16 cannot hold these.
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = word_model(
            2060,
            DEBLEULoss(2, cross_entropy_weight=0.5),
            activation="softmax",
            optimizer=keras.optimizers.Adam(0.1),
            metrics=[CorpusBLEU(2)],
        )
    finally:
        keras.mixed_precision.set_global_policy("float32")
    history = model.fit(ids.repeat(40, 0), ids.repeat(40, 0), batch_size=1, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert model(ids).numpy().argmax(-1)[0, :5].tolist() == ids[0, :5].tolist()
    assert history["bleu"][0] > 30


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    loss = DEBLEULoss(2, (0.25, 0.75), from_logits=True, pooling="sentence", eos_id=1)
    model = word_model(VOCABULARY, loss, metrics=[CorpusBLEU(max_order=2)])
    path = tmp_path_factory.mktemp("saved") / "model.keras"
    model.save(path)
    return path, loss.get_config()


@pytest.mark.parametrize(
    "imports",
    [
        "import tf_debleu; assert 'tensorflow' not in sys.modules; import keras",
        "import keras, tf_debleu",
    ],
)
def test_a_saved_model_trains_on_in_a_new_process(saved, imports):
    path, config = saved
    script = f"""
import sys
{imports}
model = keras.models.load_model(sys.argv[1])
assert type(model.loss) is tf_debleu.DEBLEULoss and model.loss.get_config() == {config!r}
model.run_eagerly = True  # Spares the time to trace.
ids = keras.ops.array([[2, 3, 4, 1]])
first, second = (model.train_on_batch(ids, ids, return_dict=True) for _ in range(2))
assert second["loss"] < first["loss"] and "bleu" in second
"""
    run_python("-c", script, path)


def test_two_replicas_make_the_update_of_one():
    run_python("-m", "tests.losses.two_replicas")
