"""Every term of both tasks, on real models."""

from collections import Counter
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import tiny
from tf_debleu.decoding.contracts import Batch
from tf_debleu.errors import InputError
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.registry import OBJECTIVES
from tf_debleu.tasks.style_vae.noise import StyleNoise
from tf_debleu.tasks.style_vae.terms import StyleTerms
from tf_debleu.tasks.translation.terms import TranslationTerms

SAMPLED, SOFT = ([n for n, o in OBJECTIVES.items() if o.decode == d] for d in ("sampled", "soft"))
NO_NOISE = [StyleNoise(np.ones((3, tiny.VOCABULARY)), 0.0)]
STYLE_TERMS = {
    "reconstruction": {"generator"},
    "kl": {"generator"},
    "debleu": {"generator"},
    "aligned_ce": {"generator"},
    "independence": {"generator"},
    "fluency": {"generator"},
    "attribute": {"generator", "classifier"},
    "classifier": {"classifier"},
    "generated_labels": {"classifier"},
    "judge": {"judge"},
    "language_model": {"language_model"},
}
MASK = {"unmasked": 2.0, "masked": 2.0}


def value_and_gradient(terms, name, variables):
    variables = [variable.value for variable in variables]
    with tf.GradientTape() as tape:
        value = terms(name)
    gradients = tape.gradient(value, variables, unconnected_gradients="zero")
    return float(value), np.concatenate([np.ravel(tf.convert_to_tensor(g)) for g in gradients])


def translation_term(name, batch, network="luong", vocabulary=tiny.VOCABULARY, **changes):
    model, settings = tiny.translator(network, vocabulary, **changes)
    schedule_values = {"gold_prefix": 0.5} if name == "mixer" else MASK
    terms = TranslationTerms(model, settings, schedule_values, batch)
    return value_and_gradient(terms, name, model.variable_groups()["generator"])


def test_every_sequence_loss_is_an_objective():
    assert set(SOFT) == set(SEQUENCE_LOSSES)


@pytest.mark.parametrize("network", ["luong", "transformer", "t5", "bart"])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_every_objective_trains_every_translator(name, network):
    special = tiny.decoder_and_encode(network)[0].special
    batch = tiny.batch((9, 12, 10), 60 if network in ("t5", "bart") else tiny.VOCABULARY, special)
    value, gradient = translation_term(name, batch, network, free_length=network == "t5", layers=1)
    assert np.isfinite(value)
    assert 0 < np.linalg.norm(gradient) < np.inf


@pytest.mark.parametrize("name", ["ce", "debleu", "debleu_forced"])
def test_twenty_more_columns_of_padding_change_nothing(name):
    batch, more = tiny.batch(), [[0, 0], [0, 20]]
    padded = batch._replace(
        source_ids=tf.pad(batch.source_ids, more), target_ids=tf.pad(batch.target_ids, more)
    )
    for plain, changed in zip(*(translation_term(name, b) for b in (batch, padded)), strict=True):
        np.testing.assert_allclose(changed, plain, atol=2e-5)


@pytest.mark.parametrize("name", ["ce", "debleu", "debleu_forced", *SAMPLED])
def test_a_float16_step_is_about_as_large_as_in_float32(name):
    # With a thousand words, every probability is near 1e-3.
    batch = tiny.batch(vocabulary=1000)
    value, gradient = translation_term(name, batch, vocabulary=1000)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        half_value, half_gradient = translation_term(name, batch, vocabulary=1000)
    finally:
        keras.config.set_dtype_policy("float32")
    assert half_value == pytest.approx(value, rel=0.05)
    assert np.linalg.norm(half_gradient) == pytest.approx(np.linalg.norm(gradient), rel=0.2)


def test_an_unknown_objective_is_refused():
    with pytest.raises(InputError, match="no objective named 'ppo'"):
        translation_term("ppo", tiny.batch())


