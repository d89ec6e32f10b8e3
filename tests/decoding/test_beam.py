import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.tiny import TableDecoder
from tf_debleu.decoding.beam import IMPOSSIBLE, beam_search
from tf_debleu.text.vocabulary import BOS_ID, EOS_ID


def exhaustive(decoder, words, max_length, length_penalty):
    log_probs, scored = tf.nn.log_softmax(decoder.table).numpy(), []
    for length in range(max_length):
        for body in itertools.product(words, repeat=length):
            ids = [BOS_ID, *body, EOS_ID]
            total = sum(log_probs[t, a, b] for t, (a, b) in enumerate(itertools.pairwise(ids)))
            scored.append((total / ((6 + length) / 6) ** length_penalty, ids[1:]))
    return sorted(scored, reverse=True)


@pytest.mark.parametrize("length_penalty", [0.0, 2.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_equals_exhaustive_search(seed, length_penalty):
    decoder = TableDecoder(4, 6, seed)
    expected = exhaustive(decoder, [3, 4, 5], 4, length_penalty)

    ids, scores = beam_search(
        decoder, tf.ones([1, 1]), tf.constant([4]), 50, length_penalty, (0, 1)
    )

    found = scores[0] > IMPOSSIBLE / 2
    assert [[i for i in row if i] for row in ids[0][found].numpy()] == [e[1] for e in expected]
    np.testing.assert_allclose(scores[0][found], [e[0] for e in expected], atol=1e-4)


def test_a_model_that_never_ends_is_ended_at_each_rows_limit():
    decoder = TableDecoder(6, 5)
    decoder.table[:, :, EOS_ID].assign(tf.fill([6, 5], -50.0))

    ids = beam_search(decoder, tf.ones([2, 1]), tf.constant([3, 6]), 2).ids

    assert np.argmax(ids[:, 0] == EOS_ID, axis=1).tolist() == [2, 5]


def test_a_guide_changes_each_rows_scores_as_it_would_in_exhaustive_search():
    decoder, costs = TableDecoder(4, 6), np.random.default_rng(0).random([2, 6, 6], "float32")

    def guide(rows, beams, tokens):
        previous = tf.pad(beams, [[0, 0], [0, 0], [1, 0]], constant_values=BOS_ID)[..., -1]
        after_previous = tf.gather(tf.gather(costs, rows), previous, batch_dims=1)
        return -tf.gather(after_previous, tokens, batch_dims=2)

    # The first row ends first, so the second changes its place.
    ids, scores = beam_search(decoder, tf.ones([2, 1]), tf.constant([2, 4]), 50, 0.0, (0, 1), guide)

    for row, length in enumerate([2, 4]):
        expected = {
            tuple(words): score
            - sum(costs[row, a, b] for a, b in zip([BOS_ID, *words], words, strict=False))
            for score, words in exhaustive(decoder, [3, 4, 5], length, 0.0)
        }
        beams = zip(ids[row].numpy(), scores[row].numpy(), strict=True)
        found = {tuple(x[x > 0]): score for x, score in beams if score > IMPOSSIBLE / 2}
        assert found == pytest.approx(expected, abs=1e-4)
