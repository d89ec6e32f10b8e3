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
    "headerless.txt": list(map("\t".join, ROWS)),
    "label_first.csv": table([row[::-1] for row in ROWS[1:]], ROWS[0][::-1]),
    "array.json": json.dumps([{"text": text, "label": label} for text, label in ROWS], indent=1),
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
        ("text,\nok,a\n", "its header has: text. Column 2 has no name"),
        ("1,so it is.,a\n2,it is not.,b\n", "1, 2, 3. It has no header"),
        ('[{"text": "a"},\n{"text"}]', "line 2, is not a valid JSON object"),
        (json.dumps([{"text": "a" * 100_001, "label": 0}]), "longer than 100,000"),
        ("text,label\nok,a\nwell, no,b\n", "line 3, has 3 cells"),
        ('text,label\nok,a\n"open,b\nmore,a\n', "line 3, has a quote that is not closed"),
        ("text,label,split\nok,a,later\n", "'later' in its split column"),
        ("text,label,split\nok,,test\n", "no label for the test sentence 'ok'"),
        ('{"text": "a", "label": 0}\n[1]\n', "line 2, is not a valid JSON object"),
        ('{"text": "\\ud83d", "label": 0}\n', "line 1, is not a valid JSON object"),
        ('{"text": "a", "label": [0, 1]}\n', "a list under label"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_tables_are_refused(content, cause, write, refusal):
    assert cause in refusal(load_labelled, write({"table": content}) + "/table")


def everything(corpus):
    """Style -> the sorted sentences of all splits."""
    return {s: sorted(corpus.train[s] + corpus.dev[s] + corpus.test[s]) for s in corpus.styles}


@pytest.mark.parametrize(
    "quoted",
    [
        [('"Stay away', "bad"), ("no more", "bad"), ('a 9"', "good")],
        [('"Stay away', "bad"), ('a pie of 9"', "good")],
        [('"Stay away', "bad"), ("never closed", "good")],
    ],
)
def test_stray_quotes_in_tsv_swallow_no_row(quoted, write, capsys):
    rows = [(f"plain {n}", label) for n, (_, label) in enumerate(ROWS)] + quoted
    path = write({"t.tsv": ["text\tlabel", *map("\t".join, rows)]}) + "/t.tsv"
    expected = {style: sorted(t for t, s in rows if s == style) for style in ("bad", "good")}
    assert everything(load_labelled(path)) == expected
    assert "line 12, has a quote" in capsys.readouterr().out


def test_a_quoted_tsv_cell_may_hold_lines_with_tabs(write):
    steps = ["Steps:\n1.\tStir\n2.\tBake", "Schritte:\n1.\tRühren\n2.\tBacken"]
    path = write({"train.tsv": table([steps], ["en", "de"], delimiter="\t")})
    write(dict.fromkeys(["dev.csv", "test.csv"], "en,de\na,b"))
    train = load_parallel(path, "en", "de").train
    assert train == (["Steps: 1. Stir 2. Bake"], ["Schritte: 1. Rühren 2. Backen"])


def test_a_quote_that_may_swallow_csv_rows_is_pointed_out(write, capsys):
    real = table([*ROWS, ["Well, it\nwas, too", "bad"]])
    load_labelled(write({"t.csv": real}))
    assert "opens a quote" not in capsys.readouterr().out
    load_labelled(write({"t.csv": real + '"Stay away,bad\na pie of 9",good\n'}))
    assert "line 14, opens a quote" in capsys.readouterr().out


def test_inner_fields_of_one_name_are_chosen_by_their_dotted_names(write, refusal):
    records = [{"post": {"text": t}, "answer": {"text": "ok"}, "a": {"label": s}} for t, s in ROWS]
    folder = write({"t.jsonl": list(map(json.dumps, records)), "t.csv": table()})
    assert "post.text and answer.text" in refusal(load_labelled, f"{folder}/t.jsonl")
    chosen = load_labelled(f"{folder}/t.jsonl", text_column="post.text", label_column="a.label")
    assert chosen == load_labelled(f"{folder}/t.csv")


def test_nan_is_blank_and_other_marks_of_a_missing_value_are_pointed_out(write, capsys):
    rows = [*ROWS, *[["x", float("nan")], [float("nan"), "bad"]] * 3]
    folder = write({"t.jsonl": [json.dumps({"text": t, "label": s}) for t, s in rows]})
    write({"clean.csv": table(), "nan.csv": table([*ROWS, ["x", "nan"], ["NaN", "bad"]])})
    for name in ("t.jsonl", "nan.csv"):
        assert load_labelled(f"{folder}/{name}") == load_labelled(f"{folder}/clean.csv")
    write({"na.csv": table([*ROWS, *([f"s {n}", ("NA", "NULL")[n % 2]] for n in range(8))])})
    assert "na" in load_labelled(f"{folder}/na.csv").styles
    assert "cells that read NA, NULL" in capsys.readouterr().out


def test_equal_numbers_are_one_style_in_every_split(write):
    labels = ["2.50", "2.5", "+1", "1.0", "0.70", "2,500"]
    rows = [[f"s {n}", label] for n, label in enumerate(labels * 3)]
    test = [["a", "25e-1"], ["b", "1"], ["c", "0.700"]]
    corpus = load_labelled(write({"train.csv": table(rows), "test.csv": table(test)}))
    # A spelling with no shorter rival stays, as stored runs have it.
    assert corpus.test == {"0.70": ["c"], "1": ["b"], "2.5": ["a"]}


@pytest.mark.parametrize(
    "line",
    ["{en}\t{de}", "{en}\t{de}\tCC-BY 2.0 (France) #{n}", "{n}\t{en}\t1{n}\t{de}", "{en};{de}"],
)
@pytest.mark.parametrize("form", ["Go {}.", "word{}", '"Go", said {}'])
def test_pairs_need_no_header(line, form, write, capsys):
    en, de = ([form.format(f"{side}{n}") for n in range(9)] for side in "ed")
    quote = str if "\t" in line else lambda text: table([], [text], lineterminator="")
    lines = [line.format(en=quote(en[n]), de=quote(de[n]), n=n) for n in range(9)]
    folder = write({"train.en": en, "train.de": de, "deu.txt": lines})
    corpus = load_parallel(f"{folder}/deu.txt", None, None)
    assert corpus.hashes == load_parallel(folder, "en", "de").hashes
    assert "no header" in capsys.readouterr().out
    backwards = load_parallel(f"{folder}/deu.txt", corpus.target, corpus.source)
    assert backwards.hashes == load_parallel(folder, "de", "en").hashes


def test_columns_go_by_number_where_there_is_doubt(write, refusal):
    rows = [f"{n % 2 + 1}\tIt is {n}.\tEs ist {n}.\tC'est {n}." for n in range(9)]
    path = write({"t.tsv": rows}) + "/t.tsv"
    for languages in [(None, None), ("en", "de")]:
        assert "by number. Set --source and --target to two of: 2, 3, 4." in refusal(
            load_parallel, path, *languages
        )
    assert load_parallel(path, "4", "2").test.sources[0].startswith("C'est")
    assert len(everything(load_labelled(path, text_column="2", label_column="1"))["1"]) == 5
    write({"t.tsv": table(header=["text", ""]), "clean.csv": table()})
    assert load_labelled(path, label_column="2") == load_labelled(path[:-5] + "clean.csv")


def test_a_long_table_in_windows_1252_is_announced_once(write, capsys):
    load_labelled(write({"t.csv": table(ROWS * 30).encode("cp1252")}))
    assert capsys.readouterr().out.count("as cp1252") == 1


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    ("header", "later", "languages"),
    [
        (["en", "de"], ["de", "en"], ("en", "de")),
        (["en", "de"], ["DE ", "En"], ("en", "de")),
        (["", "en", "de"], ["", "de", "en"], ("en", "de")),
        (["", "en", "de"], ["en", "de", ""], ("en", "de")),
        (["id", "en", "de"], ["id", "de", "en"], ("2", "3")),
    ],
)
def test_a_later_header_in_another_order_is_refused(
    header, later, languages, delimiter, write, refusal
):
    rows = [[n, f"It is {n}.", f"Es ist {n}."][-len(header) :] for n in range(9)]
    path = write({"t": table([*rows, later, *rows], header, delimiter=delimiter)}) + "/t"
    message = refusal(load_parallel, path, *languages)
    assert "line 11, has the header's names in another order" in message


def test_a_row_with_only_some_of_the_headers_names_is_data(write):
    rows = [["de", "von"], ["de", "de"], ["en", "in"]]
    folder = write(
        {f"{split}.csv": table(rows, ["en", "de"]) for split in ("train", "dev", "test")}
    )
    assert load_parallel(folder, "en", "de").train == (["de", "de", "en"], ["von", "de", "in"])
