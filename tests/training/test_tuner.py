import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.commands import python
from tests.losses.batches import assert_same, sacrebleu_score
from tf_debleu import AverageWeights, DEBLEULoss, InputError, RewardTuner, TeacherMaskTuner

INPUTS, TARGET_IDS = np.array([[1], [2]]), np.array([[3, 4, 3, 2, 1, 4], [4, 2, 2, 1, 0, 0]])


def make_tuner(kind=TeacherMaskTuner, **options):
    """A bigram model: the logits depend on the token before and nothing else."""
    keras.utils.set_random_seed(0)
    embedding, project = keras.layers.Embedding(5, 4, "normal"), keras.layers.Dense(5)
    model = keras.Sequential([keras.Input((None,), dtype="int32"), embedding, project])
    return kind(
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


@pytest.mark.parametrize(
    "options", [{"mask": "2"}, {"mask": "2:2,1:0"}, {"temperature": 0}, {"top_k": 1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=r"Give|Write"):
        make_tuner(**options)


END = 1
# Two references each, with -100 for padding. The second source lacks one.
REFERENCES = np.array([[[3, 4, 2, END], [3, 2, END, -100]], [[4, END, -100, -100], [-100] * 4]])
RECIPE = {"mask": "1:0", "temperature": 0.5, "feedback_gradient": False, "free_length": True}


def test_the_recipe_under_xla_makes_the_update_of_the_loop_written_out():
    tuner, loss = make_tuner(top_k=2, **RECIPE), DEBLEULoss(2, eos_id=END)
    table, kernel, bias = weights = list(map(tf.Variable, tuner.model.get_weights()))
    teacher = np.pad(REFERENCES[:, 0].clip(END), [(0, 0), (0, 3)], constant_values=END)
    with tf.GradientTape() as tape:
        tokens = [tf.one_hot(INPUTS[:, 0], 5)]
        for gold_ids in teacher.T:
            logits = tf.stop_gradient(tokens[-1]) @ table @ kernel + bias
            listed = np.eye(5)[gold_ids] + np.eye(5)[END] > 0
            ranks = np.argsort(np.argsort(-np.where(listed, np.inf, logits)))
            tokens.append(tf.nn.softmax(tf.where(ranks < 3, logits / 0.5, -np.inf)))
        value = loss(REFERENCES, tf.stack(tokens[1:], 1))
    expected = [w - g for w, g in zip(weights, tape.gradient(value, weights), strict=True)]

    tuner.compile(keras.optimizers.SGD(1.0), loss, jit_compile=True)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert tuner.train_on_batch(INPUTS, REFERENCES) == pytest.approx(float(value), abs=1e-4)

    assert_same(tuner.model.get_weights(), expected, atol=1e-4)
    # TensorFlow keeps those on the CPU, out of reach of XLA for a GPU.
    assert "int32" not in {variable.dtype for variable in tuner.variables}


def test_a_free_length_needs_the_end_token():
    with pytest.raises(InputError, match="eos_id"):
        make_tuner(free_length=True).compile("sgd", DEBLEULoss())


def test_the_average_weighs_each_step_by_its_number():
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, None, False, "zeros")])
    model.compile(keras.optimizers.SGD(1.0), "mae", run_eagerly=True)  # Each step adds 1.
    model.fit(np.ones((3, 1)), np.full(3, 9), 1, verbose=0, callbacks=[AverageWeights()])
    assert model.get_weights()[0].item() == pytest.approx((1 + 2 * 2 + 3 * 3) / 6)


@pytest.mark.parametrize("objective", ["reinforce", "mrt"])
def test_an_own_reward_is_learned(objective):
    seen = set()

    def starts_with_two(outputs, references):
        seen.update(map(tuple, references))
        return [output.startswith("2") for output in outputs]

    options = {"objective": objective, "reward": starts_with_two, "sharpness": 1.0, "seed": 0}
    tuner = make_tuner(RewardTuner, eos_id=END, **options)
    tuner.compile(keras.optimizers.Adam(0.1))
    batch = np.tile(INPUTS, (8, 1)), np.tile(REFERENCES, (8, 1, 1))

    rewards = tuner.fit(*batch, epochs=30, verbose=0).history["reward"]

    assert rewards[0] < 0.4 and rewards[-1] > 0.8
    assert seen == {("3 4 2", "3 2"), ("4",)}


def test_evaluate_gives_the_bleu_of_the_greedy_decode():
    tuner = make_tuner(RewardTuner, eos_id=END)
    successors = np.eye(5)[[0, 3, 4, 4, END]]  # So the decodes are "3 4" and "4".
    tuner.model.set_weights([np.eye(5)[:, 1:], successors[1:], np.zeros(5)])
    tuner.compile("sgd", run_eagerly=True)
    first = sacrebleu_score([[3, 4]], [[3, 4, 2]], [[3, 2]], smooth_method="add-k") / 100
    scores = tuner.evaluate(INPUTS, REFERENCES, verbose=0, return_dict=True)
    assert scores["reward"] == pytest.approx((first + 1) / 2, abs=1e-5)


def test_the_error_of_an_own_reward_reaches_the_caller():
    tuner = make_tuner(RewardTuner, eos_id=END, reward=lambda outputs, references: [0.5])
    tuner.compile("sgd")
    with pytest.raises(InputError, match="one finite number for each"):
        tuner.evaluate(INPUTS, REFERENCES, verbose=0)


@pytest.mark.parametrize(
    "options", [{"objective": "ppo"}, {"reward": "meteor"}, {"reward": "chrf"}, {"samples": 1}]
)
def test_bad_reward_options_are_refused(options):
    with pytest.raises(InputError, match="Give"):
        make_tuner(RewardTuner, eos_id=END, **options)


def test_both_tuners_train_on_two_replicas():
    python("-m", "tests.training.two_tuners")
