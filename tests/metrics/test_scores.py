import pytest

from tf_debleu.metrics.scores import Scorer, bleu_tokenizer, one_each


@pytest.mark.parametrize("references", [["a b", "c d"], [["a b", "c d"]]])
def test_references_nested_the_wrong_way_are_refused(references):
    with pytest.raises(ValueError, match=r"\[line\]\[reference\]"):
        Scorer("none").bleu("bleu", ["a b", "c d"], references)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["a dog runs .", "does it ?", "yes !"], "none"),
        (["A dog runs."], "13a"),
        (["Il court ?", "Il court\u00a0!", "Oui !"], "13a"),
        (["कुत्ता दौड़ता है।", "वह सोती है।", "क्या वह सोती है ?"], "13a"),
        (["개가 뛴다.", "비가 온다"], "13a"),
        (["Köpek koşuyor."], "13a"),
        (["الكلب يركض"], "13a"),
        (["狗在跑。"], "zh"),
        (["いぬがはしる。", "犬が走る。"], "char"),
        (["หมาวิ่งเร็ว", "OK ครับ"], "char"),
        (["ឆ្កែរត់"], "char"),
        (["ခွေးပြေးတယ်"], "char"),
    ],
)
def test_the_bleu_tokenizer_suits_the_text_and_a_perfect_output_scores_100(lines, expected):
    assert bleu_tokenizer(lines) == expected
    scores = Scorer(expected).translation(lines, one_each(lines))
    assert scores == pytest.approx({"bleu": 100, "chrf": 100, "length_ratio": 1})


def test_all_four_orders_count_wherever_the_references_have_them():
    scorer, outputs = Scorer("13a"), ["a b c", "d e"]
    assert scorer.bleu("long", outputs, [["a b c d"], ["d e"]]) == {"long": 0}
    short = scorer.bleu("short", outputs, [["a b c"], ["d x"]])["short"]
    assert short == pytest.approx(100 * (4 / 5 * 2 / 3 * 1 / 1) ** (1 / 3))
    assert "eff:no" in scorer.signatures["long"] and "eff:yes" in scorer.signatures["short"]
