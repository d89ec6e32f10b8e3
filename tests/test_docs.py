"""The manual's code, flags and links."""

import re
import shlex

import pytest

from tests import tiny_pretrained
from tests.commands import ROOT, python
from tf_debleu.registry import TASKS, settings_class
from tf_debleu.settings.common import value_type

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_tutorial_leads_from_its_file_to_an_export_that_agrees_with_generate(tmp_path):
    page = ROOT / "docs/tutorial.md"
    header, *rows = blocks(page, "csv")[0].splitlines()
    numbered = [re.sub(r"(\w+) ", rf"\1 {n} ", row) for n in range(15) for row in rows]
    for name, part in {"chats.csv": numbered, "next_month.csv": rows}.items():
        (tmp_path / name).write_text("\n".join([header, *part]), "utf-8")
    tiny_pretrained.write_model("t5", tmp_path / "t5", layers=1)
    printed = {}
    for block in blocks(page, "sh"):
        echoed, _, line = block.replace("\\\n", "").rpartition("|")
        _, name, *flags = shlex.split(line.replace("hf://google-t5/t5-small", "t5"))
        flags += ["--max_steps=1"] if name in TASKS else []
        stdin = " ".join(shlex.split(echoed)[1:])
        printed[name] = python("-m", "tf_debleu", name, *flags, stdin=stdin, cwd=tmp_path).stdout

    served = python("-c", *blocks(page, "python"), cwd=tmp_path).stdout

    assert served == printed["generate"]
    for words in ("Phase mask_1_0: the model reads", "test, untouched model", "chrF = runs of"):
        assert words in printed["translation"]
    assert "copying the source" in printed["evaluate"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_training_command_has_settings_that_fit_together(page):
    text = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", "")
    for task, line in re.findall(rf"(?:tf-debleu |trainers\.)({'|'.join(TASKS)})(.*)", text):
        kind, given = settings_class(task), {}
        for name, equals, value in re.findall(r"--(\w+)(=?)(\S*)", line.partition("#")[0]):
            if not equals:
                given[name.removeprefix("no")] = not name.startswith("no")
            elif name != "run_dir" and "$" not in value:
                given[name] = value_type(kind.options()[name])(value)
        assert given.keys() <= kind.options().keys()
        kind.resolve(**given)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w\- ]", "", x.lower()).replace(" ", "-") for x in headings]
            assert anchor in slugs, f"{path}#{anchor}"
