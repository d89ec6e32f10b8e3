"""Several references for a source, in each way that people store them, and data in memory."""

import json

import pytest

from tf_debleu.corpora import load_labelled, load_parallel
from tf_debleu.corpora.memory import from_memory

POOLS = {"eins": ["one", "a single"], "zwei": ["two"], "drei": ["three", "a trio", "3"]}
TRAIN = {"de": [f"de {n}" for n in range(20)], "en": [f"en {n}" for n in range(20)]}
ROWS = [(source, target) for source, pool in POOLS.items() for target in pool]
TRAIN_FILES = {f"train.{language}": lines for language, lines in TRAIN.items()}


def json_lines(pairs):
    return [json.dumps({"de": source, "en": target}) for source, target in pairs]


def nth(index):
    return [(pool + [""] * 2)[index] for pool in POOLS.values()]


@pytest.mark.parametrize(
    "files",
    [
        TRAIN_FILES
        | dict(zip(["test.de", "test.en"], map(list, zip(*ROWS, strict=True)), strict=True)),
        TRAIN_FILES | {"test.de": [*POOLS]} | {f"reference{n}.en": nth(n) for n in range(3)},
        TRAIN_FILES
        | {
            "test.de": [*POOLS],
            "test.en": nth(0),
            "reference0.en": nth(1),
            "reference1.en": nth(2),
        },
        {
            "train.jsonl": json_lines(zip(*TRAIN.values(), strict=True)),
            "test.jsonl": json_lines(POOLS.items()),
        },
    ],
)
def test_rows_reference_files_and_lists_give_the_same_references(files, write):
    sources, references, *_ = load_parallel(write(files), "de", "en").segments["test"]
    assert dict(zip(sources, references, strict=True)) == POOLS


def test_a_list_in_train_is_a_row_for_each_reference():
    held_out = {"de": ["x"], "en": ["y"]}
    data = {"train": {"de": POOLS.keys(), "en": POOLS.values()}, "dev": held_out, "test": held_out}
    assert list(zip(*load_parallel(from_memory(data), None, None).train, strict=True)) == ROWS


def test_a_source_that_is_cut_for_testing_takes_all_its_references_along():
    rows = [{"de": f"de {n}", "en": f"en {n} {k}"} for n in range(60) for k in range(3)]
    corpus = load_parallel(from_memory(rows), None, None)
    sources, references, *_ = corpus.segments["test"]
    assert references == [[f"en {source[3:]} {k}" for k in range(3)] for source in sources]
    assert sources and not set(sources) & set(corpus.train.sources)


def test_columns_in_memory_are_the_same_data_as_files(write):
    messy = {"de": [f" {line}\t" for line in TRAIN["de"]], "en": TRAIN["en"]}
    messy = {"de": [*messy["de"], "blank"], "en": [*messy["en"], float("nan")]}
    in_memory = load_parallel(from_memory(messy), None, None)
    assert in_memory.hashes == load_parallel(write(TRAIN_FILES), "de", "en").hashes


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"de": "eins", "en": "one"}, "no list under 'de'"),
        ({"de": [b"eins"], "en": ["one"]}, "holds bytes"),
        (["eins", "zwei"], "no rows with named columns"),
        (7, "no rows with named columns"),
    ],
)
def test_memory_that_is_no_table_is_refused(data, cause, refusal):
    assert cause in refusal(from_memory, data)


@pytest.mark.parametrize(
    "line",
    [
        "{source}\t{rewrite}\t1",
        "{n}\t{source}\t{rewrite}",
        "{source}\tpolite\t{rewrite}",
        "{rewrite}\tpolite",
        "{rewrite}\t{source}",
        "other {source}\t{rewrite}\t",
    ],
)
def test_the_rewrite_is_found_among_a_reference_files_columns(line, write):
    sources, rewrites = [f"in {n}" for n in range(12)], ["", *(f"out {n}" for n in range(11))]
    lines = [line.format(source=sources[n], rewrite=rewrites[n], n=n) for n in range(12)]
    files = {"train": TRAIN["de"], "test": sources, "reference": lines}
    folder = write({f"{name}.{style}": files[name] for name in files for style in "01"})
    assert load_labelled(folder).references["0"] == [rewrites]


def test_the_texts_beside_a_source_are_its_references_but_a_style_has_one(write, refusal):
    line = "Eins!\tone\ta single"
    folder = write(TRAIN_FILES | {"test.de": "eins !", "reference0.en": line})
    assert load_parallel(folder, "de", "en").segments["test"].references == [["one", "a single"]]
    write({"test.en": "one", "reference0.de": line})
    assert "reference0.de has 3 columns" in refusal(load_labelled, folder)


def test_a_rewrite_that_never_varies_is_no_label(write):
    sources = [f"neu {n}" for n in range(20)]
    lines = [f"{source}\tthe same" for source in sources]
    folder = write(TRAIN_FILES | {"test.de": sources, "reference0.en": lines})
    assert load_parallel(folder, "de", "en").segments["test"].references == [["the same"]] * 20


@pytest.mark.parametrize(
    ("sources", "references"), [("x.test.orig", "x.test.simp.{}"), ("test.src", "test.ref{}")]
)
def test_numbered_files_are_references(sources, references, write, pairs_in):
    folder = write({sources: [*POOLS]} | {references.format(n): nth(n) for n in range(3)})
    assert pairs_in(folder) == [(source, *pool) for source, pool in POOLS.items()]


def test_numbered_references_may_stand_beside_a_plain_training_set(write):
    files = {"test.de": [*POOLS]} | {f"test.en.{n}": nth(n) for n in range(3)}
    corpus = load_parallel(write(TRAIN_FILES | files | {"train.de.orig": "old"}), "de", "en")
    assert corpus.segments["test"].references == list(POOLS.values())
