"""Parquet and TMX."""

import gzip

import pyarrow
import pyarrow.parquet
import pytest

from tf_debleu.corpora import load_labelled, load_parallel
from tf_debleu.corpora.memory import from_memory

ROWS = [{"en": f"Fish & chips, £{n}", "de": f"Fisch für {n} €"} for n in range(9)]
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
def test_tmx_gives_its_text_without_markup(content, write, expected):
    path = write({"memory": content}) + "/memory"
    assert load_parallel(path, None, None) == load_parallel(path, "en-GB", "de") == expected


def test_two_kinds_of_one_language_need_their_full_codes(write, refusal, expected):
    folder = write({"a.tmx": tmx(more='<tu><tuv xml:lang="en-US"><seg>Fries</seg></tuv></tu>')})
    assert "en-gb and en-us" in refusal(load_parallel, folder, "en", "de")
    assert load_parallel(folder, "en-GB", "de").hashes == expected.hashes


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
        (b'<?xml version="1.0"?><xliff/>', "is XML, but not TMX"),
        (b"PAR1\x15\x04" + bytes(40), "damaged or cut short"),
    ],
    ids=["cut", "xliff", "parquet"],
)
def test_damaged_records_are_refused(content, cause, write, refusal):
    assert cause in refusal(load_parallel, write({"t": content}) + "/t", "en", "de")
