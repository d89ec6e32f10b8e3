"""The examples, at a tiny size."""

import json
import re

import keras
import keras_nlp
import numpy as np
import pytest

from tests.commands import ROOT, python

pytestmark = pytest.mark.slow


def test_the_notebook_trains_scores_and_serves(tmp_path):
    cells = json.loads((ROOT / "examples/own_data.ipynb").read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")

    printed = python("-c", code, cwd=tmp_path).stdout

    generated, served = re.findall(r"^(?:Generated|Served): (.*)", printed, re.M)
    assert generated == served and all(word in served for word in ("Cotto", "Thai", "park"))
    assert "BLEU 100.0, where copying" in printed


def test_the_keras_example_gains_from_the_soft_decode():
    printed = python("examples/keras_seq2seq.py", "--sentences=1500", "--epochs=2").stdout
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", printed).groups())
    assert after > before + 3


def test_the_keras_nlp_example_learns_to_finish_sentences(tmp_path):
    words = list("abcdefg")
    tokens = ["!", "<|endoftext|>", "Ġ", *words, *(f"Ġ{word}" for word in words)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    merges = [f"Ġ {word}" for word in words]
    keras.utils.set_random_seed(0)
    keras_nlp.models.GPT2Tokenizer(vocabulary, merges).save_to_preset(tmp_path / "gpt2")
    backbone = keras_nlp.models.GPT2Backbone(len(tokens), 1, 2, 64, 64, 0.0, 16)
    table = backbone.token_embedding.embeddings
    # The example leaves the embeddings as they are, so they must be large enough to tell apart.
    table.assign(np.random.default_rng(0).normal(0, 0.1, table.shape))
    backbone.save_to_preset(tmp_path / "gpt2")
    (tmp_path / "text").write_text("a b c d e f g a b c\n" * 2000)

    files = (f"--{split}={tmp_path / 'text'}" for split in ("train", "test"))
    flags = (f"--preset={tmp_path / 'gpt2'}", *files, "--steps=120", "--test_size=4")
    printed = python("examples/keras_nlp_gpt2.py", *flags).stdout

    pretrained, forced, tuned = map(float, re.findall(r"^BLEU [a-z ]+: ([\d.]+)", printed, re.M))
    assert pretrained < 50 < min(forced, tuned)
