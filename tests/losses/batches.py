"""Small random batches. Few words force repeats, which is where clipping acts."""

import numpy as np
import pytest
import sacrebleu

EOS, VOCABULARY = 1, 5


def padded(sentences, width, eos_id=None):
    ends = [] if eos_id is None else [eos_id]
    return np.array([[*s, *ends, *[0] * width][:width] for s in sentences], np.int32)


def random_sentences(rng, count, shortest=2, longest=7):
    return [rng.integers(2, VOCABULARY, rng.integers(shortest, longest + 1)) for _ in range(count)]


def random_batch(seed, references=1, eos_id=None):
    """Returns ids `[3, R, 8]` and logits: `[3, 8, V]`, or `[3, 9, V]` with `eos_id`."""
    rng = np.random.default_rng(seed)
    sentences = random_sentences(rng, 1, shortest=6) + random_sentences(rng, 3 * references - 1)
    logits = 1.5 * rng.standard_normal((3, 8 if eos_id is None else 9, VOCABULARY), np.float32)
    return padded(sentences, 8, eos_id).reshape(3, references, 8), logits


def one_hot(ids, words=VOCABULARY):
    return np.eye(words, dtype=np.float32)[ids]


def assert_same(actual, expected, atol=2e-5):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=atol, equal_nan=False)


def sacrebleu_score(hypotheses, *references, **options):
    def lines(sentences):
        return [" ".join(map(str, sentence)) for sentence in sentences]

    bleu = sacrebleu.BLEU(tokenize="none", **options)
    return bleu.corpus_score(lines(hypotheses), [lines(stream) for stream in references]).score


def assert_slopes(gradient, oracle, point, directions, tolerance):
    """The gradient agrees with the oracle's central differences, in random directions."""
    for step in 1e-6 * np.random.default_rng(0).standard_normal((directions, *point.shape)):
        slope = (oracle(point + step) - oracle(point - step)) / 2e-6
        assert np.sum(gradient * step) / 1e-6 == pytest.approx(slope, abs=tolerance)
