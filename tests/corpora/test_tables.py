import csv
import gzip
import io
import json
import unicodedata

import pytest

from tf_debleu.corpora import load_labelled, load_parallel

ROWS = [[f'"café" {n}, but; why', ("bad", "good")[n % 2]] for n in range(10)]


def table(rows=ROWS, header=("text", "label"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


FORMS = {
    "commas.csv": table(),
    "semicolons.csv": table(delimiter=";"),
    "tabs.tsv": table(delimiter="\t").encode("utf-16"),
    "unquoted.tsv": ["text\tlabel", *map("\t".join, ROWS)],
    "breaks.csv": table([[text.replace(" but", "\nbut"), label] for text, label in ROWS]),
    "empty_rows.csv": table([[], *ROWS[:4], ["", ""], [], *ROWS[4:], []]),
    "title.csv": "Reviews, all of them\r\nMay;\r\n\r\n" + table(delimiter=";"),
    "case.csv": table([[text, label.upper()] for text, label in ROWS], ["Text", " LABEL"]),
    "more_columns.csv": table([[1, label, text] for text, label in ROWS], ["", "style", "review"]),
    "any_label_name.csv": table(header=["sentence", "mood"]),
    "joined.csv.gz": gzip.compress((table(ROWS[:5]) + table(ROWS[5:])).encode()),
    "records.jsonl": ["", *(json.dumps({"Text": text, "label": label}) for text, label in ROWS)],
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_corpus_of_plain_files(name, write):
    files = {f"train.{style}": [t for t, s in ROWS if s == style] for style in ("bad", "good")}
    folder = write(files | {name: FORMS[name]})
    assert load_labelled(f"{folder}/{name}") == load_labelled(folder)


@pytest.mark.parametrize("name", ["commas.csv", "records.jsonl"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("cp1252"),
        lambda text: gzip.compress(f"{text}\n \n".encode("utf-16")),
        lambda text: unicodedata.normalize("NFD", text).rstrip(),
    ],
)
def test_a_table_may_be_saved_in_any_way(name, save, write):
    records = (json.dumps({"text": t, "label": label}, ensure_ascii=False) for t, label in ROWS)
    text = table(lineterminator="\n") if name.endswith("csv") else "\n".join(records)
    folder = write({"clean.csv": table(), name: save(text)})
    assert load_labelled(f"{folder}/{name}") == load_labelled(f"{folder}/clean.csv")


def test_flags_settle_which_columns_are_meant(write, refusal):
    path = write({"t.csv": table([["x", *row] for row in ROWS], ["text", "My Words", "mood"])})
    path += "/t.csv"
    assert "text, my_words, mood. Choose one with --label_column" in refusal(load_labelled, path)
    assert "no column 'z'" in refusal(load_labelled, path, text_column="z")
    assert "the same" in refusal(load_labelled, path, text_column="mood", label_column="Mood")
    corpus = load_labelled(path, text_column="My Words", label_column="mood")
    assert corpus.styles == ("bad", "good") and "café" in corpus.train["bad"][0]


def test_splits_come_from_a_column_or_from_file_names(write):
    splits = {"train": ROWS[:6], "valid": ROWS[6:8], "test": ROWS[8:]}
    rows = [[*row, split] for split, its_rows in splits.items() for row in its_rows]
    files = {f"{split}.csv": table(its_rows) for split, its_rows in splits.items()}
    folder = write(files | {"all.csv": table(rows, ["text", "label", "split"])})
    corpus = load_labelled(folder)
    assert corpus.test == {"bad": [ROWS[8][0]], "good": [ROWS[9][0]]}
    assert load_labelled(f"{folder}/all.csv") == corpus


def test_rows_without_a_label_are_dropped_aloud(write, capsys):
    corpus = load_labelled(write({"t.csv": table([*ROWS, ["Total"], ["x", ""]])}) + "/t.csv")
    assert corpus.styles == ("bad", "good")
    assert "Dropped 2 train lines that have no label" in capsys.readouterr().out


def test_a_column_per_language(write, refusal):
    pairs = [(f"Nr. {n}, ja", f"no. {n}") for n in range(9)]
    files = {"train.de": [de for de, _ in pairs], "train.en": [en for _, en in pairs]}
    files["t.csv"] = "Pairs\n" + table([pair[::-1] for pair in pairs], ["EN", "de"])
    files["t.jsonl"] = [json.dumps({"translation": {"de": de, "en": en}}) for de, en in pairs]
    folder = write(files)
    for name in ("t.csv", "t.jsonl"):
        assert load_parallel(f"{folder}/{name}", "de", "en") == load_parallel(folder, "de", "en")
    assert "two of: en, de." in refusal(load_parallel, f"{folder}/t.csv", None, None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("just a sentence\n", "is not a table"),
        ("text,label\n", "no labelled training sentences"),
        ("id,label\n1,a\n2,b\n", "no clear text column; its header has: id, label"),
        # The last row is never reached.
        (["text,label", *(f"a,{n}" for n in range(3000)), "a,b,c"], "more than 256 different"),
        ("text,label,text\na,b,c\n", "two columns named text"),
        ("text,label\nok,a\nwell, no,b\n", "line 3, has 3 cells"),
        ('text,label\nok,a\n"open,b\nmore,a\n', "line 3, has a quote that is not closed"),
        ("text,label,split\nok,a,later\n", "'later' in its split column"),
        ("text,label,split\nok,,test\n", "no label for the test sentence 'ok'"),
        ('{"text": "a", "label": 0}\n[1]\n', "line 2, is not a valid JSON object"),
        ('{"text": "\\ud83d", "label": 0}\n', "line 1, is not a valid JSON object"),
        ('{"text": "a", "label": [0, 1]}\n', "a list under label"),
    ],
)
def test_bad_tables_are_refused(content, cause, write, refusal):
    assert cause in refusal(load_labelled, write({"table": content}) + "/table")