@pytest.mark.parametrize("free_length", [False, True])
@pytest.mark.parametrize("name", SOFT)
def test_a_soft_objective_is_its_keras_loss_against_every_reference(name, free_length):
    model, settings = tiny.translator(free_length=free_length, order_weights=(0.25,) * 4)
    others = tf.reshape(tiny.sentences([7, 3, 5, 1, 2, 6], seed=2), [3, 2, 7])
    others = others * tf.constant([[1, 1], [1, 0], [0, 0]])[..., None]
    batch = tiny.batch()._replace(other_target_ids=others)
    encoded = model.encode(batch.source_ids, training=False)
    probs = soft_decode(
        model.decoder, encoded, batch.target_ids, {}, settings, batch.seed, training=False
    )

    found = TranslationTerms(model, settings, {}, batch)(name)

    references = tf.concat([tf.pad(batch.target_ids, [[0, 0], [0, 1]])[:, None], others], 1)
    if free_length:
        expected = SEQUENCE_LOSSES[name](eos_id=2)(references, probs)
    else:
        probs = tf.pad(probs, [[0, 0], [0, 1], [0, 0]])
        expected = SEQUENCE_LOSSES[name]()(references, probs, references[:, 0] > 0)
    assert float(found) == pytest.approx(float(expected), abs=1e-5)
    assert float(TranslationTerms(model, settings, {}, tiny.batch())(name)) > float(found)


@pytest.mark.parametrize("name", SAMPLED)
def test_a_sampled_objective_is_rewarded_by_every_reference(name):
    batch = tiny.batch()

    def gradient(others):
        return translation_term(name, batch._replace(other_target_ids=others[:, None]))[1]

    alone = translation_term(name, batch)[1]
    np.testing.assert_allclose(gradient(batch.target_ids), alone, atol=1e-6)
    assert np.abs(gradient(tiny.sentences([4, 5, 6], seed=2)) - alone).max() > 1e-6


def test_free_length_adds_the_pull_of_the_end_token():
    fixed, free = (translation_term("debleu", tiny.batch(), free_length=f) for f in (False, True))
    assert np.isfinite(free[1]).all()
    assert free[0] != pytest.approx(fixed[0])


@pytest.mark.parametrize("free_length", [False, True])
def test_a_shortlist_of_every_token_changes_nothing(free_length):
    listed, plain = (
        translation_term("debleu", tiny.batch(), top_k=size, free_length=free_length)
        for size in (tiny.VOCABULARY, 0)
    )
    assert listed[0] == pytest.approx(plain[0], abs=1e-4)
    np.testing.assert_allclose(listed[1], plain[1], atol=1e-4)


@pytest.mark.parametrize(("network", "top_k"), [("luong", 0), ("transformer", 4)])
def test_without_the_feedback_gradient_soft_inputs_are_constants(network, top_k, monkeypatch):
    def term(**changes):
        return translation_term("debleu", tiny.batch(), network, top_k=top_k, **changes)

    whole, cut, kind = (
        term(),
        term(feedback_gradient=False),
        type(tiny.translator(network)[0].decoder),
    )
    embed = kind.embed
    monkeypatch.setattr(
        kind, "embed", lambda self, x: embed(self, tf.nest.map_structure(tf.stop_gradient, x))
    )

    assert cut[0] == pytest.approx(whole[0], abs=1e-5)
    np.testing.assert_allclose(cut[1], term()[1], atol=1e-4)
    assert np.abs(cut[1] - whole[1]).max() > 1e-3


@pytest.mark.parametrize(("network", "passes"), [("luong", 0), ("transformer", 1)])
def test_only_a_parallel_decoder_reads_its_soft_decode_a_second_time(network, passes):
    model, settings = tiny.translator(network, feedback_gradient=False)
    kind = type(model.decoder)
    with mock.patch.object(kind, "forward", autospec=True, side_effect=kind.forward) as forward:
        TranslationTerms(model, settings, MASK, tiny.batch())("debleu")
    assert forward.call_count == passes


