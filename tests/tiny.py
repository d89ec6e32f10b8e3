"""Models and batches small enough for any test."""

import functools

import keras
import numpy as np
import tensorflow as tf

from tf_debleu.contracts import EOS_ID, Batch
from tf_debleu.inference.rewriter import build_style_vae
from tf_debleu.inference.translator import build_translator
from tf_debleu.layers.embedding import TokenEmbedding
from tf_debleu.settings.style import StyleSettings
from tf_debleu.settings.translation import TranslationSettings

VOCABULARY = 9
SIZES = {"embedding_size": 8, "encoder_size": 4, "hidden_size": 8, "dropout": 0.0}
STYLE_SIZES = SIZES | {"latent_size": 3, "code_size": 3, "classifier_size": 4, "filters": 3}
MODELS = {
    "luong": {"model": "lstm", "attention": "luong"},
    "bahdanau": {"model": "lstm", "attention": "bahdanau"},
    "transformer": {"model": "transformer", "layers": 2},
}


def translator(name="luong", vocabulary=VOCABULARY, **changes):
    keras.utils.set_random_seed(0)
    settings = TranslationSettings(**SIZES | MODELS[name] | changes)
    return build_translator(settings, vocabulary, vocabulary), settings


def style_vae(sizes=(2,), **changes):
    keras.utils.set_random_seed(0)
    settings = StyleSettings(**STYLE_SIZES | changes)
    return build_style_vae(settings, VOCABULARY, sizes), settings


@functools.cache
def decoder_and_encode(name):
    """Shared between tests, so never train it."""
    if name == "style":
        model, _ = style_vae()
        return model.decoder, lambda ids: model.encode(ids, tf.zeros(tf.shape(ids)[:1], tf.int32))
    model, _ = translator(name)
    return model.decoder, functools.partial(model.encode, training=False)


def sentences(lengths, seed=0, vocabulary=VOCABULARY):
    """Padded ids; each length counts the EOS."""
    rng = np.random.default_rng(seed)
    ids = np.zeros((len(lengths), max(lengths)), np.int32)
    for row, length in zip(ids, lengths, strict=True):
        row[:length] = [*rng.integers(4, vocabulary, length - 1), EOS_ID]
    return tf.constant(ids)


def batch(lengths=(6, 4, 5), vocabulary=VOCABULARY):
    source_ids, target_ids = (sentences(lengths, seed, vocabulary) for seed in (0, 1))
    return Batch(source_ids, target_ids, tf.range(len(lengths)) % 2, tf.constant([3, 4], tf.int64))


class TableDecoder:
    """Its logits are `table[t, previous token]`, so that sentences can be enumerated."""

    def __init__(self, steps, vocabulary, seed=0, spread=1.5):
        values = np.random.default_rng(seed).normal(0, spread, (steps, vocabulary, vocabulary))
        self.table, self.vocabulary_size = tf.Variable(values, dtype=tf.float32), vocabulary
        self.embedding = TokenEmbedding(vocabulary, vocabulary)
        self.embedding.table.assign(np.eye(vocabulary))

    def logits(self, features):
        return features

    def embed(self, tokens):
        return tf.one_hot(tokens, self.vocabulary_size) if tokens.dtype.is_integer else tokens

    def start(self, encoded, max_steps):
        return encoded, encoded

    def stepper(self, *, training):
        return lambda inputs, t, memory, state: (inputs @ self.table[t], state, memory)

    def forward(self, inputs, memory, state, *, training):
        return tf.einsum("btv,tvw->btw", inputs, self.table[: tf.shape(inputs)[1]])
