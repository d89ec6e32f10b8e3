"""The README's first command, and what a user does after it."""

import json
import re
import shlex
import shutil

import pytest

import tf_debleu
from tests import tiny
from tests.commands import command, refusal
from tests.end_to_end.serving import AWKWARD_LINES, serve
from tf_debleu.corpora import load_labelled
from tf_debleu.inference.loading import load_generator
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_json, read_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.style_vae.task import VAETransfer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    printed = command("style_transfer", "--lambda_d=0.1", cwd=folder, process=True).stdout
    (path,) = (folder / "runs").iterdir()
    return RunFolder(path), printed


@pytest.fixture(scope="module")
def generator(demo):
    return load_generator(demo[0], RunConfig.read(demo[0]))


def test_the_demo_learns_to_flip_sentiment(demo):
    run, _ = demo
    scores = run.results()["test"]
    assert scores["accuracy"] > 85
    assert scores["self_bleu"] > 50
    assert scores["ref_bleu"] > 50
    assert scores["copies"] < 15
    assert scores["recall_negative"] > 95 and "recall of real sentences: negative" in demo[1]
    assert scores["perplexity"] < 2 * scores["source_perplexity"]


def test_python_generates_and_scores_as_the_run_did_beside_copying(demo, tmp_path):
    run, corpus = tf_debleu.load(demo[0].path), load_labelled(None, notify=lambda _: None)
    scores = run.results["test"]
    lines = run.generate(corpus.test["negative"], style="Positive")
    assert lines == read_lines(demo[0].output_file("test.negative"))
    assert run.evaluate() == scores
    assert scores["copy_self_bleu"] == pytest.approx(100) and scores["copy_accuracy"] < 15
    assert scores["copy_ref_bleu"] < scores["ref_bleu"] and "copying the source" in demo[1]

    rows = [{"text": line, "label": style} for style in corpus.test for line in corpus.test[style]]
    other = run.evaluate(rows)
    assert {"accuracy", "self_bleu"} <= other.keys() and other.items() <= scores.items()
    with pytest.raises(tf_debleu.InputError, match="style 'angry'"):
        run.evaluate([{"text": "no", "label": "angry"}])


def test_a_low_strength_keeps_more_of_the_source(generator):
    sources = load_labelled(None, notify=lambda _: None).test["negative"]
    weak, usual = (
        sum(
            found[0].text == line
            for found, line in zip(generator.n_best(sources, 1, 1, s), sources, strict=True)
        )
        for s in (0.0, 1.0)
    )
    assert weak > usual


def test_raw_text_keeps_its_name_number_capitals_and_spacing(generator):
    (output,) = generator.generate(["The pasta at Luigi's was AWFUL, and cost $45!"], 5, 1)
    assert re.fullmatch(r"The pasta at Luigi's .*\$45!", output)
    assert "AWFUL" not in output


def test_a_model_that_only_copies_is_seen_for_what_it_is(generator, monkeypatch):
    monkeypatch.setattr(generator, "generate", lambda lines, *_: lines)
    corpus = load_labelled(None, notify=lambda _: None)

    task = tiny.new_task(VAETransfer, VAESettings.resolve(), corpus)

    scores = task.evaluate(generator).scores

    assert (scores["copies"], scores["self_bleu"]) == pytest.approx((100, 100))
    assert scores["accuracy"] < 5


def test_the_demo_says_what_it_is_and_what_to_type_next(demo):
    run, printed = demo
    *_, suggestion, last = printed.splitlines()
    assert "demo" in last and "--data=yelp" in last
    assert " | python -m trainers.generate " in suggestion
    assert f"--run_dir=runs/{run.path.name}" in shlex.split(suggestion)