@pytest.mark.parametrize("name", STYLE_TERMS)
def test_each_style_term_reaches_only_its_own_variables(name):
    model, settings = tiny.style_vae([3], language_model=True, top_k=4, free_length=True)
    terms, groups = (
        StyleTerms(model, settings, NO_NOISE, MASK, tiny.batch()),
        model.variable_groups(),
    )
    gradient = value_and_gradient(terms, name, [w for group in groups.values() for w in group])[1]
    ends = np.cumsum([sum(np.prod(w.shape) for w in group) for group in groups.values()])
    parts = zip(groups, np.split(gradient, ends[:-1]), strict=True)
    assert {group for group, part in parts if part.any()} == STYLE_TERMS[name]


@pytest.mark.parametrize("name", ["attribute", "fluency", "aligned_ce"])
def test_a_shortlist_of_every_token_changes_no_style_term(name):
    def term(top_k):
        model, settings = tiny.style_vae([3], language_model=True, top_k=top_k)
        model.classifier.dropout.rate = 0
        terms = StyleTerms(model, settings, NO_NOISE, MASK, tiny.batch())
        return value_and_gradient(terms, name, model.trainable_weights)

    for listed, plain in zip(term(tiny.VOCABULARY), term(0), strict=True):
        np.testing.assert_allclose(listed, plain, atol=1e-4)


def test_an_empty_replica_adds_nothing_to_any_style_term():
    model, settings = tiny.style_vae([3], language_model=True, top_k=4)
    *rows, seed = tiny.batch()
    terms = StyleTerms(model, settings, NO_NOISE, {}, Batch(*(x[:0] for x in rows), seed))
    value, gradient = value_and_gradient(
        lambda _: sum(map(terms, STYLE_TERMS)), "all", model.trainable_weights
    )
    assert value == 0 and not gradient.any()


def test_independence_trains_the_decoder_and_not_the_encoder_that_judges_it():
    model, settings = tiny.style_vae([3], attention="none")

    def reaches(layer):
        terms = StyleTerms(model, settings, NO_NOISE, {}, tiny.batch())
        return value_and_gradient(terms, "independence", layer.weights)[1].any()

    assert reaches(model.decoder.cell)
    assert not reaches(model.encoder.rnn) and not reaches(model.latent)


def test_the_kl_term_matches_a_sampled_estimate():
    model, settings = tiny.style_vae()
    batch = tiny.batch([1])
    _, mean, log_variance = model.posterior(batch.source_ids, training=False)
    noise = np.random.default_rng(0).normal(size=(400_000, 3))
    z = mean + noise * np.exp(log_variance / 2)
    expected = np.mean(np.sum(z**2 - noise**2 - log_variance, axis=1)) / 2

    assert float(StyleTerms(model, settings, NO_NOISE, {}, batch)("kl")) == pytest.approx(
        expected, abs=0.02
    )


def test_the_gap_is_soft_bleu_less_that_of_the_best_tokens():
    model, settings = tiny.translator(order_weights=(1.0,), temperature=0.3)
    batch = tiny.batch((9, 12, 10))
    terms = TranslationTerms(model, settings, MASK, batch)
    soft = 100 * np.exp(-terms("debleu"))

    encoded = model.encode(batch.source_ids, training=False)
    best = soft_decode(
        model.decoder, encoded, batch.target_ids, MASK, settings, batch.seed, training=False
    ).numpy()
    rows = [
        (p.argmax(1)[ids > 0], ids[ids > 0])
        for p, ids in zip(best, batch.target_ids.numpy(), strict=True)
    ]
    matches = sum((Counter(output) & Counter(target)).total() for output, target in rows)
    true = 100 * matches / np.count_nonzero(batch.target_ids)
    assert float(terms.measures["bleu_gap"]) == pytest.approx(soft - true, abs=1e-2)
