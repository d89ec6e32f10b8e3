import random

import numpy as np
import pytest

from tf_debleu.tasks.fluent.mined_pairs import mine_pairs

WORDS = [f"word{n}" for n in range(300)]


def topics(count, seed):
    draw = random.Random(seed)
    return [" ".join(draw.sample(WORDS, 6)) for _ in range(count)]


def mined(ours, theirs, most=1000):
    return mine_pairs(ours, theirs, most=most, random=np.random.default_rng(0))


def test_sentences_that_differ_only_in_style_are_found_among_others():
    pairs = [(f"prithee {topic} anon", f"please {topic} soon") for topic in topics(100, 0)]
    old = [x for x, _ in pairs] + [f"prithee {topic}" for topic in topics(50, 1)]
    new = [f"please {topic}" for topic in topics(200, 2)] + [x for _, x in pairs[::-1]] * 2

    found = mined(old, new)
    assert set(pairs) <= set(found)
    assert len(pairs) / len(found) > 0.8  # Some of the others resemble a line by chance.
    assert {pair[::-1] for pair in mined(new, old)} == set(found)
    assert len(mined(old, new, most=10)) <= 10


def test_the_order_of_words_tells_pairs_apart():
    named = [topic.split() for topic in topics(50, 0)]
    orders = [" ".join(order) for words in named for order in (words, words[::-1])]
    pairs = [(f"{topic} alas", f"{topic} sadly") for topic in orders]
    assert set(mined(*zip(*pairs, strict=True))) == set(pairs)


def test_styles_that_only_share_a_subject_have_none():
    assert mined([f"good {x}" for x in topics(300, 0)], [f"bad {x}" for x in topics(300, 1)]) == []


@pytest.mark.parametrize("theirs", [["other"], topics(20, 0)])
def test_too_few_lines_or_the_very_same_give_none(theirs):
    assert mined(topics(20, 0), theirs) == []
