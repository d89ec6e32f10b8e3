import random

import pytest
import sacrebleu

from tf_debleu.metrics.significance import BleuCounter

_WORDS = random.Random(0)
LINES = [" ".join(f"w{_WORDS.randrange(50)}" for _ in range(10)) for _ in range(60)]
COUNTER = BleuCounter([[line] for line in LINES], "none")


def spoiled(rate, seed):
    rng = random.Random(seed)
    return [" ".join(w for w in line.split() if rng.random() > rate) for line in LINES]


def bleu(outputs):
    return sacrebleu.corpus_bleu(outputs, [LINES], tokenize="none").score


def test_the_gain_is_the_difference_of_sacrebleus_scores_averaged_over_seeds():
    ours, theirs = ([spoiled(rate, seed) for seed in (0, 1)] for rate in (0.1, 0.4))
    gain, low, high = COUNTER.gain(ours, theirs)
    assert gain == pytest.approx((sum(map(bleu, ours)) - sum(map(bleu, theirs))) / 2)
    assert 0 < low < gain < high


def test_references_may_differ_in_number():
    references = [[line, *[line[4:]] * (row % 2)] for row, line in enumerate(LINES)]
    sets = [LINES, [texts[1] if len(texts) > 1 else None for texts in references]]
    expected = sacrebleu.corpus_bleu(spoiled(0.2, 0), sets, tokenize="none").score
    assert BleuCounter(references, "none").bleu(spoiled(0.2, 0)) == pytest.approx(expected)


def test_systems_of_equal_quality_seldom_differ_beyond_noise():
    gains = [COUNTER.gain([spoiled(0.2, seed)], [spoiled(0.2, 99 + seed)]) for seed in range(20)]
    assert sum(gain.low <= 0 <= gain.high for gain in gains) >= 17
    assert COUNTER.gain([LINES], [LINES]) == (0, 0, 0)


def test_seeds_that_disagree_widen_the_interval():
    good, middling, bad = (spoiled(rate, 0) for rate in (0.05, 0.2, 0.4))
    assert COUNTER.gain([good], [middling]).is_beyond_noise
    assert not COUNTER.gain([good, good, bad], [middling] * 3).is_beyond_noise
