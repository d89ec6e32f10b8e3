"""Two attributes at once, in the full model of Hu et al., which has no attention."""

import csv
import itertools

import pytest

from tests import tiny
from tests.commands import command
from tf_debleu.corpora import load_labelled
from tf_debleu.inference.loading import load_generator
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.job import Job
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.style_vae.task import VAETransfer
from tf_debleu.training.distribute import Workers

THINGS = ["soup", "tea", "cake", "fish"]
VERBS, OPINIONS = {"past": "was", "present": "is"}, {"bad/sad": "awful", "good": "lovely"}
SETTINGS = {
    "embedding_size": 16,
    "encoder_size": 16,
    "hidden_size": 32,
    "latent_size": 4,
    "code_size": 8,
    "classifier_size": 8,
    "filters": 8,
    "attention": "none",
    "dropout": 0.0,
    "learning_rate": 0.02,
    "warmup_steps": 0,
    "batch_tokens": 300,
    "pretrain_steps": 200,
    "kl_weight": 0.05,
    "kl_anneal_steps": 100,
    "lambda_c": 0,
    "lambda_d": 0,
    "beam_size": 1,
    "score_test": False,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributes")
    rows = [
        (f"the {thing} {VERBS[tense]} {OPINIONS[opinion]} today", opinion, tense)
        for thing, opinion, tense in itertools.product(THINGS, OPINIONS, VERBS)
    ]
    with (folder / "data.csv").open("w", newline="") as file:
        splits = [(*row, split) for split in ["train"] * 9 + ["dev", "test"] for row in rows]
        csv.writer(file).writerows([("text", "opinion", "tense", "split"), *splits])
    corpus = load_labelled(str(folder / "data.csv"), label_column="opinion,tense")
    run = RunFolder(folder / "run")
    task = tiny.new_task(VAETransfer, VAESettings.resolve(**SETTINGS), corpus)
    Job(task, run, Workers("single")).complete()
    return run


def test_each_attribute_is_scored_and_can_be_changed_alone(run):
    config = RunConfig.read(run)
    generator, labels = load_generator(run, config), config.style_labels
    rewrites = {
        name: generator.generate(["the tea was awful today"], 1, labels[name])[0]
        for name in ("good", "present", "good+present")
    }
    assert rewrites == {
        "good": "the tea was lovely today",
        "present": "the tea is awful today",
        "good+present": "the tea is lovely today",
    }
    scores = run.results()["dev"]
    assert min(scores["opinion_accuracy"], scores["tense_accuracy"]) >= scores["accuracy"] > 90


def test_sentences_from_the_prior_vary_and_have_the_chosen_style(run):
    flags = (f"--run_dir={run.path}", "--style=Bad/Sad+past", "--sample=40")
    lines = command("generate", *flags).stdout.splitlines()
    assert len(lines) == 40 and len(set(lines)) > 2
    assert sum(line.endswith("was awful today") for line in lines) > 35
