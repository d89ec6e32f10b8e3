import gzip
import io
import random
import subprocess
import sys
import tracemalloc
import unicodedata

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
    "line", ["好", "这家餐厅很好。", "الطعام لذيذ", "खाना स्वादिष्ट था।", "é", "👩‍🍳", "a"]
)
def test_one_short_line_in_any_script_comes_back_intact(line, encoding, saved):
    assert read_lines(saved(f"{line}\n".encode(encoding))) == [line]


def test_only_line_feeds_end_lines(saved):
    lines = read_lines(saved("a\rb\r\nc\td\ne\u2028f\x0cg\x85h\n\n".encode()))
    assert lines == ["a b", "c\td", "e\u2028f\x0cg\x85h"]


def test_blank_lines_keep_their_places_except_at_the_end(saved):
    assert read_lines(saved(b"\none\n \nthree\n\n\n")) == ["", "one", "", "three"]


def test_cleaning_leaves_no_white_space_but_single_spaces():
    for space in filter(str.isspace, map(chr, range(0x3100))):
        assert files.clean(f"{space}a{space}b{space}") == files.clean(f"a {space}b") == "a b"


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
def test_the_sample_of_a_large_file_may_end_anywhere(encoding, saved, monkeypatch):
    lines = ["很好吃", "naïve 😀"] * 20
    path = saved(("\ufeff" + "\n".join(lines)).encode(encoding))
    for size in range(60, 90):
        monkeypatch.setattr(files, "_SAMPLE_BYTES", size)
        assert read_lines(path) == lines


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (random.Random(0).randbytes(5000), None, "binary"),
        (TEXT.encode("utf-16-le"), None, "--encoding=utf-16-le"),
        (b"ok\n" + b"a" * (files.MAX_LINE_LENGTH + 1), None, "line 2, is longer than 100,000"),
        (gzip.compress(TEXT.encode())[:-9], None, "damaged gzip"),
        (TEXT.encode("cp1252"), "utf-8", "not utf-8"),
        (b"ok\n", "utf-9", "--encoding=utf-9 is unknown"),
    ],
    ids=["binary", "unmarked", "long", "gzip", "wrong_encoding", "unknown_encoding"],
)
def test_unreadable_files_are_refused(content, encoding, cause, saved, refusal):
    assert cause in refusal(read_lines, saved(content), encoding)


def test_a_huge_line_is_refused_without_being_read_whole(saved, refusal, monkeypatch):
    monkeypatch.setattr(files, "_SAMPLE_BYTES", 1 << 16)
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
    assert not {"tensorflow", "keras", "matplotlib"} & set(modules)
