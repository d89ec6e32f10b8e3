"""Tiny random models that `transformers` saves are read alike, and our exports of them too.

`transformers` needs an environment of its own. Set TRANSFORMERS_PYTHON to the interpreter of one
that has .ci/backends.txt installed.
"""

import json
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file

from tests import tiny, tiny_pretrained
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.export.huggingface import write_model
from tf_debleu.inference.generator import Generator
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.settings import TranslationSettings

PYTHON = os.environ.get("TRANSFORMERS_PYTHON")
NAMES = [
    *("t5_added_head_banning", "t5_older_added_forcing", "mt5_older_head"),
    *("bart", "bart_added_head", "bart_untied", "marian", "m2m100"),
    *("nllb_added", "nllb_legacy", "mbart", "mbart50_older"),
]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON, reason="TRANSFORMERS_PYTHON is not set"),
    pytest.mark.parametrize("name", NAMES),
]
CONFIG = RunConfig(settings=TranslationSettings())
PREFIX, LENGTH = "Say it:", 8
WORDS = [*" ".join(tiny_pretrained.TEXT[:4]).split(), "<hl>", "a<hl>b", "covid", "ﬁsh", "ş"]
NEW_WORDS = ["{name}", "Übel", "Žluťoučký", "10⁶", "2½", "日本語，", "Joy"]


def drawn(words):
    rng = random.Random(0)
    return [" ".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(200)]


LINES, NEW_LINES = drawn(WORDS), drawn(WORDS + NEW_WORDS * 3)


def in_transformers(action, folder, sources):
    job = {"names": NAMES, "text": tiny_pretrained.TEXT, "sources": sources}
    (folder / "job.json").write_text(json.dumps(job | {"prefix": f"{PREFIX} ", "length": LENGTH}))
    script = Path(__file__).with_name("in_transformers.py")
    subprocess.run([PYTHON, script, action, folder], check=True)
    return {name: json.loads((folder / f"{name}.json").read_text()) for name in NAMES}


def load(folder, lines):
    options = {"source": "en", "target": "de", "prefix": PREFIX}
    return tiny.pretrained(folder, (lines, lines), **options)[0]


def ours(model, lines):
    special, generator = model.target.special, Generator(model, CONFIG)
    words = model.source.encode(tf.constant(lines))
    encoded = model.encode(special.as_sentences(words), training=False)
    ids = generator.beam_search(encoded, tf.fill([len(lines)], LENGTH), 1, True).ids[:, 0]
    tail = [special.end, *[model.tail_id] * (model.tail_id is not None)]
    return {
        "source_ids": [[*model.lead_ids, *row, *tail] for row in words.to_list()],
        "target_ids": model.target.encode(tf.constant(lines)).to_list(),
        "output_ids": ids.numpy().tolist(),
        "outputs": [text.decode() for text in model.target.decode(ids).numpy()],
        "logits": teacher_force(model.decoder, encoded, ids)[:4].numpy(),
        "mask": special.token_mask(ids)[:4].numpy(),
    }


def assert_alike(found, expected):
    for key in ("source_ids", "target_ids", "output_ids"):
        assert found[key] == expected[key], key
    assert [x.split() for x in found["outputs"]] == [x.split() for x in expected["outputs"]]
    assert len(set(map(tuple, found["output_ids"]))) > 3, "The model ignores its source."
    mask = found["mask"]
    np.testing.assert_allclose(found["logits"][mask], np.array(expected["logits"])[mask], atol=1e-4)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    return folder, in_transformers("make", folder, LINES)


@pytest.fixture(scope="module")
def exported(made, tmp_path_factory):
    """Our answers and theirs, after the vocabulary has grown and its new rows have changed."""
    folder, found = tmp_path_factory.mktemp("exported"), {}
    for name in NAMES:
        model = load(made[0] / name, NEW_LINES)
        for weight in (w for key, w in model.weights.items() if key.endswith(".changes")):
            gains = model.weights[weight.name.replace(".changes", ".gains")].numpy()
            weight.assign(np.random.default_rng(0).normal(0, 0.2, weight.shape) / gains.max())
        write_model(model, folder / name, {})
        found[name] = ours(model, NEW_LINES)
    return found, in_transformers("read", folder, NEW_LINES)


def test_ids_logits_and_greedy_text_match_and_the_weights_come_back(name, made, tmp_path):
    folder, expected = made
    model = load(folder / name, ["so"])

    assert_alike(ours(model, LINES), expected[name])

    write_model(model, tmp_path, {})
    before, after = (load_file(place / "model.safetensors") for place in (folder / name, tmp_path))
    if name == "bart_untied":  # It has a table for each side, and this one is never read.
        del before["model.shared.weight"]
    np.testing.assert_equal({key: after[key] for key in before}, before)


def test_an_export_with_new_letters_gives_our_text(name, exported):
    found, expected = (side[name] for side in exported)
    assert_alike(found, expected)


def test_ctranslate2_gives_an_exports_first_token_our_probability(name, exported):
    found, expected = (side[name] for side in exported)
    logits = found["logits"][0, 0]
    logits = logits[:-1] if name == "marian" else logits  # Its converter drops the padding token.
    log_prob = tf.nn.log_softmax(logits)[found["output_ids"][0][0]]
    assert expected["ctranslate2"] == pytest.approx(float(log_prob), abs=2e-3)
