"""Which files of a folder are used, and what is said of the others."""

import json
import os
import zipfile

import pytest

from tf_debleu.corpora import load_labelled, load_parallel

SIZES = {"train": 8, "dev": 2, "test": 3}


def side(split, language):
    return [f"{split} {language} {n}." for n in range(SIZES[split])]


def pairs(split, suffix="csv"):
    rows = list(zip(side(split, "de"), side(split, "en"), strict=True))
    if suffix.startswith("json"):
        return [json.dumps({"translation": {"de": de, "en": en}}) for de, en in rows]
    return list(map(("," if suffix == "csv" else "\t").join, [("de", "en"), *rows]))


def text_files(pattern, splits=SIZES):
    return {pattern.format(s, lang): side(s, lang) for s in splits for lang in ("de", "en")}


@pytest.mark.parametrize(
    "files",
    [
        text_files("{}.{}.nltktok"),
        text_files("news.{}.{}.tok.bpe.txt"),
        text_files("{}_{}.txt"),
        text_files("{1}-{0}.txt"),
        text_files("{1}.{0}"),
        text_files("{}/{}"),
        text_files("corpus/{}.{}"),
        text_files("talks.de-en.{1}", ["train"]) | text_files("news{}2014.{}", ["dev", "test"]),
        {f"{split}set.csv": pairs(split) for split in SIZES},
        {f"{split}.txt": pairs(split, "tsv") for split in SIZES},
        {f"{split}.json": pairs(split, "json") for split in SIZES} | {"dataset_info.json": "{}"},
        {
            f"{split}.{suffix}": pairs(split, suffix)
            for split, suffix in zip(SIZES, ["csv", "jsonl", "tsv"], strict=True)
        },
        {
            "default/train/0000.jsonl": pairs("train", "jsonl")[:5],
            "default/train/0001.jsonl": pairs("train", "jsonl")[5:],
            "default/validation/0000.jsonl": pairs("dev", "jsonl"),
            "default/test/0000.jsonl": pairs("test", "jsonl"),
        },
        {
            "README.md": "",
            "data/train-00000-of-00002.jsonl": pairs("train", "jsonl")[:5],
            "data/train-00001-of-00002.jsonl": pairs("train", "jsonl")[5:],
            "data/validation-00000-of-00001.jsonl": pairs("dev", "jsonl"),
            "data/test-00000-of-00001.jsonl": pairs("test", "jsonl"),
        },
    ],
    ids=lambda files: list(files)[-1],
)
def test_every_layout_gives_the_same_splits_as_a_folder_or_zipped(files, write, tmp_path, capsys):
    folder = write({f"in/{name}": lines for name, lines in files.items()}) + "/in"
    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in files:
            archive.write(f"{folder}/{name}", name)
    for data in (folder, f"{folder}.zip"):
        corpus = load_parallel(data, "de", "en")
        for split in SIZES:
            assert getattr(corpus, split) == (side(split, "de"), side(split, "en"))
    assert "Left out" not in capsys.readouterr().out


@pytest.mark.parametrize("pattern", ["Books.de-en.{1}", "{1}.txt", "all.{1}.tok"])
def test_a_lone_pair_is_the_training_set(pattern, write, capsys):
    folder = write(text_files(pattern, ["train"]) | {"LICENSE": "free", "Makefile": "all:"})
    assert len(load_parallel(folder, "de", "en").train.sources) == 6
    assert load_labelled(folder).styles == ("de", "en")
    assert "as train." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("used", "others"),
    [
        (text_files("{}.{}"), ["extra.de", "test2016.de", "test2016.en", "train.csv", "train.zip"]),
        (text_files("{}.{}", ["train"]), ["out.de", "out.en", "test_input.de"]),
        (text_files("{}.{}", ["train"]), ["reference0.en", "test"]),
        ({"train.csv": pairs("train"), "test.csv": pairs("test")}, ["more.tsv", "test.json"]),
        ({"train.csv": pairs("train")}, ["test_a.csv", "test_b.csv"]),
        ({"stress-test.csv": pairs("train")}, ["notes.txt"]),
        ({"pairs.csv": pairs("train")}, ["a.txt", "b.txt", "pairs.xlsx", "test_scores.json"]),
    ],
)
def test_other_files_change_nothing_and_are_named(used, others, write, capsys):
    expected = load_parallel(write(used), "de", "en")
    folder = write({"test/x" if name == "test" else name: "junk" for name in others})
    assert load_parallel(folder, "de", "en") == expected
    assert f"Left out {', '.join(others)} in" in capsys.readouterr().out


@pytest.mark.parametrize(
    "names", [("train.csv", "train.jsonl"), ("a.csv", "b.tsv"), ("deu.txt", "fra.txt")]
)
def test_two_tables_for_one_split_need_a_choice(names, write, refusal):
    folder = write(dict.fromkeys(names, pairs("train", "tsv")))
    assert f"{', '.join(names)}. Which is meant?" in refusal(load_labelled, folder)


def test_held_out_text_that_is_also_in_train_is_counted(write, capsys):
    leaked = {f"test.{name}": [*side("train", name)[:2], "new"] for name in ("de", "en")}
    folder = write(text_files("{}.{}") | leaked)
    load_parallel(folder, "de", "en")
    load_labelled(folder)
    assert capsys.readouterr().out.splitlines() == [
        "2 of 3 test pairs are also in train.",
        "4 of 6 test sentences are also in train.",
    ]


def test_a_pipe_or_a_broken_zip_is_refused(write, refusal):
    folder = write({"data.zip": b"PK\x03\x04"})
    os.mkfifo(f"{folder}/pipe")
    assert "is a pipe" in refusal(load_labelled, f"{folder}/pipe")
    assert "pack it again" in refusal(load_labelled, f"{folder}/data.zip")
