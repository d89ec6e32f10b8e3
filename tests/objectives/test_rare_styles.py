import functools

import keras
import numpy as np
import tensorflow as tf

from tests import tiny
from tf_debleu.tasks.style.logit_adjustment import logit_adjustment
from tf_debleu.tasks.style_vae.terms import StyleTerms


def test_styles_of_like_size_are_left_alone():
    assert not logit_adjustment(np.repeat([0, 2], [40, 60]), 3).any()


def test_a_judge_learns_a_style_that_is_one_in_fifty():
    """The rare style always has the word 4, and so do a few lines of the common one."""
    model, settings = tiny.style_vae()
    words, labels = np.repeat([4, 4, 5], [2, 6, 92]), np.repeat([0, 1], [2, 98])
    ids = tf.constant(np.stack([words, np.full(100, 2)], axis=1), tf.int32)
    batch = tiny.batch()._replace(source_ids=ids, labels=tf.constant(labels, tf.int32))
    terms = functools.partial(StyleTerms, model, settings, [], {}, batch)

    def verdicts(starts):
        weights, optimizer = model.judge.weights[:1], keras.optimizers.SGD(2.0)
        weights[0].assign(tf.zeros_like(weights[0]))
        for _ in range(30):
            with tf.GradientTape() as tape:
                loss = terms(starts)("judge")
            optimizer.apply(tape.gradient(loss, weights), weights)
        return np.argmax(model.judge(ids), axis=1)[[0, -1]].tolist()

    assert verdicts(0.0) == [1, 1]
    assert verdicts(logit_adjustment(labels, 2)) == [0, 1]
