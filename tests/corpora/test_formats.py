"""Parquet, TMX, workbooks, and rows of instructions or chats."""

import gzip
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tf_debleu.corpora import load_labelled, load_parallel
from tf_debleu.corpora.memory import from_memory

ROWS = [{"en": f"Fish & chips,{{1}} £{n}", "de": f"Fisch <b>für</b> {n} €"} for n in range(9)]
UNIT = """<tu><prop type="x">no text</prop>
  <tuv xml:lang="de-DE">
    <seg>Fisch <bpt i="1">&lt;b></bpt>für<ept i="1">&lt;/b></ept> {0} €</seg></tuv>
  <tuv xml:lang="EN-GB"><note>nor this</note>
    <seg><hi>Fish</hi> &amp; chips,<!-- nor this --><ph>{{1}}</ph> £{0}</seg></tuv></tu>"""


def tmx(encoding="utf-8", more=""):
    return (
        f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
        '<tmx version="1.4"><header srclang="en-GB"/>'
        f"<body>{''.join(map(UNIT.format, range(9)))}{more}</body></tmx>"
    ).encode(encoding)


@pytest.fixture
def expected():
    return load_parallel(from_memory(ROWS), "en", "de")


@pytest.mark.parametrize(
    "content",
    [
        tmx(),
        tmx("utf-16"),
        tmx("iso-8859-15"),
        gzip.compress(tmx()),
        tmx().replace(b"xml:lang", b"lang"),
        tmx().replace(b"<tmx ", b'<tmx xmlns="http://www.lisa.org/tmx14" '),
    ],
    ids=["utf8", "utf16", "latin9", "gzip", "version_1_1", "namespace"],
)
def test_tmx_gives_its_text_and_inline_codes(content, write, expected):
    path = write({"memory": content}) + "/memory"
    assert load_parallel(path, None, None) == load_parallel(path, "en-GB", "de") == expected


def test_two_kinds_of_one_language_need_their_full_codes(write, refusal, expected):
    folder = write({"a.tmx": tmx(more='<tu><tuv xml:lang="en-US"><seg>Fries</seg></tuv></tu>')})
    assert "en-gb and en-us" in refusal(load_parallel, folder, "en", "de")
    assert load_parallel(folder, "en-GB", "de").hashes == expected.hashes


def memory(source, *units):
    """Each unit is a list of languages and their segments."""
    variants = (
        "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in unit)
        for unit in units
    )
    body = "".join(f"<tu>{unit}</tu>" for unit in variants)
    return f'<tmx version="1.4"><header srclang="{source}"/><body>{body}</body></tmx>'


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('Hi <ph x="1">%(name)s</ph>!', "Hi %(name)s!"),
        ('Shut<ph type="lb">&lt;br /&gt;</ph>today', "Shut<br />today"),
        ('Shut<ph type="lb"/>today', "Shut<br/>today"),
        ("Shut<ph>\\tab </ph>today<ph/>", "Shut<x1/>today<x2/>"),
        ('<bpt i="7" x="3">{\\b </bpt>Now<ept i="7">}</ept>', "<g1>Now</g1>"),
        ('<it pos="begin">&lt;i&gt;</it>Now', "<i>Now"),
    ],
)
def test_an_inline_code_is_a_placeholder_or_a_tag(segment, text, write, pairs_in):
    folder = write({"a.tmx": memory("en", [("en", segment), ("de", segment)])})
    assert pairs_in(folder) == [(text, text)]


def test_codes_keep_their_numbers_when_a_translation_moves_them(write, pairs_in):
    unit = [("en", '<ph x="1"/> by <ph x="2"/>'), ("ja", '<ph x="2"/>の<ph x="1"/>')]
    assert pairs_in(write({"a.tmx": memory("en", unit)})) == [("<x1/> by <x2/>", "<x2/>の<x1/>")]


def test_srclang_decides_the_direction_whatever_comes_first(write, pairs_in):
    units = [("pt-PT", "só")], [("pt-PT", "comboio"), ("pt-BR", "trem")]
    assert pairs_in(write({"a.tmx": memory("pt-BR", *units)}))[1] == ("trem", "comboio")
    folder = write({"a.tmx": memory("EN", [("fr", "oui"), ("de", "ja"), ("en-GB", "yes")])})
    assert pairs_in(folder, None, "de") == [("yes", "ja")]


def test_each_variant_of_a_source_is_a_row(write, pairs_in):
    folder = write({"a.tmx": memory("en", [("en", "Bye"), ("en", "Cheers"), ("de", "Tschüs")])})
    assert pairs_in(folder) == [("Bye", "Tschüs"), ("Cheers", "Tschüs")]


