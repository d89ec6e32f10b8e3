from tf_debleu.tasks.style.corpus_stats import style_stats
from tf_debleu.tasks.translation.corpus_stats import pair_stats


def test_a_translators_stats_are_those_of_its_pairs():
    assert all(pair_stats(["Dr. No sat at a.org."] * 9, ["Dr. No saß bei a.org."] * 9).values())
    assert not any(pair_stats(["<H> Bo <R> age <T> 5"] * 9, ["This is Bo. He is 5."] * 9).values())


def test_a_rewriters_stats_are_those_of_its_styles():
    turkish = style_stats([["çay ılık."], ["çay iyi!"]])
    formality = style_stats([["gonna sit in it"], ["I will sit. Thank you."]])
    for name in ("turkic_case", "keeps_endings", "single_sentences"):
        assert turkish[name] and not formality[name]
