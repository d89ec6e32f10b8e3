import random

import pytest

from tf_debleu.reports.differences import differences


@pytest.mark.parametrize(
    ("source", "output", "removed", "added"),
    [
        ("it was terrible .", "it was really great .", ["terrible"], ["really great"]),
        ("Luigi's was AWFUL, $45!", "Luigi's was GREAT, $45!", ["AWFUL"], ["GREAT"]),
        ("not good", "good", ["not"], []),
        ("the same", "the  same", [], []),
        ("", "new", [], ["new"]),
        ("这家餐厅很差。", "这家餐厅很好。", ["差"], ["好"]),
        ("खाना बुरा था", "खाना अच्छा था", ["बुरा"], ["अच्छा"]),
    ],
)
def test_only_changed_words_are_marked(source, output, removed, added):
    old, new = differences(source, output)
    assert [span.text for span in old if span.changed] == removed
    assert [span.text for span in new if span.changed] == added


def test_spans_join_back_into_the_text():
    rng = random.Random(0)
    for _ in range(200):
        texts = ["".join(rng.choices("ab  ,\t好", k=rng.randrange(15))) for _ in range(2)]
        assert ["".join(span.text for span in side) for side in differences(*texts)] == texts
