"""Models and batches small enough for any test."""

import functools
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tests import tiny_pretrained
from tf_debleu.data.batching import Examples
from tf_debleu.decoding.contracts import Batch
from tf_debleu.layers.head import TableHead
from tf_debleu.models.building import build_model
from tf_debleu.models.hf_weights import with_weight_layout
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.translation.adapting import adapted
from tf_debleu.tasks.translation.settings import TranslationSettings
from tf_debleu.text.vocabulary import LEARNED_IDS, SPECIAL_TOKENS

VOCABULARY = 9
SIZES = {"embedding_size": 8, "encoder_size": 4, "hidden_size": 8, "dropout": 0.0}
STYLE_SIZES = SIZES | {"latent_size": 3, "code_size": 3, "classifier_size": 4, "filters": 3}
MODELS = {
    "luong": {"model": "lstm", "attention": "luong"},
    "bahdanau": {"model": "lstm", "attention": "bahdanau"},
    "transformer": {"model": "transformer", "layers": 2},
}


def _build(config, assets):
    return build_model(config, assets, keras.config.dtype_policy().name)


def _words(vocabulary):
    return [*SPECIAL_TOKENS, *map(str, range(len(SPECIAL_TOKENS), vocabulary))]


def translator(name="luong", vocabulary=VOCABULARY, **changes):
    if name in tiny_pretrained.NAMES:
        with tempfile.TemporaryDirectory() as folder:
            tiny_pretrained.write_model(name, Path(folder), layers=changes.pop("layers", 2))
            return pretrained(folder, **changes)
    if name == "grown":  # It has new rows, which have been trained, and a bias on its logits.
        with tempfile.TemporaryDirectory() as folder:
            tiny_pretrained.write_model("marian", Path(folder), "identity", layers=1)
            model, settings = pretrained(folder, (["{ş}"], ["Žluť"]), **changes)
        rows = model.weights["shared.embeddings.changes"]
        rows.assign(np.random.default_rng(0).normal(0, 0.02, rows.shape))
        return model, settings
    settings = TranslationSettings(**SIZES | MODELS[name] | changes)
    assets = Assets(dict.fromkeys(["source", "target"], _words(vocabulary)))
    return _build(RunConfig(settings=settings), assets), settings


def pretrained(folder, pairs=((), ()), notify=print, **changes):
    """`pairs` are the sources and the targets that its vocabulary grows for."""
    settings = TranslationSettings(**{"model": str(folder), "dropout": 0.0} | changes)
    files = ModelFiles.find(str(folder))
    files = with_weight_layout(files, files.weight_files())
    files = adapted(files, settings, *pairs, notify) if pairs[0] else files
    model = _build(RunConfig(settings=settings), Assets({}, files))
    model.load_safetensors(files.weight_files())
    return model, settings


def style_vae(sizes=(2,), **changes):
    settings = VAESettings(**STYLE_SIZES | changes)
    config = RunConfig(settings=settings, attributes=dict(enumerate(map(range, sizes))))
    return _build(config, Assets({"words": _words(VOCABULARY)})), settings


def new_task(kind, settings, corpus):
    config = RunConfig(settings=settings, data_hashes=corpus.hashes)
    return kind(kind.described(config, corpus, None), corpus)


@functools.cache
def decoder_and_encode(name):
    """Shared between tests, so never train it."""
    if name == "style":
        model, _ = style_vae()
        return model.decoder, lambda ids: model.encode(ids, tf.zeros(tf.shape(ids)[:1], tf.int32))
    model, _ = translator(name)
    return model.decoder, functools.partial(model.encode, training=False)


def sentences(lengths, seed=0, vocabulary=VOCABULARY, special=LEARNED_IDS):
    """Padded ids; each length counts the EOS."""
    rng = np.random.default_rng(seed)
    ids = np.full((len(lengths), max(lengths)), special.pad, np.int32)
    for row, length in zip(ids, lengths, strict=True):
        row[:length] = [*rng.integers(4, vocabulary, length - 1), special.end]
    return tf.constant(ids)


def batch(lengths=(6, 4, 5), vocabulary=VOCABULARY, special=LEARNED_IDS):
    source_ids, target_ids = (sentences(lengths, seed, vocabulary, special) for seed in (0, 1))
    others, labels = tf.zeros([len(lengths), 0, 0], tf.int32), tf.range(len(lengths)) % 2
    return Batch(source_ids, target_ids, others, labels, tf.constant([3, 4], tf.int64))


def examples(lengths, labels):
    """Each sentence is its own target."""
    ids = tf.RaggedTensor.from_tensor(sentences(lengths), [length - 1 for length in lengths])
    return Examples(ids, ids, tf.constant(labels), LEARNED_IDS)


class TableDecoder:
    """Its logits are `table[t, previous token]`, so that sentences can be enumerated."""

    def __init__(self, steps, vocabulary, seed=0, spread=1.5):
        values = np.random.default_rng(seed).normal(0, spread, (steps, vocabulary, vocabulary))
        self.table, self.vocabulary_size = tf.Variable(values, dtype=tf.float32), vocabulary
        self.head, self.special = TableHead(tf.eye(vocabulary), "float32"), LEARNED_IDS

    def embed(self, tokens):
        return tf.one_hot(tokens, self.vocabulary_size) if tokens.dtype.is_integer else tokens

    def start(self, encoded, max_steps):
        return encoded, encoded

    def stepper(self, *, training):
        return lambda inputs, t, memory, state: (inputs @ self.table[t], state, memory)

    def forward(self, inputs, memory, state, *, training):
        return tf.einsum("btv,tvw->btw", inputs, self.table[: tf.shape(inputs)[1]])
