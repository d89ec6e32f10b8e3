"""`jax.jit`, `jax.vmap` and a batch sharded over devices."""

import warnings

import numpy as np
import pytest

from tests.losses.autodiff import BACKEND

if BACKEND != "jax":
    pytest.skip("needs KERAS_BACKEND=jax", allow_module_level=True)

import jax
import keras

from tests.losses.batches import VOCABULARY, assert_same, random_batch
from tests.losses.models import word_model
from tests.losses.test_errors import IDS, LOGITS, PROBS
from tf_debleu import CorpusBLEU, DEBLEULoss, InputError


def test_jit_cannot_raise_so_it_warns_and_returns_nan():
    compiled = jax.jit(DEBLEULoss(1))
    with pytest.warns(RuntimeWarning, match="from_logits=True"):
        assert np.isnan(compiled(IDS, LOGITS))
    with pytest.warns(RuntimeWarning, match="outside the vocabulary"):
        assert np.isnan(compiled(IDS + 1, PROBS))
    with pytest.raises(InputError, match="differ in batch size or length"):
        compiled(IDS[:, :3], PROBS)


def test_vmap_scores_each_batch_and_warns_of_nothing():
    loss = DEBLEULoss(2, from_logits=True)
    ids, logits = map(np.stack, zip(random_batch(0), random_batch(1), strict=True))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        values = np.asarray(jax.jit(jax.vmap(loss))(ids, logits))
    assert_same(values, map(jax.jit(loss), ids, logits))


def test_two_devices_make_the_update_of_one():
    ids = np.concatenate([random_batch(seed)[0][:, 0] for seed in range(4)])

    def fit():
        loss = DEBLEULoss(2, from_logits=True, cross_entropy_weight=0.5)
        model = word_model(VOCABULARY, loss, metrics=[CorpusBLEU(2)])
        history = model.fit(ids, ids, batch_size=4, epochs=2, shuffle=False, verbose=0).history
        assert history["bleu"][-1] > 0
        return [history["loss"], history["bleu"], *model.get_weights()]

    assert jax.device_count("cpu") == 2
    with keras.distribution.DataParallel(devices=jax.devices("cpu")).scope():
        sharded = fit()
    assert_same(sharded, fit(), atol=1e-4)
