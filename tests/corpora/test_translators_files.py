"""gettext and XLIFF: training on their finished entries, and filling their empty ones."""

import random
import re
from pathlib import Path
from xml.etree import ElementTree

import polib
import pytest

from tests.corpora.test_properties import damaged, sentence
from tf_debleu.corpora import load_parallel
from tf_debleu.corpora.filling import file_to_fill, fill
from tf_debleu.errors import InputError

# What filling adds stands in double angle quotes, and what it takes away in single ones.
PO = r"""# A comment
msgid ""
msgstr ""
"Language: de_AT\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

#:no_space.c:1
msgid "a finished entry that polib would wrap, since it is far longer than seventy-eight letters"
msgstr   "fertig"

#, fuzzy
#~ msgid "old"
#~ msgstr ""

#. For the translator
«#, fuzzy
»#| msgid "earlier"
msgctxt "menu"
msgid ""
" say \"hi\"\n"
msgstr "« SAY \"HI\"\n»"
‹""
›
#, fuzzy
msgid "unsure"
msgstr "unsicher"

#,« fuzzy,» c-format
msgid "a file"
msgid_plural "%d files"
msgstr[0] "«A FILE»"
msgstr[1] "«%d FILES»"

msgid "a day"
msgid_plural "days"
msgstr[0] "ein Tag"
msgstr[1] "Tage"
# The end"""
REVIEW = ' state="needs-review-translation" state-qualifier="mt-suggestion"'
XLIFF_1 = f"""<?xml version='1.0'?>
<!-- A comment -->
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language='en' target-language="de"><body>
  <trans-unit id="1"><source>caf&#233; <g id="1">now</g></source>
    <target><![CDATA[Café]]> <g id="1">jetzt</g></target><note></note></trans-unit>
  <trans-unit id="2">
    <source>a <g id='a'>b &amp; <x id="b" equiv-text="%s" /></g> c<x id="c"/></source>«
    <target{REVIEW}>A <g id='a'>B &amp; <x id="b" equiv-text="%s" /></g> C<x id="c"/></target>»
    <alt-trans><target>other</target></alt-trans>
  </trans-unit>
  <trans-unit id="3"><source>new</source>
    <target‹ state="new">new›«{REVIEW}>NEW»</target></trans-unit>
  <trans-unit id="4"><source>draft</source><target{REVIEW}>Entwurf</target></trans-unit>
  <group translate="no"><trans-unit id="5"><source>brand</source></trans-unit></group>
  <trans-unit id="6"><source>a. b.</source>
    <seg-source><mrk mtype="seg" mid="1">a.</mrk>
<mrk mtype="seg" mid="2">b.</mrk></seg-source>
    <target‹/>›«{REVIEW}><mrk mtype="seg" mid="1">A.</mrk>
<mrk mtype="seg" mid="2">B.</mrk></target>»
  </trans-unit>
  <trans-unit id="7"><source>c. d.</source>
    <seg-source><mrk mtype="seg" mid="1">c.</mrk> <mrk mtype="seg" mid="2">d.</mrk></seg-source>
    <target«{REVIEW}»><mrk mtype="seg" mid="1">Ce.</mrk>
<mrk mtype="seg" mid="2"‹/›«>D.</mrk»></target>
  </trans-unit>
</body></file></xliff>
"""
XLIFF_2 = """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"« trgLang="de"»>
<x:file id="f"><x:unit id="1">
  <x:originalData><x:data id="d">&lt;b></x:data><x:data id="e">&lt;/b></x:data></x:originalData>
  <x:segment state="final">
    <x:source><x:pc id="1" dataRefStart="d" dataRefEnd="e">yes</x:pc></x:source>
    <x:target><x:pc id="1" dataRefStart="d" dataRefEnd="e">ja</x:pc></x:target></x:segment>
  <x:ignorable><x:source> </x:source></x:ignorable>
  <x:segment‹ state="initial"›« state="translated" subState="tf-debleu:needs-review"»>
    <x:source><x:sc id="2"/>no<x:ec startRef="2"/> <x:ph id="3" equiv="{name}"/></x:source>«
    <x:target><x:sc id="2"/>NO<x:ec startRef="2"/> <x:ph id="3" equiv="{name}"/></x:target>»
  </x:segment>
</x:unit></x:file></x:xliff>"""
TOKEN = r"(<[^<>]*>|%\w|\{\w+\})"


def before(marked):
    return re.sub("«.*?»|[‹›]", "", marked, flags=re.DOTALL)


def after(marked):
    return re.sub("‹.*?›|[«»]", "", marked, flags=re.DOTALL)


def shout(text):
    return "".join(x if n % 2 else x.upper() for n, x in enumerate(re.split(TOKEN, text)))


