"""From a catalogue to a run, and from that run to filled files."""

import html
from xml.etree import ElementTree

import polib
import pytest

import tf_debleu
from tests.commands import command, refusal
from tf_debleu.corpora import load_parallel
from tf_debleu.corpora.cutting import line_hashes
from tf_debleu.runs.arrays import read_arrays
from tf_debleu.runs.folder import RunFolder

TINY = {"embedding_size": 8, "encoder_size": 4, "hidden_size": 8, "vocabulary_size": 60}
QUICK = {"objective": "ce", "max_steps": 1, "beam_size": 1, "score_test": False}
EMPTY = "Hello %(name)s\n"
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit id="1"><source>Open <g id="1">file <x id="2"/></g> now</source></trans-unit>
</body></file></xliff>"""


@pytest.mark.slow
def test_a_catalogue_trains_a_run_that_fills_it_and_an_xliff_file(tmp_path):
    entries = [f'msgid "it &apos;s {n} ."\nmsgstr "es ist {n} ."\n' for n in range(40)]
    entries += [f'#, python-format\nmsgid "{polib.escape(EMPTY)}"\nmsgstr ""\n']
    (tmp_path / "de.po").write_text("\n".join(entries))
    (tmp_path / "de.xlf").write_text(XLIFF)
    data, folder = str(tmp_path / "de.po"), RunFolder(tmp_path / "run")

    run = tf_debleu.train("translation", data, run_dir=folder.path, **TINY, **QUICK)
    for name in ("de.po", "de.xlf"):
        command(
            "generate", "--run_dir=run", f"--input={name}", f"--output=new.{name}", cwd=tmp_path
        )

    counts = "Of 41 pairs, 36 are in train, 2 in dev and 2 in test. Left out: 1 untranslated."
    assert counts in html.unescape(folder.report_file.read_text())
    trained = line_hashes(load_parallel(data, None, None).train.sources)
    assert set(read_arrays(folder.trained_on_file)["sources"]) == set(trained)
    escaped, plain = run.generate(["&quot; 7 &quot;", '" 7 "'])
    assert escaped == plain
    (entry,) = polib.pofile(str(tmp_path / "new.de.po")).fuzzy_entries()
    assert entry.msgid == EMPTY and "%(name)s" in entry.msgstr and entry.msgstr.endswith("\n")
    target = ElementTree.parse(tmp_path / "new.de.xlf").find(".//target")
    assert sorted(element.tag for element in target.iter()) == ["g", "target", "x"]
    flags = ("--run_dir=run", "--input=de.po", "--n_best=1")
    assert "holds one text" in refusal("generate", *flags, cwd=tmp_path)
