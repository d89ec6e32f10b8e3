"""WMT's SGML and XML as data, and the files that `evaluate` scores."""

from pathlib import Path

import pytest

from tf_debleu.corpora import load_parallel
from tf_debleu.corpora.files import Reader
from tf_debleu.corpora.line_files import read_scored, without_markup

DE, EN, OTHER = ["Eins & zwei", "a < b"], ["One & two", "a is less"], ["1 and 2", "b is more"]
POOLS = [list(pool) for pool in zip(EN, OTHER, strict=True)]
TRAIN = {f"train.{name}": [f"{name} {n}" for n in range(9)] for name in ("de", "en")}


def segments(lines):
    return "".join(f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(lines, 1))


def sgml(kind, *versions):
    docs = (
        f'<DOC sysid={n} docid="d">\n<p>\n{segments(x)}</p></DOC>\n' for n, x in enumerate(versions)
    )
    return f'<{kind} setid="s">\n{"".join(docs)}</{kind}>\n'


def part(tag, language, lines):
    escaped = [line.replace("&", "&amp;").replace("<", "&lt;") for line in lines]
    return f'<{tag} lang="{language}"><p>{segments(escaped)}</p></{tag}>'


XML = f"""<?xml version="1.0"?>
<dataset id="t"><collection id="general">
<doc id="suite" testsuite="x">{part("src", "de", ["Ohne"])}{part("hyp", "en", ["Without"])}</doc>
<doc id="d">{part("src", "de", DE)}{part("ref", "en", EN)}{part("ref", "en", OTHER)}
{part("hyp", "en", OTHER)}</doc></collection></dataset>"""


@pytest.fixture
def scored(write):
    def read(outputs, references, sources=None):
        files = {"out": outputs, "ref": references} | ({"src": sources} if sources else {})
        folder = Path(write(files))
        source_file = folder / "src" if sources else None
        return read_scored(folder / "out", [folder / "ref"], source_file, Reader(None, print))

    return read


@pytest.mark.parametrize(
    "files",
    [
        {
            "newstest2014-deen-src.de.sgm": sgml("srcset", DE),
            "newstest2014-deen-ref.en.sgm": sgml("refset", EN, OTHER),
            "newstest2014-deen-src.en.sgm": sgml("srcset", ["the other way"]),
            "newstest2014-deen-ref.de.sgm": sgml("refset", ["umgekehrt"]),
        },
        {"wmttest2022.de-en.xml": XML},
    ],
    ids=["sgml", "xml"],
)
def test_a_test_set_may_stand_beside_plain_training_files(files, write):
    test = load_parallel(write(TRAIN | files), "de", "en").segments["test"]
    assert (test.sources, test.references) == (DE, POOLS)


def test_the_names_of_sgml_files_give_the_direction(write, pairs_in, refusal):
    folder = write({"test-src.en.sgm": sgml("srcset", EN), "test-ref.de.sgm": sgml("refset", DE)})
    assert pairs_in(folder) == list(zip(EN, DE, strict=True))
    assert "Give the folder" in refusal(pairs_in, f"{folder}/test-src.en.sgm")


def test_only_the_texts_of_segments_are_scored(scored):
    marked = sgml("tstset", OTHER), sgml("refset", EN, OTHER), sgml("srcset", DE)
    assert scored(*marked) == scored(XML, XML, XML) == scored(OTHER, XML, DE) == (OTHER, POOLS, DE)


@pytest.mark.parametrize("text", [XML, sgml("srcset", DE)], ids=["xml", "sgml"])
def test_only_the_texts_of_segments_are_translated(text, refusal):
    lines = text.splitlines()
    assert list(without_markup(iter([lines[:4], lines[4:]]), "pipe")) == [DE]
    assert "name it with --input" in refusal(list, without_markup(iter([['msgid "a"']]), "pipe"))


def test_tabs_part_several_references_once_it_is_clear_that_none_is_the_source(scored, refusal):
    tabbed = list(map("\t".join, POOLS))
    assert scored(EN, tabbed, DE)[1] == POOLS
    assert scored(EN, tabbed, [line.upper() for line in EN])[1] == [[line] for line in OTHER]
    assert "Are all of them references" in refusal(scored, EN, tabbed)


def test_moses_escapes_are_undone_if_only_one_side_has_them(scored):
    escaped, plain = ["we &apos;re here ."], ["we 're here ."]
    assert scored(plain, escaped) == scored(escaped, plain) == (plain, [plain], [])
    assert scored(escaped, escaped)[0] == escaped  # sacrebleu scores these as they are.


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (sgml("tstset", EN, OTHER), "several texts for one segment"),
        (sgml("tstset", EN).replace("</seg>", "", 1), "line 4, opens a <seg>"),
        (sgml("tstset", EN[:1]), "has 1 lines but"),
        ('msgid "a"\nmsgstr "b"\n', "is a gettext file"),
        (XML.replace("hyp", "other"), "has <hyp> nowhere"),
    ],
    ids=["systems", "unclosed", "short", "gettext", "no_outputs"],
)
def test_outputs_that_cannot_be_scored_are_refused(outputs, cause, scored, refusal):
    assert cause in refusal(scored, outputs, EN)