def test_tmx_reads_no_other_file(write, refusal):
    folder = write({"private": "private"})
    declared = f'[<!ENTITY x SYSTEM "{folder}/private">]'.encode()
    write({"a.tmx": tmx().replace(b'SYSTEM "tmx14.dtd"', declared).replace(b"&amp;", b"&x;")})
    assert "is not valid TMX" in refusal(load_parallel, f"{folder}/a.tmx", None, None)


def test_parquet_as_hugging_face_stores_it(tmp_path, expected):
    rows = [{"id": n, "translation": row} for n, row in enumerate([*ROWS, None])]
    path = tmp_path / "train-00000-of-00001.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=4)
    assert load_parallel(str(tmp_path), "en", "de") == expected
    assert load_parallel(str(path), "translation.en", "translation.de") == expected


def test_parquet_as_pandas_stores_it(tmp_path):
    columns = {"text": list("abcdefg"), "stars": [1.0, 2.5] * 3 + [float("nan")]}
    stored = pyarrow.table(columns | {"__index_level_0__": range(7)})
    pyarrow.parquet.write_table(stored, tmp_path / "reviews.parquet")
    assert load_labelled(str(tmp_path)) == load_labelled(from_memory(columns))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tmx()[:-20], "is not valid TMX"),
        (b'<?xml version="1.0"?><html/>', "is XML, but not TMX"),
        (b"PAR1\x15\x04" + bytes(40), "damaged or cut short"),
    ],
    ids=["cut", "html", "parquet"],
)
def test_damaged_records_are_refused(content, cause, write, refusal):
    assert cause in refusal(load_parallel, write({"t": content}) + "/t", "en", "de")


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


def test_a_workbook_may_have_titles_notes_and_several_sheets_of_one_table(
    tmp_path, expected, capsys
):
    header, rows = [None, "EN", "de"], [[None, *row.values()] for row in ROWS]
    path = save_workbook(
        tmp_path / "pairs.xlsx",
        Notes=[["Ask Ann", "first"]],
        May=[["Menu"], [], header, *rows[:3], [], *rows[3:6]],
        June=[["Menu"], header, *rows[6:]],
    )
    assert load_parallel(path, "en", "de") == load_parallel(str(tmp_path), "en", "de") == expected
    assert "Left out the sheets Notes" in capsys.readouterr().out


def test_sheets_may_be_splits_and_their_numbers_labels(tmp_path):
    sheets = {
        split: [["text", "stars"], *([f"{split} {n}", 1 + n % 2] for n in range(4))]
        for split in ("Train", "valid", "test")
    }
    corpus = load_labelled(save_workbook(tmp_path / "reviews.xlsx", **sheets))
    assert corpus.dev == {"1": ["valid 0", "valid 2"], "2": ["valid 1", "valid 3"]}


def turns(*texts, role="role", content="content", names=("user", "assistant")):
    return [{role: names[n % 2], content: text} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    "row",
    [
        {"instruction": "Shout.", "input": "go on", "output": "GO ON"},
        {"instruction": "Shout. go on", "input": "", "output": "GO ON"},
        {"instruction": "Shout. go on", "output": "GO ON"},
        {"instruction": "Shout.", "context": "go on", "response": "GO ON", "category": "loud"},
        {"messages": [{"role": "system", "content": "Shout."}, *turns("go on", "GO ON")]},
        {"messages": turns("Shout.", "go", "on", "GO ON", "thanks"), "source": "web"},
        {"messages": turns([{"type": "text", "text": "Shout. go on"}, {"type": "image"}], "GO ON")},
        {"prompt": turns("Shout. go on"), "completion": turns("", "GO ON")[1:]},
        {"prompt": "Shout. go on", "completion": "GO ON"},
        {
            "conversations": turns(
                "Shout. go on", "GO ON", role="from", content="value", names=("human", "gpt")
            )
        },
    ],
)
def test_all_that_was_asked_is_the_source_and_the_last_answer_the_target(row, write, pairs_in):
    assert pairs_in(write({"rows.jsonl": json.dumps(row)})) == [("Shout. go on", "GO ON")]


def test_alpaca_as_a_csv_file_may_still_be_read_by_its_columns(write, pairs_in):
    folder = write({"rows.csv": ["Instruction,input,output", "Shout.,go on,GO ON"]})
    assert pairs_in(folder) == pairs_in(folder, "instruction+input", "output")
    assert pairs_in(folder) == [("Shout. go on", "GO ON")]
    assert pairs_in(folder, "input", "output") == [("go on", "GO ON")]
