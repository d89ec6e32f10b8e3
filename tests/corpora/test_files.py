import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import tarfile
import tracemalloc
import unicodedata
import zipfile

import pytest

from tf_debleu.corpora import files, load_labelled, load_parallel, read_lines

LINES = ["the café was “fine” today", "", "crème  brûlée for 5 €", "it’s too big", "never again"]
TEXT = "\n".join(LINES) + "\n"
FORMS = {
    "plain": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "joined_boms": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "utf16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf16_big_endian": f"\ufeff{TEXT}".encode("utf-16-be"),
    "utf32": TEXT.encode("utf-32"),
    "utf32_big_endian": f"\ufeff{TEXT}".encode("utf-32-be"),
    "one_line_in_cp1252": TEXT.encode().replace("it’s".encode(), b"it\x92s"),
    "one_stray_byte": TEXT.encode().replace("û".encode(), b"\xfb"),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode("cp1252")),
    "cp1252": TEXT.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", TEXT).encode(),
    "no_final_newline": TEXT[:-1].encode(),
    "trailing_blank_lines": f"{TEXT}\n \r\n\t".encode(),
    "trailing_spaces": TEXT.replace("\n", " \n").encode(),
    "gzip": gzip.compress(TEXT.encode("utf-16")),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "input").write_bytes(content)
        return tmp_path / "input"

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_lines_from_a_file_or_standard_input(form, saved, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS[form])))
    assert read_lines(saved(FORMS[form])) == read_lines(None) == LINES


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_corpus_and_hashes(form, write):
    folder = write({"train.de": TEXT, "train.en": list("abcde")})
    expected = load_parallel(folder, "de", "en"), load_labelled(folder)
    write({"train.de": FORMS[form]})
    assert (load_parallel(folder, "de", "en"), load_labelled(folder)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "line",
    ["好", "الطعام لذيذ", "खाना स्वादिष्ट था।", "é", "👩‍🍳", "a", "€7", "£2 × 3", "Ã©", "BZh9"],
)
def test_one_short_line_in_any_script_comes_back_intact(line, encoding, saved):
    assert read_lines(saved(f"{line}\n".encode(encoding))) == [line]


def test_only_line_feeds_end_lines(saved):
    lines = read_lines(saved("a\rb\r\nc\td\ne\u2028f\x0cg\x85h\n\n".encode()))
    assert lines == ["a b", "c\td", "e\u2028f\x0cg\x85h"]


def test_blank_lines_keep_their_places_except_at_the_end(saved):
    assert read_lines(saved(b"\none\n \nthree\n\n\n")) == ["", "one", "", "three"]


def test_cleaning_leaves_no_white_space_but_single_spaces_and_lone_no_break_ones():
    for space in filter(str.isspace, map(chr, range(0x3100))):
        kept = space if space in "\u00a0\u202f" else " "
        assert files.clean(f"{space}a{space}b{space}") == f"a{kept}b"
        assert files.clean(f"a {space}b") == "a b"


@pytest.mark.parametrize("content", [b"", b"\n \n", b"\xef\xbb\xbf", gzip.compress(b"", mtime=0)])
def test_an_empty_file_has_no_lines(content, saved):
    assert read_lines(saved(content)) == []


def test_a_guessed_code_page_is_announced_and_can_be_overruled(saved, capsys):
    path = saved("the żurek was good\n".encode("cp1250"))
    assert read_lines(path, "cp1250") == ["the żurek was good"]
    read_lines(path)
    out, err = capsys.readouterr()
    assert not out and err.count("as cp1252; --encoding") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_buffer_may_end_anywhere(encoding, saved, monkeypatch):
    lines = ["很好吃", "naïve 😀"] * 20
    path = saved(("\ufeff" + "\r\n".join(lines)).encode(encoding))
    for size in range(60, 90):
        monkeypatch.setattr(files, "_BUFFER_BYTES", size)
        assert read_lines(path) == lines


@pytest.mark.parametrize("line", ["„Das ist groß“", "«\xa0Il a mangé\xa0»", "“CAFÉ”"])
def test_windows_1252_may_hold_bytes_that_look_like_utf_8(line, saved):
    assert read_lines(saved(line.encode("cp1252"))) == [line]


@pytest.mark.parametrize("line", ["İyi değil", "żurek był", "“好吃”", "อร่อย", "für €5"])
def test_a_stray_byte_is_read_where_it_stands_and_its_line_is_named(line, saved, capsys):
    path = saved(f"{line}\n{line}".encode() + b" caf\xe9\n" + line.encode())
    assert read_lines(path) == [line, f"{line} café", line]
    assert f"{path} has lines that are not UTF-8 (1, from line 2 on)" in capsys.readouterr().err


def test_a_pipe_gives_each_line_as_it_comes_and_stays_open(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe, os.fdopen(writing, "wb", buffering=0) as typed:
        monkeypatch.setattr(sys, "stdin", pipe)
        lines = files.Reader(None, print).lines(None)
        for line in ("\n", "€5\r\n", "é\n"):
            typed.write(line.encode())
            assert next(lines) == line
        lines.close()
        assert not pipe.closed


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), TEXT)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (random.Random(0).randbytes(5000), None, "binary"),
        (TEXT.encode("utf-16-le"), None, "--encoding=utf-16-le"),
        (b"ok\n" + b"a" * (files.MAX_LINE_LENGTH + 1), None, "line 2, is longer than 100,000"),
        (gzip.compress(TEXT.encode())[:-9], None, "damaged"),
        (bz2.compress(TEXT.encode())[:20] + bytes(50), None, "damaged"),
        (lzma.compress(TEXT.encode())[:20] + bytes(50), None, "damaged"),
        (zipped("xl/workbook.xml"), None, "a workbook. Save it as CSV"),
        (b"version https://git-lfs.github.com/spec/v1\n", None, "Git LFS pointer"),
        (b"PAR1\x15\x04", None, "a Parquet table"),
        (zipped("a.txt"), None, "an archive. Unpack it"),
        (gzip.compress(tarfile.TarInfo("a.txt").tobuf()), None, "an archive. Unpack it"),
        (b"ok\n" + TEXT.encode("cp1252"), "utf-8", "not utf-8, from about line 2"),
        (b"ok\nok\nneither \x81\n", None, "line 3"),
        (TEXT.encode("utf-16")[:-1], None, "not utf-16-le"),
        (b"ok\n", "hex", "--encoding=hex is unknown"),
        (b"ok\n", "utf-9", "--encoding=utf-9 is unknown"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_unreadable_files_are_refused(content, encoding, cause, saved, refusal):
    assert cause in refusal(read_lines, saved(content), encoding)


def test_a_huge_line_is_refused_without_being_read_whole(saved, refusal):
    path = saved(gzip.compress(b"word " * 200_000) * 100)
    tracemalloc.start()
    try:
        assert "line 1, is longer than" in refusal(read_lines, path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_the_longest_allowed_line_stays_one_line(saved):
    line = "a" * files.MAX_LINE_LENGTH
    assert read_lines(saved(f"\ufeff{line}\r\nb\r\n".encode())) == [line, "b"]


def test_a_missing_file_is_named(tmp_path, refusal):
    assert "nowhere" in refusal(read_lines, tmp_path / "nowhere")


def test_corpora_load_without_the_slow_libraries():
    code = "import sys, tf_debleu.corpora; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"tensorflow", "keras", "matplotlib", "pyarrow", "ftfy", "lxml", "pooch"}
    assert not slow & set(modules)
