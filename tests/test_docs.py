"""The manual's code, flags and links."""

import functools
import re
import shlex
import shutil

import keras
import keras_nlp
import numpy as np
import pytest
import sacrebleu

import tf_debleu
from tests import tiny_pretrained
from tests.commands import ROOT, blocks, python
from tf_debleu.registry import TRAINERS, settings_class, settings_classes

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def write_chats(folder):
    """The tutorial's two files, and a model in place of t5-small."""
    header, *rows = blocks(ROOT / "docs/tutorial.md", "csv")[0].splitlines()
    numbered = [re.sub(r"(\w+) ", rf"\1 {n} ", row) for n in range(15) for row in rows]
    for name, part in {"chats.csv": numbered, "next_month.csv": rows}.items():
        (folder / name).write_text("\n".join([header, *part]), "utf-8")
    tiny_pretrained.write_model("t5", folder / "t5", layers=1)


@pytest.mark.slow
def test_the_tutorial_leads_to_an_export_that_agrees_with_generate(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")  # As a user has it.
    page = ROOT / "docs/tutorial.md"
    write_chats(tmp_path)
    printed = {}
    for block in blocks(page, "sh"):
        echoed, _, line = block.replace("\\\n", "").rpartition("|")
        _, name, *flags = shlex.split(line.replace("hf://google-t5/t5-small", "t5"))
        flags += ["--max_steps=1"] if name in TRAINERS else []
        stdin = " ".join(shlex.split(echoed)[1:])
        printed[name] = python("-m", "tf_debleu", name, *flags, stdin=stdin, cwd=tmp_path).stdout

    served = python("-c", *blocks(page, "python"), cwd=tmp_path).stdout

    assert served == printed["generate"]
    for words in (
        "trial of debleu: a short try",
        "The trial chose",
        "test, base model",
        "chrF = runs of",
    ):
        assert words in printed["translation"]
    assert "copying the source" in printed["evaluate"]


@pytest.mark.slow
def test_the_pages_on_whole_jobs_run(tmp_path, monkeypatch, capsys):
    write_chats(tmp_path)
    for folder in ("corpus", "other_corpus"):
        (tmp_path / folder).mkdir()
        shutil.copy(tmp_path / "chats.csv", tmp_path / folder / "train.csv")
    monkeypatch.chdir(tmp_path)
    quick = {"model": "t5", "max_steps": 1, "beam_size": 1, "score_test": False}
    train = functools.partial(tf_debleu.train, source="de", target="en", verbose=False)
    monkeypatch.setattr(tf_debleu, "train", lambda *a, **k: train(*a, **k | quick))
    names = {}

    for block in blocks(ROOT / "docs/python.md", "python"):
        exec(block, names)
    quick |= {"score_test": True, "objective": "ce"}
    exec(blocks(ROOT / "README.md", "python")[1], {})

    assert names["run"].results["phases"]
    assert len([*tmp_path.glob("runs/*/control/results.json")]) == 1
    assert capsys.readouterr().out.count("'untouched_bleu'") == 2


def test_the_pages_on_the_library_run():
    ids = np.array([[3, 4, 5, 1], [6, 7, 1, 0]])
    embedding, project = keras.layers.Embedding(9, 4), keras.layers.Dense(9)
    encoder, decoder = (keras.layers.GRU(4, return_sequences=x) for x in (False, True))
    source = keras.Input([None], dtype="int32")
    embedded = embedding(source)
    model = keras.Model(source, project(decoder(embedded, initial_state=encoder(embedded))))
    t5 = keras_nlp.models.T5Backbone(9, 1, 1, 4, 4)
    pieces = ["[PAD]", "[UNK]", *"abcdefg"]
    tokenizer = keras_nlp.tokenizers.WordPieceTokenizer(pieces)
    names = {"model": model, "t5": t5, "t5_tokenizer": tokenizer, "START_ID": 2}
    names |= {"embedding": embedding, "encoder": encoder, "decoder": decoder, "project": project}
    names |= dict.fromkeys(["inputs", "source_ids", "target_ids"], ids)
    on_tensorflow = [x for x in blocks(ROOT / "docs/library.md", "python") if "jax." not in x]

    for block in [blocks(ROOT / "README.md", "python")[0], *on_tensorflow]:
        exec(block, names)
        if ".fit(" in block:
            history = (names["tuner"] if "tuner" in block else model).history.history
            assert np.isfinite(history["loss"]).all()


def test_the_page_on_the_loss_prints_what_it_says(capsys):
    (code,) = blocks(ROOT / "docs/loss.md", "python")
    exec(code, {})
    bleu = f"{sacrebleu.sentence_bleu('5 6 7 8 9', ['5 6 7 8 10']).score:.2f}"
    assert bleu in code and bleu in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_training_command_has_settings_that_fit_together(page):
    text = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", "")
    for task, line in re.findall(rf"(?:tf-debleu |trainers\.)({'|'.join(TRAINERS)})(.*)", text):
        types, given = {n: t for k in settings_classes(task) for n, t in k.flags().items()}, {}
        for name, equals, value in re.findall(r"--(\w+)(=?)(\S*)", line.partition("#")[0]):
            if not equals:
                given[name.removeprefix("no")] = not name.startswith("no")
            elif name != "run_dir" and "$" not in value:
                given[name] = types[name](value)
        kind = settings_class(task, given)
        assert given.keys() <= kind.flags().keys()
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
