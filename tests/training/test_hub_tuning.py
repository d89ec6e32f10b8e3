"""The tuners on keras-hub's models, against those models' own forward pass."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_nlp import models

from tests.losses.batches import assert_same
from tf_debleu import DEBLEULoss, InputError, RewardTuner, TeacherMaskTuner

WORDS, END = 12, 2
SIZES = {"vocabulary_size": WORDS, "num_layers": 1, "num_heads": 2, "hidden_dim": 8}
SIZES |= {"intermediate_dim": 8, "dropout": 0.0}
SOURCES, TARGET_IDS = [[5, 6, 7, 8], [9, 4]], np.array([[3, 4, 5], [6, 7, 8]])


def make_model(name):
    if name == "gpt2":
        model = models.GPT2CausalLM(models.GPT2Backbone(**SIZES, max_sequence_length=16))
    elif name == "bart":
        model = models.BartSeq2SeqLM(models.BartBackbone(**SIZES, max_sequence_length=16))
    else:
        model = models.T5Seq2SeqLM(models.T5Backbone(**SIZES, tie_embedding_weights=name == "t5"))
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.7, weight.shape) for weight in model.get_weights()])
    return model


def next_probs(name, model, source, written):
    """The model's own, for one sentence without padding."""
    if name == "gpt2":
        parts = {"": source + written}
    else:
        parts = {"encoder_": source, "decoder_": [END if name == "bart" else 0, *written]}
    inputs = {f"{side}token_ids": np.array([ids]) for side, ids in parts.items()}
    inputs |= {f"{side}padding_mask": np.ones((1, len(ids)), int) for side, ids in parts.items()}
    return tf.nn.softmax(model(inputs)[0, -1]).numpy()


@pytest.mark.parametrize("feedback_gradient", [True, False])
@pytest.mark.parametrize(
    ("name", "padded"),
    [
        ("t5", [9, 4, 0, 0]),
        ("flan", [9, 4, -1, -1]),
        ("bart", [9, 4, 1, 1]),
        ("gpt2", [-1, 9, 4, -1]),
    ],
)
def test_a_step_after_the_teachers_words_is_the_models_own(name, padded, feedback_gradient):
    model = make_model(name)
    tuner = TeacherMaskTuner(model, feedback_gradient=feedback_gradient, seed=0)
    checked = set()
    for mask in ("1:0", *["1:2"] * 6):
        tuner.mask = mask
        probs = tuner((np.array([SOURCES[0], padded]), TARGET_IDS), training=True).numpy()
        for row, own in enumerate((probs.max(2) < 1).argmax(1)):
            if (row, own) not in checked:
                written = TARGET_IDS[row, :own].tolist()
                assert_same([probs[row, own]], [next_probs(name, model, SOURCES[row], written)])
                checked.add((row, own))
    assert any(row and own for row, own in checked)


def test_the_recipe_trains_loras_weights_on_keras_hubs_batches():
    backbone = make_model("bart").backbone
    keras.utils.set_random_seed(0)
    backbone.enable_lora(2)
    options = {"top_k": 4, "feedback_gradient": False, "free_length": True}
    tuner = TeacherMaskTuner(backbone, mask="1:0", **options)
    tuner.compile(keras.optimizers.Adam(0.03), DEBLEULoss(1, pad_id=None, eos_id=END))
    ids = np.array([[5, 6, 7], [9, 4, 3]])
    inputs = {"encoder_token_ids": ids, "encoder_padding_mask": ids != 3}
    targets = np.array([[3, 4, END], [6, END, 9]])

    history = tuner.fit(inputs, targets, sample_weight=targets != 9, epochs=8, verbose=0).history

    assert history["loss"][-1] < history["loss"][0] - 0.01


def test_gpt2_learns_a_reward_that_reads_its_tokenizers_text():
    tokens = ["!", "Ġ", "<|endoftext|>", *"abcd", *(f"Ġ{letter}" for letter in "abcd")]
    merges = [f"Ġ {letter}" for letter in "abcd"]
    tokenizer = models.GPT2Tokenizer({token: n for n, token in enumerate(tokens)}, merges)
    seen = set()

    def starts_with_a(outputs, references):
        seen.update(*references)
        return [output.startswith("a") for output in outputs]

    options = {"pad_id": None, "reward": starts_with_a, "tokenizer": tokenizer, "seed": 0}
    tuner = RewardTuner(make_model("gpt2"), eos_id=END, **options)
    tuner.compile(keras.optimizers.Adam(0.05))
    prompts, endings = np.tile([[3, 8], [4, -1]], (4, 1)), np.tile([[7, 8, 0], [9, -1, -1]], (4, 1))

    rewards = tuner.fit(prompts, endings, epochs=25, verbose=0).history["reward"]

    assert seen == {"a b!", "c"}
    assert rewards[0] < 0.5 and rewards[-1] > 0.9


def test_another_model_is_asked_for_its_functions():
    with pytest.raises(InputError, match="Give embedding, start and step"):
        TeacherMaskTuner(keras.Sequential([keras.Input([2]), keras.layers.Dense(2)]))