@pytest.fixture
def filled(write):
    def fill_in(content, translate=shout, target="de"):
        file = file_to_fill(Path(write({"in": content}), "in"), None)
        return file and fill(file, lambda texts: list(map(translate, texts)), target, print)

    return fill_in


@pytest.mark.parametrize("marked", [PO, XLIFF_1, XLIFF_2], ids=["po", "xliff_1", "xliff_2"])
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\n")]
)
def test_filling_changes_no_other_byte_and_a_second_time_none(marked, encoding, end, filled):
    empty, full = (form(marked).replace("\n", end).encode(encoding) for form in (before, after))
    assert filled(empty) == full == filled(full, translate=None)


def test_only_finished_entries_are_trained_on(write, pairs_in, capsys):
    folder = write({"a.po": after(PO), "b.xlf": after(XLIFF_1), "c.xlf": after(XLIFF_2)})
    assert pairs_in(f"{folder}/a.po")[1:] == [("a day", "ein Tag"), ("days", "Tage")]
    assert "Left out: 4 marked fuzzy." in capsys.readouterr().out
    assert pairs_in(f"{folder}/b.xlf") == [("café <g1>now</g1>", "Café <g1>jetzt</g1>")]
    assert pairs_in(f"{folder}/c.xlf") == [("<b>yes</b>", "<b>ja</b>")]


def test_a_catalogues_languages_go_by_any_name_that_fits(write, pairs_in, refusal):
    path = write({"a.po": before(PO)}) + "/a.po"
    forwards = pairs_in(path)
    assert pairs_in(path, "en", "de") == pairs_in(path, "source", "target") == forwards
    assert pairs_in(path, "de", "en") == pairs_in(path, "de") == [row[::-1] for row in forwards]
    assert "no language 'fr'" in refusal(pairs_in, path, "en", "fr")
    corpus = load_parallel(path, "en", None)
    assert (corpus.source, corpus.target) == ("en", "de")


def test_a_folder_of_catalogues_is_one_corpus_but_po_may_be_a_language(write, pairs_in, refusal):
    files = {f"many/{word}.po": f'msgid "{word}"\nmsgstr "x"\n' for word in "ab"}
    files["many/c.po"] = 'msgid "c"\nmsgstr ""\n'
    folder = write(files | {"text/test.po": "tak", "text/test.en": "yes"})
    assert pairs_in(f"{folder}/many") == [("a", "x"), ("b", "x")]
    assert "no finished translation (1 untranslated)" in refusal(pairs_in, f"{folder}/many/c.po")
    assert pairs_in(f"{folder}/text", "po", "en") == [("tak", "yes")]


@pytest.mark.parametrize(
    ("rule", "forms"),
    [
        ("0", ["%d CATS"]),
        ("n==0 ? 0 : n==1 ? 1 : 2", ["%d CATS", "A CAT", "%d CATS"]),
        ("n%10==1 && n%100!=11 ? 0 : 1", ["%d CATS", "%d CATS"]),
        ("EXPRESSION", ["A CAT", "%d CATS"]),
    ],
)
def test_the_plural_rule_says_which_form_is_the_singular(rule, forms, filled):
    lines = ['msgid ""', f'msgstr "Plural-Forms: nplurals={len(forms)}; plural={rule};"']
    lines += [
        'msgid "a cat"',
        'msgid_plural "%d cats"',
        *(f'msgstr[{n}] ""' for n in range(len(forms))),
    ]
    (entry,) = polib.pofile(filled(lines).decode())
    assert list(entry.msgstr_plural.values()) == forms


def test_a_file_keeps_its_encoding_even_if_that_lacks_a_letter(filled, capsys):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1"\n'
    po = header + '«#, fuzzy\n»msgid "é"\nmsgstr "«É»"\nmsgid "ÿ"\nmsgstr ""\n'
    assert filled(before(po).encode("latin-1")) == after(po).encode("latin-1")
    assert "1 more stay empty" in capsys.readouterr().out
    xliff = '<?xml version="1.0" encoding="latin1"?>' + unit("ÿ")
    assert ElementTree.fromstring(filled(xliff.encode("latin-1"))).findtext(".//target") == "Ÿ"


def test_another_language_than_the_runs_is_pointed_out(filled, capsys):
    filled(before(PO), target="simple")
    assert "asks for" not in capsys.readouterr().out
    filled(before(PO), target="fr")
    assert "asks for de, but this run writes fr" in capsys.readouterr().out


def unit(source):
    body = f'<body><trans-unit id="1"><source>{source}</source></trans-unit></body>'
    return f"<xliff><file>{body}</file></xliff>"


