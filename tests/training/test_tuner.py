import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_debleu import DEBLEULoss, TeacherMaskTuner

INPUTS, TARGET_IDS = np.array([[1], [2]]), np.array([[3, 4, 3, 2, 1, 4], [4, 2, 2, 1, 0, 0]])


def make_tuner(**options):
    """A bigram model: the logits depend on the token before and nothing else."""
    keras.utils.set_random_seed(0)
    embedding, project = keras.layers.Embedding(5, 4, "normal"), keras.layers.Dense(5)
    model = keras.Sequential([keras.Input((None,), dtype="int32"), embedding, project])
    return TeacherMaskTuner(
        model,
        embedding,
        lambda inputs, steps: (inputs[:, 0], ()),
        lambda embeddings, t, state: (project(embeddings), state),
        **options,
    )


def test_the_soft_decode_is_the_loop_written_out():
    tuner = make_tuner(mask="2:1", temperature=0.5)
    table, kernel, bias = tuner.model.get_weights()

    probs = tuner((INPUTS, TARGET_IDS), training=True).numpy()

    gold = (probs == np.eye(5)[TARGET_IDS]).all(axis=2)
    assert gold.sum(axis=1).tolist() == [2, 2]
    previous = np.eye(5)[INPUTS[:, 0]]
    for t in range(6):
        own = tf.nn.softmax((previous @ table @ kernel + bias) / 0.5).numpy()
        previous = np.where(gold[:, t, None], np.eye(5)[TARGET_IDS[:, t]], own)
        np.testing.assert_allclose(probs[:, t], previous, atol=1e-6)


def test_a_new_mask_reaches_a_traced_fit_and_evaluate_has_none():
    tuner = make_tuner(mask="1:5")
    tuner.compile(keras.optimizers.SGD(0.0), DEBLEULoss())
    mostly_gold = tuner.fit(INPUTS, TARGET_IDS, verbose=0).history["loss"][0]
    evaluated = tuner.evaluate(INPUTS, TARGET_IDS, verbose=0)

    tuner.mask = "1:0"

    assert tuner.fit(INPUTS, TARGET_IDS, verbose=0).history["loss"][0] == pytest.approx(evaluated)
    assert mostly_gold < evaluated / 2


@pytest.mark.parametrize("options", [{"mask": "2"}, {"mask": "2:2,1:0"}, {"temperature": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=r"Give|Write"):
        make_tuner(**options)
