"""Seven scripts go from a file through a training, and come back to the letter."""

import itertools

import pytest
import tensorflow as tf

from tests import tiny
from tf_debleu.corpora import load_labelled
from tf_debleu.errors import InputError
from tf_debleu.inference.loading import load_generator
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.job import Job
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.style_vae.task import VAETransfer
from tf_debleu.tasks.task import Outcome
from tf_debleu.text.vocabulary import UNK_ID
from tf_debleu.training.distribute import Workers
from tf_debleu.training.loop import Evaluation

# With full-width and right-to-left punctuation, vowel marks, conjuncts and a nukta.
GOOD = ["菜很好，谢谢。", "الطعامُ لذيذٌ، شكرًا؟", "खाना ज़्यादा अच्छा था।"]
GOOD += ["น้ำอร่อย ดีมาก", "スープがおいしい。", "국이 맛있다.", "İyi çay ILIK."]
BAD = ["菜很差，谢谢。", "الطعامُ سيّئ، شكرًا؟", "खाना ज़्यादा बुरा था।"]
BAD += ["น้ำแย่ ไม่ดี", "スープがまずい。", "국이 맛없다.", "Kötü çay ILIK."]
TINY = {
    "embedding_size": 16,
    "encoder_size": 16,
    "hidden_size": 32,
    "dropout": 0.0,
    "learning_rate": 0.02,
    "warmup_steps": 0,
    "batch_tokens": 200,
    "pretrain_steps": 200,
    "beam_size": 1,
    "score_test": False,
}


def write(folder, files):
    for split, (name, lines) in itertools.product(("train", "dev", "test"), files.items()):
        copies = 3 if split == "train" else 1
        (folder / f"{split}.{name}").write_text("\n".join(lines * copies), encoding="utf-16")
    return str(folder)


def trained(task, folder, monkeypatch):
    # The report and the scores are slow, and tested elsewhere.
    monkeypatch.setattr("tf_debleu.reports.write_report", lambda *_: None)
    monkeypatch.setattr(task, "outcome", lambda *_: Outcome({}, {}, {}))
    monkeypatch.setattr(task, "evaluate", lambda *_: Evaluation({task.CHOSEN_BY: 0.0}, []))
    run = RunFolder(folder / "run")
    run.path.mkdir()
    Job(task, run, Workers("single")).complete()
    return load_generator(run, task.config)


def test_a_style_model_writes_each_script(tmp_path, monkeypatch):
    corpus = load_labelled(write(tmp_path, {"अच्छा": GOOD, "差": BAD}))
    settings = VAESettings.resolve(lambda_c=0, lambda_d=0, **TINY)

    generator = trained(tiny.new_task(VAETransfer, settings, corpus), tmp_path, monkeypatch)

    # Unknown words are carried over unread, which would prove nothing.
    tokenizer = generator.source
    assert UNK_ID not in tokenizer.ids(tokenizer.split(tf.constant(GOOD + BAD))).values
    for style, lines in zip(corpus.styles, (GOOD, BAD), strict=True):
        assert generator.generate(lines, 1, corpus.styles.index(style)) == lines


def test_a_corpus_in_which_no_word_repeats_is_refused(tmp_path):
    for style in "ab":
        (tmp_path / f"train.{style}").write_text("".join(f"{style}{n} .\n" for n in range(9)))
    task = tiny.new_task(VAETransfer, VAESettings.resolve(), load_labelled(str(tmp_path)))
    with pytest.raises(InputError, match="No word occurs 3 times"):
        task.learn_vocabularies()
