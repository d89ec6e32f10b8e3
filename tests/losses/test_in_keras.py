"""The losses inside someone else's `compile`, `fit` and `.keras` file."""

import keras
import numpy as np
import pytest

from tests.commands import python
from tests.losses.autodiff import BACKEND
from tests.losses.batches import VOCABULARY, padded, random_sentences
from tests.losses.models import word_model
from tf_debleu import CorpusBLEU, DEBLEULoss


def test_a_masked_model_gives_the_direct_loss_when_batch_size_equals_length():
    ids = padded(random_sentences(np.random.default_rng(0), 7), 7)
    # With no pad_id, only the model's mask marks the padding.
    model = word_model(VOCABULARY, DEBLEULoss(2, pad_id=None), activation="softmax")
    probs = keras.ops.convert_to_numpy(model(ids))
    assert model.evaluate(ids, ids, verbose=0) == pytest.approx(float(DEBLEULoss(2)(ids, probs)))

    weights = np.arange(7.0)
    assert model.evaluate(ids, ids, sample_weight=weights, verbose=0) == pytest.approx(
        float(DEBLEULoss(2)(ids, probs, weights))
    )


def test_fit_learns_large_ids_under_mixed_precision():
    ids = np.array([[2049, 2051, 2053, 2055, 2057, 0]])  # Float16 cannot hold these.
    from_logits = BACKEND == "jax"  # There a softmax does not keep its input.
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = word_model(
            2060,
            DEBLEULoss(2, from_logits=from_logits, cross_entropy_weight=0.5),
            activation=None if from_logits else "softmax",
            optimizer=keras.optimizers.Adam(0.1),
            metrics=[CorpusBLEU(2)],
        )
    finally:
        keras.mixed_precision.set_global_policy("float32")
    history = model.fit(ids.repeat(40, 0), ids.repeat(40, 0), batch_size=1, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert keras.ops.convert_to_numpy(model(ids)).argmax(-1)[0, :5].tolist() == ids[0, :5].tolist()
    assert history["bleu"][0] > 30


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    loss = DEBLEULoss(
        2, (0.25, 0.75), from_logits=True, pooling="sentence", eos_id=1, temperature=0.5
    )
    model = word_model(VOCABULARY, loss, metrics=[CorpusBLEU(max_order=2)])
    path = tmp_path_factory.mktemp("saved") / "model.keras"
    model.save(path)
    return path, loss.get_config()


@pytest.mark.parametrize(
    "imports",
    [
        "import tf_debleu; assert not {'keras', 'tensorflow'} & set(sys.modules); import keras",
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
model.run_eagerly = keras.config.backend() != "jax"  # Whichever is quicker for two steps.
ids = keras.ops.array([[2, 3, 4, 1]])
first, second = (model.train_on_batch(ids, ids, return_dict=True) for _ in range(2))
assert second["loss"] < first["loss"] and "bleu" in second
"""
    python("-c", script, path)
