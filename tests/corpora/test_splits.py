"""Which rows are held out, and what is said of every row."""

import random
import re

import pytest

from tf_debleu.corpora import load_labelled, load_parallel
from tf_debleu.corpora.memory import from_memory


def rows(numbers):
    return [{"de": f"Zeile {n}", "en": f"line {n % 7}"} for n in numbers]


def load(data, **options):
    return load_parallel(from_memory(data), "de", "en", **options)


def sources(corpus):
    return [set(pairs.sources) for pairs in (corpus.train, corpus.dev, corpus.test)]


@pytest.mark.parametrize("seed", range(10))
def test_an_edit_moves_no_more_rows_than_it_touches(seed):
    rng = random.Random(seed)
    numbers = rng.sample(range(10**6), 1000)
    before = sources(load(rows(numbers)))
    assert list(map(len, before)) == [900, 50, 50]
    assert sources(load(rows(rng.sample(numbers, 1000)))) == before
    after = sources(load(rows([*numbers[3:], -1, -2, -3])))
    assert all(len(new - old) <= 6 for old, new in zip(before, after, strict=True))
    assert not before[1] & after[2] and not before[2] & after[1]


def test_at_most_a_thousand_sources_are_held_out():
    assert list(map(len, sources(load(rows(range(21_000)))))) == [19_000, 1000, 1000]


def test_a_sentence_keeps_its_split_when_a_styles_file_is_shuffled():
    labelled = [{"text": f"text {n}", "label": n % 2} for n in range(200)]
    first, second = (load_labelled(from_memory(x)).test for x in (labelled, labelled[::-1]))
    assert first == {style: lines[::-1] for style, lines in second.items()}


@pytest.mark.parametrize("seed", range(20))
def test_the_counts_add_up_to_the_rows_that_were_given(seed, capsys):
    rng = random.Random(seed)
    data = {"train": rows(rng.choices(range(150), k=200)) + [{"de": "allein"}] * rng.randrange(3)}
    data |= {split: rows(range(145, 160)) for split in rng.sample(["dev", "test"], seed % 2)}
    corpus = load(data, seen=load(rows(range(155, 190))).trained_on())
    total, *parts = map(int, re.findall(r"\d+", corpus.notes[0]))
    assert total == sum(parts) == sum(map(len, data.values()))
    assert parts[:3] == [len(pairs.sources) for pairs in (corpus.train, corpus.dev, corpus.test)]
    printed = capsys.readouterr().out
    assert all(note in printed for note in corpus.notes)


def test_every_overlap_is_counted():
    reworded = [row | {"en": "other"} for row in rows(range(2, 5))]
    data = {"train": rows(range(5)), "dev": rows([8, 9]), "test": rows([0, 8, 9]) + reworded}
    assert load(data).notes[1:] == [
        "1 of 6 test pairs are also in train.",
        "4 of 6 test sources are also in train.",
        "2 of 6 test pairs are also in dev.",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_later_run_tests_on_nothing_that_was_trained_on_and_can_repeat_its_split(seed):
    rng, seen, trained = random.Random(seed), None, set()
    for first in (0, 20, 40):
        data = {"train": rows(rng.sample(range(first, first + 300), rng.randrange(200, 300)))}
        data |= {s: rows(rng.sample(range(600), 30)) for s in rng.sample(["dev", "test"], seed % 2)}
        corpus = load(data, seen=seen)
        train, _, test = sources(corpus)
        assert test and not test & (trained - train if "test" in data else trained)
        seen, trained = corpus.trained_on(), trained | train
        assert load(data, seen=seen) == corpus


def test_data_that_was_all_trained_on_has_nothing_to_test(refusal):
    held_out = {"dev": rows([-1]), "test": rows([-2])}
    seen = load({"train": rows(range(50))} | held_out).trained_on()
    assert "no source to test on" in refusal(load, rows(range(50)), seen=seen)
    assert "only test sources" in refusal(
        load, {"train": rows([60, 61]), "test": rows([1])}, seen=seen
    )
    corpus = load({"train": rows(range(50)), "test": rows([-2])}, seen=seen)
    assert "--init_from trained on 2 of 2 dev sources." in corpus.notes


def test_a_training_files_split_column_is_obeyed_but_not_a_dev_files(write):
    marked = ["de,en,split", "a,A,train", "b,B,", "c,C,Test_seen"]
    corpus = load_parallel(
        write({"train.csv": marked, "dev.csv": [marked[0], "d,D,train"]}), "de", "en"
    )
    assert sources(corpus) == [{"a", "b"}, {"d"}, {"c"}]


@pytest.mark.parametrize("hidden", [-1, None])
def test_a_test_split_whose_labels_are_hidden_gives_way_to_one_that_is_cut(hidden):
    train = [{"text": f"text {n}", "label": n % 2} for n in range(40)]
    corpus = load_labelled(
        from_memory({"train": train, "test": [{"text": "new", "label": hidden}]})
    )
    assert corpus == load_labelled(from_memory(train))
    assert corpus.notes[0].endswith("Left out: 1 without a label.")


def test_minus_one_is_a_style_if_train_has_it():
    labelled = [{"text": f"text {n}", "label": n % 2 * 2 - 1} for n in range(8)]
    corpus = load_labelled(from_memory({"train": labelled[2:], "test": labelled[:2]}))
    assert corpus.test == {"-1": ["text 0"], "1": ["text 1"]}


@pytest.mark.parametrize(
    "line", ["Terms &amp; conditions", "Click &quot;Save&quot;.", "<a title='x'> a &quot; b </a>"]
)
def test_the_entities_of_html_are_not_moses_escapes(line, write, pairs_in):
    assert pairs_in(write({"test.de": line, "test.en": line}), "de", "en") == [(line, line)]


def test_a_styles_sentences_and_rewrites_lose_their_escapes(write):
    lines = [f"it &apos;s {n} ." for n in range(9)]
    files = {
        f"{name}.{style}": lines
        for name in ("train", "dev", "test", "reference0")
        for style in "ab"
    }
    corpus = load_labelled(write(files))
    assert corpus.train["a"][0] == corpus.references["b"][0][0] == "it 's 0 ."