def test_the_run_folder_holds_what_the_docs_list(demo):
    run, _ = demo
    phases = run.results()["phases"]
    assert [p["name"] for p in phases] == ["pretrain", "mask_2_2", "mask_4_2", "mask_1_0"]
    assert all(p["seconds"] > 0 and p["tokens_per_second"] > 0 for p in phases)
    assert {"train/debleu_loss", "train/kl_loss", "dev/accuracy"} <= {m.name for m in run.metrics()}
    assert list(run.tensorboard_dir.glob("events.*"))
    assert "self-BLEU" in run.report_file.read_text()


def test_generate_the_export_and_the_test_outputs_agree(demo, tmp_path):
    run, _ = demo
    sources = load_labelled(None, notify=lambda _: None).test["negative"][:20]
    own = ["the food was terrible .", "", "The Zzyzx was terrible."]
    lines = sources + own
    moved = shutil.copytree(run.export_dir, tmp_path / "moved")

    flags = (f"--run_dir={run.path}", "--style=Positive")
    output, link = tmp_path / "output.txt", tmp_path / "link.txt"
    output.write_text("stale")
    link.symlink_to(output)
    command("generate", *flags, f"--output={link}", "--overwrite", stdin="\r\n".join(lines))
    generated = read_lines(output)
    served, awkward, nothing = serve(
        moved,
        ("serving_default", {"text": lines, "style": [" Positive"] * len(lines)}),
        ("greedy", {"text": AWKWARD_LINES, "style": ["positive"]}),
        ("serving_default", {"text": [], "style": []}),
    )

    assert served == generated
    assert generated[:20] == read_lines(run.output_file("test.negative"))[:20]
    praise, blank, named = generated[20:]
    assert praise.startswith("the food was ") and "terrible" not in praise
    assert blank == ""
    assert named.startswith("The Zzyzx was ") and "terrible" not in named
    assert awkward[0] == awkward[2] == "" and "🙂" in awkward[1] and "x" * 500 in awkward[4]
    assert awkward[3].count(".") > 150
    assert nothing == []


def test_the_perturbation_study_shows_deletion_hurting_cross_entropy_most(demo):
    run, _ = demo
    command("perturbation", f"--run_dir={run.path}")
    study = read_json(run.perturbation_file.with_suffix(".json"))

    bleus = [row["bleu"] for row in study["replace"]]
    assert bleus == sorted(bleus, reverse=True) and bleus[0] > 70 > bleus[2]
    assert study["delete"][1]["cross_entropy"] > 2 * study["replace"][1]["cross_entropy"]
    assert study["delete"][1]["debleu"] < study["untrained"]["debleu"]
    assert run.perturbation_file.read_text().count("<svg") == len(study["untrained"]) == 8


def test_mistakes_about_a_finished_run_are_refused(demo, tmp_path):
    run, _ = demo
    folder, kept = f"--run_dir={run.path}", tmp_path / "kept.txt"
    kept.write_text("mine")
    before = json.dumps(run.results())

    assert "negative, positive" in refusal("generate", folder, "--style=angry")
    assert "0 to 10" in refusal("generate", folder, "--style=positive", "--strength=nan")
    assert "--attention=none" in refusal("generate", folder, "--style=positive", "--sample=2")
    assert "exists" in refusal("generate", folder, "--style=positive", f"--output={kept}")
    assert "not a plain file" in refusal(
        "generate", folder, "--style=positive", f"--output={tmp_path}"
    )
    assert "lambda_d (0.1 there, 0.5 here)" in refusal("style_transfer", folder, "--lambda_d=0.5")
    assert "task" in refusal("translation", f"--init_from={run.path}", cwd=tmp_path)
    paper = refusal("style_transfer", f"--init_from={run.path}", "--preset=paper", cwd=tmp_path)
    assert "hidden_size (128 there, 700 here)" in paper
    for style in ("negative", "positive"):
        (tmp_path / f"train.{style}").write_text("".join(f"{style} {n} .\n" for n in range(60)))
    other = refusal("style_transfer", f"--init_from={run.path}", f"--data={tmp_path}", cwd=tmp_path)
    assert "does not fit" in other
    assert (kept.read_text(), json.dumps(run.results())) == ("mine", before)
