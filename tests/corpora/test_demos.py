import re
from collections import Counter

from tf_debleu.corpora import load_labelled, load_parallel


def test_review_references_change_only_words_that_belong_to_one_style(capsys):
    corpus = load_labelled(None)
    assert "demo" in capsys.readouterr().out
    assert corpus == load_labelled(None)
    words = {style: Counter(" ".join(lines).split()) for style, lines in corpus.train.items()}
    for style, other in (corpus.styles, corpus.styles[::-1]):
        for line, rewrite in zip(corpus.test[style], corpus.references[style][0], strict=True):
            pairs = zip(line.split(), rewrite.split(), strict=True)
            changes = [(old, new) for old, new in pairs if old != new]
            assert changes and rewrite not in corpus.train[other]
            for old, new in changes:
                assert words[style][old] > 20 and not words[other][old]
                assert words[other][new] > 20 and not words[style][new]


def test_reviews_are_short_distinct_and_hold_some_unseen_words():
    corpus = load_labelled(None)
    train, dev, test = (
        s["negative"] + s["positive"] for s in (corpus.train, corpus.dev, corpus.test)
    )
    assert len({*train, *dev, *test}) == len(train + dev + test) == 6400
    assert all(4 <= len(line.split()) <= 12 and line.islower() for line in train)
    for pattern in (r"the food was \w+ \.", r"the \w+ was terrible \."):
        assert any(re.fullmatch(pattern, line) for line in corpus.train["negative"])
    assert set(" ".join(test).split()) - set(" ".join(train).split())


def test_translations_are_distinct_and_use_only_words_seen_in_training(capsys):
    corpus = load_parallel(None, None, None)
    assert "demo" in capsys.readouterr().out
    assert (corpus.source, corpus.target) == ("en", "de")
    assert load_parallel(None, "de", None).test == corpus.test[::-1]
    for train, dev, test in zip(corpus.train, corpus.dev, corpus.test, strict=True):
        assert len({*train, *dev, *test}) == 6400
        assert all(line[0].isupper() and line[-1] in ".?" for line in train)
        assert set(" ".join(test).split()) <= set(" ".join(train).split())
