import itertools

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

from tests.tiny import TableDecoder
from tf_debleu.objectives.policy_gradient import Sampler, longest_sample, minimum_risk, reinforce
from tf_debleu.objectives.rewards import sentence_bleu
from tf_debleu.text.vocabulary import BOS_ID, EOS_ID, LearnedTokenizer

REFERENCE = [3, 4, EOS_ID]
STEPS = longest_sample(len(REFERENCE))
SEED = tf.constant([5, 6], tf.int64)
ORACLE = sacrebleu.BLEU(tokenize="none", smooth_method="add-k", effective_order=True)


def reward(ids, each):
    references = tf.broadcast_to(REFERENCE, [tf.shape(ids)[0], 1, len(REFERENCE)])
    return tf.reshape(sentence_bleu(ids, references, LearnedTokenizer), [-1, each])


def policy():
    decoder = TableDecoder(STEPS, 5, spread=0.7)
    decoder.table[:, :, :EOS_ID].assign(tf.fill([STEPS, 5, EOS_ID], -40.0))
    return decoder


def every_sentence(decoder, prefix=()):
    """The log-probability, past `prefix`, and the reward of all that the policy can say."""
    bodies = [b for n in range(STEPS + 1) for b in itertools.product([3, 4], repeat=n)]
    log_probs, totals, rewards = tf.nn.log_softmax(decoder.table), [], []
    for body in (body for body in bodies if body[: len(prefix)] == prefix):
        ids = [BOS_ID, *body, EOS_ID][: STEPS + 1]
        places = [(t, a, b) for t, (a, b) in enumerate(itertools.pairwise(ids))][len(prefix) :]
        totals.append(tf.reduce_sum(tf.gather_nd(log_probs, places)))
        rewards.append(ORACLE.sentence_score(" ".join(map(str, body)), ["3 4"]).score / 100)
    return tf.stack(totals), tf.constant(rewards)


def gradient(decoder, loss):
    with tf.GradientTape() as tape:
        value = loss()
    return tf.convert_to_tensor(tape.gradient(value, decoder.table)).numpy()


def copies(rows):
    return tf.ones([rows, 1]), tf.constant([REFERENCE] * rows)


@pytest.mark.parametrize(("baseline", "samples"), [("mean", 4), ("greedy", 1)])
def test_the_expected_reinforce_gradient_is_that_of_the_expected_reward(baseline, samples):
    decoder = policy()
    sampler = Sampler(decoder, *copies(60_000 // samples), SEED, reward, samples)

    def exact():
        log_probs, rewards = every_sentence(decoder)
        return -tf.reduce_sum(tf.exp(log_probs) * rewards)

    estimate = gradient(decoder, lambda: reinforce(sampler, baseline))

    expected = gradient(decoder, exact)
    assert np.linalg.norm(estimate - expected) < 0.05 * np.linalg.norm(expected)


def test_mixer_is_cross_entropy_on_the_prefix_and_expected_reward_after_it():
    decoder, inputs = policy(), copies(20_000)

    def exact():
        log_probs, rewards = every_sentence(decoder, prefix=(3,))
        surprisal = -tf.nn.log_softmax(decoder.table)[0, BOS_ID, 3]
        return (surprisal - tf.reduce_sum(tf.exp(log_probs) * rewards)) / 2

    sampler = Sampler(decoder, *inputs, SEED, reward, 3)
    estimate = gradient(decoder, lambda: reinforce(sampler, gold_prefix=0.4))

    np.testing.assert_allclose(estimate, gradient(decoder, exact), atol=2e-3)


def test_minimum_risk_counts_each_distinct_sentence_once():
    decoder = policy()
    decoder.table[:, :, EOS_ID:].assign(decoder.table[:, :, EOS_ID:] / 5)
    log_probs, rewards = every_sentence(decoder)

    # So many samples hold every sentence, most of them many times.
    risk = minimum_risk(Sampler(decoder, *copies(1), SEED, reward, 3000), sharpness=0.3)

    np.testing.assert_allclose(risk, -tf.reduce_sum(tf.nn.softmax(0.3 * log_probs) * rewards), 1e-4)
