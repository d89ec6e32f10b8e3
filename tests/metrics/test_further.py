"""TER, ROUGE, SARI and GLEU."""

import pytest

from tf_debleu.metrics.edits import gleu, sari
from tf_debleu.metrics.further import further_scores
from tf_debleu.metrics.scores import Scorer


def score(metric, source, output, *references):
    return metric([source.split()], [output.split()], [[text.split() for text in references]])


def test_sari_is_the_mean_f1_of_adding_keeping_and_deleting():
    # Against 2 x (a b), the references keep "a" twice and "b" once, and add "c" and "a c".
    words, pairs = 2 / 3 + 2 * 2 / (2 + 3) + 2 * 1 / (2 + 1), 2 / 3 + 0 + 2 * 1 / (2 + 1)
    assert score(sari, "a b", "a c d", "a c", "a b") == pytest.approx(100 * (words + pairs) / 12)


def test_gleu_charges_for_what_is_left_uncorrected():
    source, reference = "he go to the old school each day", "he goes to the old school each day"
    precisions = (7 - 1) / 8 * (5 - 2) / 7 * (4 - 2) / 6 * (3 - 2) / 5
    assert score(gleu, source, source, reference) == pytest.approx(100 * precisions**0.25)
    assert score(gleu, source, "", reference) == 0


def test_a_reference_that_comes_three_times_of_four_is_drawn_as_often():
    good, unrelated = "a b c d e", "v w x y z"
    assert score(gleu, "a", good, good, unrelated, good, good) == pytest.approx(75, abs=4)


@pytest.mark.parametrize(
    ("tokenize", "source", "reference"),
    [
        ("13a", "Наш кот очень долго спал там", "Наш кот очень долго ел рыбу дома"),
        ("zh", "我的猫在家里睡觉", "我的猫在外面吃鱼"),
        ("char", "ねこがいえでねている", "ねこがいえにさかなをもつ"),
    ],
)
def test_any_script_is_scored_by_its_own_words(tokenize, source, reference):
    scorer = Scorer(tokenize, {"ter", "rouge", "sari", "gleu"})
    perfect, copied = (
        further_scores(scorer, [source], [x], [[reference]]) for x in (reference, source)
    )
    assert perfect.pop("ter") == 0 and perfect == pytest.approx(dict.fromkeys(perfect, 100))
    assert all(0 < copied[name] < 100 for name in ("ter", "rouge_1", "rouge_2", "rouge_l", "sari"))
