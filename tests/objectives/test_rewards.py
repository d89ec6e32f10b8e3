import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

from tests import tiny
from tf_debleu.objectives.rewards import sentence_bleu
from tf_debleu.text.vocabulary import LearnedTokenizer


def text(ids):
    return " ".join(str(i) for i in ids.numpy() if i > 3)


@pytest.mark.parametrize("most", [1, 3])
def test_rewards_are_sacrebleus_sentence_bleu(most):
    rng = np.random.default_rng(0)
    # Three words force repeats, where clipping acts; lengths run from empty to past four.
    hypotheses = tiny.sentences(rng.integers(1, 12, 300), 1, vocabulary=7)
    references = tiny.sentences(rng.integers(2, 10, 300 * most), 2, vocabulary=7)
    present = np.arange(most) < rng.integers(1, most + 1, (300, 1))
    references = tf.reshape(references, [300, most, -1]) * present[..., None]
    oracle = sacrebleu.BLEU(tokenize="none", smooth_method="add-k", effective_order=True)
    pairs = zip(hypotheses, references, strict=True)
    expected = [
        oracle.sentence_score(text(h), [*filter(None, map(text, r))]).score for h, r in pairs
    ]

    found = sentence_bleu(hypotheses, references, LearnedTokenizer)
    np.testing.assert_allclose(100 * found, expected, atol=1e-3)


def test_what_follows_the_end_token_is_ignored():
    ids, references = tf.constant([[4, 5, 2, 6, 7]]), tf.constant([[[4, 5, 2]]])
    assert sentence_bleu(ids, references, LearnedTokenizer).numpy() == [1]
