"""Trains tiny models on all their terms at once, so that one trace covers every objective."""

import dataclasses
import functools

import numpy as np
import tensorflow as tf

from tests import tiny
from tf_debleu.config.phases import Phase, Update
from tf_debleu.data.batching import Batches
from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.tasks.style_vae.terms import StyleTerms
from tf_debleu.tasks.translation.terms import TranslationTerms
from tf_debleu.training.trainer import Trainer

EXACT = ["ce", "debleu", "debleu_forced"]
SAMPLED = ["reinforce", "mrt"]
STYLE_TERMS = {
    "generator": "reconstruction kl attribute debleu fluency independence",
    "classifier": "classifier generated_labels",
    "judge": "judge",
    "language_model": "language_model",
}
NOISELESS_STYLE_TERMS = {"generator": "debleu fluency", "language_model": "language_model"}
# The long sentence is a batch of its own, which leaves a second replica or part empty.
EXAMPLES = tiny.examples([3, 6, 5, 12], [0, 1, 1, 0])
# The first three are references of one source.
OTHER_ROWS = tf.ragged.constant([[1, 2], [0, 2], [0, 1], []], tf.int32)


def translation(terms, network="luong", **changes):
    model, settings = tiny.translator(network, **changes)
    # Weights so large that every step is clipped.
    updates = [Update("generator", dict.fromkeys(terms, 20.0), 0.01)]
    return model, functools.partial(TranslationTerms, model, settings), updates


def style(terms=STYLE_TERMS):
    model, settings = tiny.style_vae(language_model=True, top_k=4, free_length=True)
    noises = [StyleNoise(50 * np.eye(2, tiny.VOCABULARY, 5), 0.5)]
    updates = [Update(g, dict.fromkeys(t.split(), 1.0), 0.01) for g, t in terms.items()]
    return model, functools.partial(StyleTerms, model, settings, noises), updates


def train(
    make, strategy=None, *, steps=3, parts=1, length_multiple=None, schedule_values=(), **options
):
    """The last step's logs, and Adam's first moments: the gradients, before their size is lost."""
    strategy = strategy or tf.distribute.get_strategy()
    with strategy.scope():
        model, objective, updates = make()
        phase = Phase(
            "all", updates, steps, 18, steps, parts=parts, schedule_values=dict(schedule_values)
        )
        trainer = Trainer(model, objective, phase, **options)
    trainer.begin(phase, [])
    examples = dataclasses.replace(EXAMPLES, special=model.target.special, other_rows=OTHER_ROWS)
    batches = Batches(examples, 18, 20, 0, length_multiple)
    dataset = functools.partial(batches.dataset, 0, parts=parts)
    dataset = strategy.distribute_datasets_from_function(dataset)
    logs = trainer.fit(dataset, steps_per_epoch=steps, shuffle=False, verbose=0).history
    moments = [np.ravel(v.numpy()) for v in trainer.optimizer_variables if "momentum" in v.path]
    return {name: float(value[0]) for name, value in logs.items()} | {
        "moments": np.concatenate(moments).tolist()
    }


def assert_same(found, expected):
    assert np.abs(expected["moments"]).max() > 1e-2
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], 2e-3, 2e-4, err_msg=name)


def assert_finite(result):
    assert np.isfinite(np.hstack([*result.values()])).all()
    assert np.any(result["moments"])
