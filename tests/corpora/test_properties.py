"""Seeded random corpora, written by libraries and read back, whole and damaged."""

import bz2
import csv
import gzip
import html
import io
import itertools
import json
import lzma
import random
import unicodedata
from xml.etree import ElementTree

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import sacremoses

from tf_debleu.corpora import load_parallel, read_lines
from tf_debleu.errors import InputError

PIECES = [
    *'""\',;|\\<>&{}[]#  ',
    "€7",
    "İyi",
    "naïve",
    "e\u0301",
    "好吃",
    "อร่อย",
    "لذيذ",
    "🙂",
    "\xa0",
]


def sentence(rng, breaks=""):
    return f"w{rng.randrange(10**9)}".join(
        "".join(rng.choices([*PIECES, *breaks], k=rng.randrange(5))) for _ in range(2)
    )


def saved(text, rng):
    encoded = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    return rng.choice([bytes, gzip.compress, bz2.compress, lambda b: lzma.compress(b, preset=0)])(
        encoded
    )


def as_csv(rows, rng):
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    ).writerows([("de", "en"), *rows])
    return saved(text.getvalue(), rng)


def records(rows):
    return [{"translation": {"de": de, "en": en}} for de, en in rows]


def as_json(rows, rng):
    def dump(value):
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)

    return saved(rng.choice([dump(records(rows)), "\n".join(map(dump, records(rows)))]), rng)


def as_parquet(rows, rng):
    table = pyarrow.Table.from_pylist(records(rows))
    pyarrow.parquet.write_table(table, file := io.BytesIO(), row_group_size=rng.randrange(1, 9))
    return file.getvalue()


def as_tmx(rows, rng):
    body = ElementTree.SubElement(root := ElementTree.Element("tmx"), "body")
    for row in rows:
        unit = ElementTree.SubElement(body, "tu")
        for language, text in rng.sample(list(zip(("de", "en"), row, strict=True)), 2):
            variant = ElementTree.SubElement(unit, "tuv", {"xml:lang": language})
            ElementTree.SubElement(variant, "seg").text = text
    return ElementTree.tostring(root, rng.choice(["utf-8", "utf-16", "us-ascii"]))


def as_xliff(rows, rng):
    if rng.random() < 0.5:
        root = ElementTree.Element("xliff", xmlns="urn:oasis:names:tc:xliff:document:1.2")
        languages = {"source-language": "de", "target-language": "en"}
        body = ElementTree.SubElement(ElementTree.SubElement(root, "file", languages), "body")
        holders = [ElementTree.SubElement(body, "trans-unit") for _ in rows]
    else:
        root = ElementTree.Element("xliff", srcLang="de-DE", trgLang="en")
        file = ElementTree.SubElement(root, "file")
        holders = [
            ElementTree.SubElement(ElementTree.SubElement(file, "unit"), "segment") for _ in rows
        ]
    for holder, row in zip(holders, rows, strict=True):
        for name, text in zip(("source", "target"), row, strict=True):
            ElementTree.SubElement(holder, name).text = text
    return ElementTree.tostring(root, rng.choice(["utf-8", "utf-16", "us-ascii"]))


def as_wmt(rows, rng):
    root = ElementTree.Element("dataset")
    for number, row in enumerate(rows):
        doc = ElementTree.SubElement(root, "doc", id=str(number))
        for name, language, text in zip(("src", "ref"), ("de", "en"), row, strict=True):
            ElementTree.SubElement(
                ElementTree.SubElement(doc, name, lang=language), "seg", id="1"
            ).text = text
    return ElementTree.tostring(root, rng.choice(["utf-8", "utf-16"]))


def as_po(rows, rng):
    # gettext's strings are C's, and so are JSON's for these characters.
    quoted = ([json.dumps(text, ensure_ascii=False) for text in row] for row in rows)
    entries = [f'#: a.c:1\nmsgid ""\n{source}\nmsgstr {target}\n' for source, target in quoted]
    text = "\n".join(['msgid ""\nmsgstr "Language: en\\n"\n', *entries])
    return saved(text.replace("\n", rng.choice(["\n", "\r\n"])), rng)


