import types

import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.tasks.fluent import ranking
from tf_debleu.tasks.fluent.model import Verdict
from tf_debleu.tasks.style.words import Spelling
from tf_debleu.text.vocabulary import LEARNED_IDS

FIRST_STYLE = 0.8  # the probability at every token

# No token is like another, and the critic always says the same.
MODEL = types.SimpleNamespace(
    source=types.SimpleNamespace(special=LEARNED_IDS),
    token_vectors=lambda ids: tf.one_hot(ids, 20),
    encode=lambda ids, training: ids,
    traits=lambda labels: tf.one_hot(labels, 2),
    ngrams=types.SimpleNamespace(shortening=lambda traits: 0.25 * traits[:, 1]),
    criticise=lambda ids: Verdict(
        tf.broadcast_to(tf.math.log([FIRST_STYLE, 1 - FIRST_STYLE]), [*ids.shape, 2]),
        LEARNED_IDS.token_mask(ids),
        tf.zeros(len(ids)),
    ),
)


def test_dropped_and_added_tokens_are_counted_apart_and_only_a_copy_in_another_style_is_penalised():
    rewrites = [[10, 11, 12], [10], [10, 11, 12, 13, 14], [12, 11, 10], [10, 11, 12]]
    ids = LEARNED_IDS.as_sentences(tf.ragged.constant(rewrites))
    sources = tf.repeat(ids[:1], len(rewrites), axis=0)

    labels, is_copy = (
        tf.constant([1, 1, 1, 1, 0]),
        tf.constant([x == rewrites[0] for x in rewrites]),
    )

    found = ranking.measures(MODEL, sources, ids, labels, is_copy)

    np.testing.assert_allclose(found["lost"], [0, 2, 0, 0, 0])
    np.testing.assert_allclose(found["added"], [0, 0, 2, 0, 0])
    np.testing.assert_allclose(found["unchanged"], [0.6, 0, 0, 0, 0], atol=1e-6)
    np.testing.assert_allclose(found["style_odds"], np.log([0.25] * 4 + [4]), atol=1e-4)


def test_a_shorter_style_may_drop_its_share_of_the_tokens_though_confidence_still_falls():
    ids = LEARNED_IDS.as_sentences(tf.ragged.constant([[10, 11, 12], [10, 11], [10]] * 2))
    sources, labels = tf.repeat(ids[:1], 6, axis=0), tf.constant([0, 0, 0, 1, 1, 1])

    found = ranking.measures(MODEL, sources, ids, labels, tf.zeros(6, tf.bool))

    # The second style is a quarter shorter, and the source has four tokens with its end.
    np.testing.assert_allclose(found["dropped"], [0, 1, 2, 0, 0, 1])
    assert (np.diff(ranking.confidences(found)[3:]) < 0).all()


def test_only_a_long_word_that_the_source_did_not_repeat_counts():
    pairs = {
        ("Kind and quick.", "Rude and rude."): 1,
        ("very very good", "very very bad"): 0,
        ("the soup and a roll", "the soup and the roll"): 0,
        ("very very good", "bad"): 0,
        ("good", ""): 0,
    }
    spelling = Spelling()
    sources, outputs = (spelling.split(tf.constant(side)) for side in zip(*pairs, strict=True))
    assert ranking.new_repeats(spelling, sources, outputs).numpy().tolist() == [*pairs.values()]


@pytest.mark.parametrize("scale", [0.0, 2.0])
def test_strength_scales_what_asks_for_the_style_and_nothing_else(scale):
    features = {"search": -3.0, "lost": 1.0, "style_odds": 2.0, "unchanged": 0.5, "content": 9.0}
    weights = {"search": 1.0, "lost": -4.0, "style_odds": 3.0, "unchanged": -2.0}
    assert ranking.totals(features, weights, scale) == -7 + 5 * scale
