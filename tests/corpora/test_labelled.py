import random

import pytest

from tf_debleu.corpora import load_labelled

TRAIN = {"bad": [f"bad {n}" for n in range(40)], "good": [f"good {n}" for n in range(40)]}
FILES = {f"train.{style}": lines for style, lines in TRAIN.items()}
HELD_OUT = {"dev.bad": ["d0"], "dev.good": ["d1"], "test.bad": ["a", "", "b"], "test.good": ["c"]}


def test_a_folder_with_prefixes_references_and_other_files(write):
    files = {f"x.{name.replace('dev', 'valid')}": v for name, v in (FILES | HELD_OUT).items()}
    files |= {"reference0.bad": "A\n\nB", "reference0.good": "C", "train.py": "", "README": ""}
    files |= {"reference1.bad": ["a\tAA", "", "b\tBB"], "reference1.good": ["c\tCC", ""]}
    messages = []
    corpus = load_labelled(write(files), notify=messages.append)
    assert (corpus.styles, corpus.train, messages) == (("bad", "good"), TRAIN, [])
    assert corpus.dev == {"bad": ["d0"], "good": ["d1"]}
    assert corpus.test == {"bad": ["a", "", "b"], "good": ["c"]}
    assert corpus.references == {"bad": [["A", "", "B"], ["AA", "", "BB"]], "good": [["C"], ["CC"]]}


def test_references_for_one_style_only_are_left_out_aloud(write, capsys):
    assert load_labelled(write(FILES | HELD_OUT | {"reference0.good": "C"})).references == {}
    assert "Left out reference0.good" in capsys.readouterr().out


def test_text_with_labels_equals_a_file_per_style(write, tmp_path):
    expected = load_labelled(write(FILES))
    for name in FILES:
        (tmp_path / name).unlink()
    texts = [line for pair in zip(*TRAIN.values(), strict=True) for line in pair]
    labels = ["bad", "Good", " BAD", "good "] * 20
    assert load_labelled(write({"train.text": texts, "train.labels": labels})) == expected


def test_blank_training_lines_are_counted_and_spacing_is_made_plain(write, capsys):
    corpus = load_labelled(write(FILES | HELD_OUT | {"train.bad": "a\tb\r\n\n \n c\rd\xa0 e \n\n"}))
    assert corpus.train["bad"] == ["a b", "c d e"]
    assert "Dropped 2 blank train lines" in capsys.readouterr().out


def test_a_lone_no_break_space_stays_and_leaves_the_hash_as_it_was(write):
    line = "10\u202f000\xa0€"
    kept, plain = (
        load_labelled(write(FILES | HELD_OUT | {"train.bad": text})) for text in (line, "10 000 €")
    )
    assert kept.train["bad"] == [line] and kept.hashes == plain.hashes


def test_cut_splits_are_repeatable_and_share_nothing_with_train(write, capsys):
    both = [f"neutral {n}" for n in range(200)]
    folder = write({name: (lines + both) * 3 for name, lines in FILES.items()})
    corpus = load_labelled(folder)
    train, dev, test = (
        {line for lines in split.values() for line in lines}
        for split in (corpus.train, corpus.dev, corpus.test)
    )
    assert len(dev) > 20 and len(test) > 20 and not (train & dev or train & test or dev & test)
    assert train | dev | test == {*both, *TRAIN["bad"], *TRAIN["good"]}
    assert f"no test split, so {len(test)} sentences were cut" in capsys.readouterr().out
    random.seed(1)
    assert load_labelled(folder) == corpus


def test_a_changed_line_changes_the_hash_of_its_split_alone(write):
    before = load_labelled(write(FILES | HELD_OUT)).hashes
    after = load_labelled(write({"dev.bad": ["other"]})).hashes
    assert [split for split in before if before[split] != after[split]] == ["dev"]


def test_labels_become_distinct_file_names(write):
    labels = ["../Up", "<3", ">3", "very good", "1.0", "1", "-1", "अच्छा"] * 5
    corpus = load_labelled(write({"train.text": list(range(40)), "train.labels": labels}))
    assert set(corpus.styles) == {"..%2Fup", "%3C3", "%3E3", "very_good", "1", "-1", "अच्छा"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": "hello"}, "no training files"),
        ({"train.bad": TRAIN["bad"]}, "only the style 'bad'"),
        (FILES | {"train.bad": "\n"}, "train.bad is empty"),
        (FILES | {"train.bad": ["same"] * 9}, "too few different sentences (1)"),
        (FILES | {"test.bad": "a"}, "no test.good"),
        (FILES | {"old.train.bad": "a"}, "could both be train.bad"),
        (FILES | HELD_OUT | {"reference0.bad": "A", "reference0.good": "C"}, "has 1 lines but"),
        ({"train.text": "a"}, "only one of train.text and train.labels"),
        ({"train.text": list("abc"), "train.labels": list("01")}, "train.text has 3 lines"),
        ({"train.text": list("abc"), "train.labels": list("012")}, "one sentence for each label"),
        ({"train.text": list("ab"), "train.labels": ["0", "x" * 101]}, "longer than 100 bytes"),
        ({"train.text": list(range(257)), "train.labels": list(range(257))}, "more than 256"),
        # The text, which would be refused too, is never read.
        ({"train.text": "\0", "train.labels": list(range(3000))}, "more than 256"),
    ],
)
def test_bad_folders_are_refused(files, cause, write, refusal):
    assert cause in refusal(load_labelled, write(files))


@pytest.mark.parametrize("data", ["", "yelpp", "multi30k", "~nobody-at-all/x"])
def test_a_missing_path_lists_the_choices(data, refusal):
    assert "does not exist. Give a folder, a table, or yelp" in refusal(load_labelled, data)