def test_any_output_comes_back_from_either_format(filled):
    for seed in range(60):
        text = sentence(random.Random(seed), "\n\t\r").strip()
        assert (
            polib.pofile(filled('msgid "a"\nmsgstr ""', lambda _, x=text: x).decode())[0].msgstr
            == text
        )
        assert (
            ElementTree.fromstring(filled(unit("a"), lambda _, x=text: x)).findtext(".//target")
            == text
        )


def test_whatever_a_model_does_with_the_codes_each_is_written_once_and_nests(filled):
    source = unit(
        '<g id="1">a<g id="2">b</g></g> %s <ph id="3">%s</ph><ph id="4">%s</ph>'
        '<bpt id="5">&lt;i></bpt>c<ept id="5">&lt;/i></ept><g id="6"/>'
    )
    for seed in range(100):
        rng = random.Random(seed)

        def mangle(text, rng=rng):
            return "".join(rng.choices(re.split(TOKEN, text), k=rng.randrange(30)))

        root = ElementTree.fromstring(filled(source, mangle))
        wanted, found = (
            [(x.tag, x.get("id")) for x in root.find(f".//{name}").iter()][1:]
            for name in ("source", "target")
        )
        assert sorted(found) == sorted(wanted), seed
        assert found.index(("bpt", "5")) < found.index(("ept", "5")), seed
        assert not re.search(r"</?g\d", "".join(root.itertext())), seed


@pytest.mark.parametrize("content", [unit("&x;"), "<dataset><doc><src>&x;</src></doc></dataset>"])
def test_no_other_file_is_read(content, write, filled, pairs_in, refusal):
    folder = write({"private": "private"})
    content = f'<!DOCTYPE root [<!ENTITY x SYSTEM "{folder}/private">]>{content}'
    assert "is not valid" in refusal(pairs_in, write({"a.xml": content}) + "/a.xml")
    assert "xliff" not in content or "is not valid XLIFF" in refusal(filled, content)


@pytest.mark.parametrize("marked", [PO, XLIFF_1, XLIFF_2], ids=["po", "xliff_1", "xliff_2"])
def test_a_damaged_file_is_filled_or_refused_in_one_line(marked, filled):
    refusals = []
    for seed in range(150):
        try:
            filled(damaged(before(marked).encode(), random.Random(seed)))
        except InputError as error:
            refusals.append(str(error))
    assert refusals and all(len(message.splitlines()) == 1 for message in refusals)


@pytest.mark.parametrize(
    "marked",
    [
        'hi <sm id="m" translate="no"/>«Acme <ph id="1"/>Inc»<em startRef="m"/> x',
        'hi <sm id="m" type="term"/>cart<em startRef="m"/> x <sm id="n" translate="no"/>',
        '<mrk id="m" type="term">a <pc id="1">cart</pc></mrk> <mrk translate="no">«Acme»</mrk>',
        '<g id="1">a</g> <mrk mtype="term" mid="1">b <mrk mtype="abbrev">c</mrk></mrk>',
    ],
)
def test_a_target_has_its_sources_annotations_and_its_protected_text(marked, filled):
    wanted = re.sub("«.*?»|<.*?>|(.)", lambda x: x[0].upper() if x[1] else x[0], marked)
    source, wanted = (re.sub("[«»]", "", text) for text in (marked, wanted))
    assert f">{wanted}</target>" in filled(unit(source)).decode()


def test_all_of_cs_escapes_are_read_and_written(filled):
    source = r'msgid "caf\303\251 \a \x41 it\'s \\303 \042\033!"'
    output = filled([source, 'msgstr ""'], lambda text: text).decode()
    assert output.splitlines()[1:] == [source, r"""msgstr "café \a A it's \\303 \"\033!""" + '"']


def test_a_locale_tree_gives_only_the_catalogues_that_fit(write, pairs_in, refusal, capsys):
    po = 'msgid ""\nmsgstr "Language: {}\\n"\nmsgid "colour"\nmsgstr "{}"\n'
    words = {"de": "Farbe", "en_GB": "colour!", "fr": "couleur", "pt": "cor", "pt_BR": "cor!"}
    tree = write({f"{x}/LC_MESSAGES/a.po": po.format(x, word) for x, word in words.items()})
    assert pairs_in(tree, "en", "de") == pairs_in(tree, None, "de") == [("colour", "Farbe")]
    assert "Skipped 4 of 5 catalogues" in capsys.readouterr().out
    assert pairs_in(tree, "fr", "en") == [("couleur", "colour")]
    assert pairs_in(tree, "en", "pt_BR") == [("colour", "cor!")]
    assert "not between them" in refusal(pairs_in, tree, "de", "fr")
    assert "no language 'it'" in refusal(pairs_in, tree, "es", "it")
    assert "no language 'it'" in refusal(pairs_in, tree, "en", "it")
