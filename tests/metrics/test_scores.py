import pytest

from tf_debleu.metrics.scores import Scorer, bleu_tokenizer


@pytest.mark.parametrize("references", [["a b", "c d"], [["a b", "c d"]]])
def test_references_nested_the_wrong_way_are_refused(references):
    with pytest.raises(ValueError, match=r"\[line\]\[reference\]"):
        Scorer("none").bleu("bleu", ["a b", "c d"], references)


@pytest.mark.parametrize(
    ("line", "expected"), [("a dog runs .", "none"), ("A dog runs.", "13a"), ("狗在跑。", "zh")]
)
def test_the_bleu_tokenizer_suits_the_text(line, expected):
    assert bleu_tokenizer([line] * 3) == expected
