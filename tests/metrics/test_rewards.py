import numpy as np
import sacrebleu
import tensorflow as tf

from tests import tiny
from tf_debleu.metrics.rewards import sentence_bleu


def text(ids):
    return " ".join(str(i) for i in ids.numpy() if i > 3)


def test_rewards_are_sacrebleus_sentence_bleu():
    rng = np.random.default_rng(0)
    # Three words force repeats, where clipping acts; lengths run from empty to past four.
    hypotheses = tiny.sentences(rng.integers(1, 12, 300), 1, vocabulary=7)
    references = tiny.sentences(rng.integers(2, 10, 300), 2, vocabulary=7)
    oracle = sacrebleu.BLEU(tokenize="none", smooth_method="add-k", effective_order=True)
    pairs = zip(hypotheses, references, strict=True)
    expected = [oracle.sentence_score(text(h), [text(r)]).score for h, r in pairs]

    np.testing.assert_allclose(100 * sentence_bleu(hypotheses, references), expected, atol=1e-3)


def test_what_follows_the_end_token_is_ignored():
    assert sentence_bleu(tf.constant([[4, 5, 2, 6, 7]]), tf.constant([[4, 5, 2]])).numpy() == [1]
