import pytest

from tf_debleu.corpora import load_parallel
from tf_debleu.corpora.memory import from_memory

FILES = {
    "train.de": ["eins", "", "drei", "vier", "fünf"],
    "train.en": ["one", "two", "three", " ", "five"],
    "train.fr": ["not", "aligned"],
    "valid.de-en.de": ["sechs"],
    "valid.de-en.en": ["six"],
    "test.de": ["sieben", "", "neun"],
    "test.en": ["seven", "eight", ""],
}


def test_blank_sides_drop_training_pairs_and_never_test_lines(write, capsys):
    corpus = load_parallel(write(FILES), "DE", "en")
    assert (corpus.source, corpus.target) == ("de", "en")
    assert corpus.train == (["eins", "drei", "fünf"], ["one", "three", "five"])
    assert corpus.dev == (["sechs"], ["six"])
    assert corpus.test == (FILES["test.de"], FILES["test.en"])
    assert "Dropped 2 train pairs" in capsys.readouterr().out


@pytest.mark.parametrize("ending", [[], ["", "", ""]])
def test_unequal_files_stop_with_both_names_and_counts(ending, write, refusal):
    folder = write({"train.de": [*range(10), *ending], "train.en": list(range(11))})
    message = refusal(load_parallel, folder, "de", "en")
    assert "train.de has 10 lines" in message and "train.en has 11" in message


def test_cut_pairs_stay_aligned_and_only_their_sources_leave_train(write, capsys):
    pairs = [(f"s{n % 300}", f"t{n % 200}") for n in range(600)]
    sources, targets = map(list, zip(*pairs, strict=True))
    corpus = load_parallel(write({"train.de": sources, "train.en": targets}), "de", "en")
    for held_out in (corpus.dev, corpus.test):
        assert len(held_out.sources) == 15
        assert not set(held_out.sources) & set(corpus.train.sources)
    assert len(corpus.train.sources) == 600 - 2 * 30
    for split in (corpus.train, corpus.dev, corpus.test):
        assert set(zip(*split, strict=True)) <= set(pairs)
    assert not set(corpus.dev.sources) & set(corpus.test.sources)
    assert capsys.readouterr().out.count("15 pairs were cut from train") == 2


@pytest.mark.parametrize(
    ("source", "target"), [(None, None), ("de", None), ("de", "de"), ("x", "en")]
)
def test_missing_or_wrong_languages_list_those_found(source, target, write, refusal):
    assert "two of: de, en, fr." in refusal(load_parallel, write(FILES), source, target)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train.de": "a"}, "two languages"),
        ({"train.de": "", "train.en": ""}, "no train pair"),
        ({"train.de": "a", "train.en": "b"}, "too few"),
        (FILES | {"test.de": "", "test.en": ""}, "no test pair"),
    ],
)
def test_bad_folders_are_refused(files, cause, write, refusal):
    assert cause in refusal(load_parallel, write(files), "de", "en")


def test_a_folder_that_holds_one_table_is_that_table(tmp_path):
    table = tmp_path / "pairs.csv"
    table.write_text("source,target\n" + "".join(f"in {n},out {n}\n" for n in range(60)))
    of_folder, of_table = (load_parallel(str(path), None, None) for path in (tmp_path, table))
    assert of_folder.hashes == of_table.hashes


def test_sources_without_a_reference_are_counted_aloud(capsys):
    rows = [{"source": "a", "target": "b"}]
    data = {"train": rows, "dev": rows, "test": [*rows, {"source": "c", "target": []}]}
    load_parallel(from_memory(data), None, None)
    assert "1 test sources have no reference" in capsys.readouterr().out


def test_odd_cells_in_memory_are_blank_or_mended():
    class Undecided:
        """Like pandas's NA."""

        def __eq__(self, other):
            return self

        def __bool__(self):
            raise TypeError

    rows = [{"source": "a\ud800", "target": "b", "more": {1: 2}}, {"source": Undecided()}]
    corpus = load_parallel(from_memory(dict.fromkeys(("train", "dev", "test"), rows)), None, None)
    assert (list(corpus.train.sources), list(corpus.train.targets)) == (["a?"], ["b"])