def as_workbook(rows, rng):
    book = openpyxl.Workbook()
    for row in [*[()] * rng.randrange(3), ("de", "en"), *rows]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = [as_csv, as_json, as_parquet, as_tmx, as_xliff, as_wmt, as_po, as_workbook]


def random_rows(rng):
    return [(sentence(rng, "\n"), sentence(rng, "\n")) for _ in range(rng.randrange(3, 12))]


def tidy(text):
    runs = ("".join(run) for _, run in itertools.groupby(text.strip(), str.isspace))
    spaced = "".join(" " if run.isspace() and run != "\xa0" else run for run in runs)
    return unicodedata.normalize("NFC", spaced)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_pair_of_a_table_comes_back_whole(writer, write):
    for seed in range(60):
        rng = random.Random(seed)
        rows = random_rows(rng)
        corpus = load_parallel(write({"t": writer(rows, rng)}) + "/t", "de", "en")
        found = [
            *zip(*corpus.train, strict=True),
            *zip(*corpus.dev, strict=True),
            *zip(*corpus.test, strict=True),
        ]
        assert sorted(found) == sorted(tuple(map(tidy, row)) for row in rows), seed


def test_every_segment_of_sgml_comes_back_whole_escaped_or_not(write, pairs_in):
    for seed in range(30):
        rng = random.Random(seed)
        rows, escape = random_rows(rng), rng.choice([str, html.escape])
        for side, name in enumerate(["test-src.de.sgm", "test-ref.en.sgm"]):
            docs = [
                f'<doc docid="{n}"><seg id="1">{escape(r[side])}</seg></doc>'
                for n, r in enumerate(rows)
            ]
            docs = rng.sample(docs, len(docs)) if side else docs
            folder = write({name: saved("\n".join(["<refset>", *docs, "</refset>"]), rng)})
        assert pairs_in(folder) == [tuple(map(tidy, row)) for row in rows], seed


def test_moses_escapes_are_undone_as_its_own_tools_undo_them(write, pairs_in):
    tokenizer = sacremoses.MosesTokenizer("en")
    for seed in range(30):
        rng = random.Random(seed)
        lines = [f"we're {sentence(rng)} &apos; ." for _ in range(8)]
        escaped, plain = (
            [tidy(tokenizer.tokenize(line, escape=escape, return_str=True)) for line in lines]
            for escape in (True, False)
        )
        folder = write({"test.de": escaped, "test.en": escaped})
        assert pairs_in(folder, "de", "en") == list(zip(plain, plain, strict=True)), seed


def test_a_bad_byte_changes_no_other_line(tmp_path):
    for seed in range(100):
        rng = random.Random(seed)
        lines = [unicodedata.normalize("NFC", sentence(rng).strip()) for _ in range(6)]
        encoded, spoiled = [line.encode() for line in lines], rng.randrange(6)
        encoded[spoiled] += b" " + rng.choice("éü€“ß").encode("cp1252")
        (tmp_path / "t").write_bytes(b"\n".join(encoded))
        found = read_lines(tmp_path / "t")
        del found[spoiled], lines[spoiled]
        assert found == lines, seed


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randrange(1, 4)):
        start = rng.randrange(len(content) + 1)
        piece = rng.choice([rng.randbytes(2), rng.choice(PIECES).encode(), b"\n", b"\t", b""])
        content[start : start + rng.choice([0, 1, 1, 20])] = piece
    return bytes(content)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_damaged_table_loads_or_is_refused_in_one_line(writer, write):
    refusals = []
    for seed in range(60):
        rng = random.Random(seed)
        try:
            load_parallel(
                write({"t": damaged(writer(random_rows(rng), rng), rng)}) + "/t", "de", "en"
            )
        except InputError as error:
            refusals.append(str(error))
    assert refusals and all(len(message.splitlines()) == 1 for message in refusals)
