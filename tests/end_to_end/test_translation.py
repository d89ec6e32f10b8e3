"""Pretraining on the demo, a fine-tuning run from it, and the table that compares them."""

import pytest

from tests.commands import command, python, refusal
from tests.end_to_end.serving import AWKWARD_LINES, serve
from tf_debleu.corpora import load_parallel
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder

SOURCES = load_parallel(None, None, None, notify=lambda _: None).test.sources


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    run = RunFolder(tmp_path_factory.mktemp("ce"))
    command("translation", "--objective=ce", f"--run_dir={run.path}")
    return run


def test_the_score_is_high_and_is_what_the_sacrebleu_command_gives(pretrained):
    results = pretrained.results()
    files = (pretrained.reference_file("test.de"), "-i", pretrained.output_file("test.de"))

    printed = python("-m", "sacrebleu", *files, "-m", "bleu", "chrf", "-b", "-w", 4, "-f", "text")

    expected = [results["test"]["bleu"], results["test"]["chrf"]]
    assert [float(score) for score in printed.stdout.split()] == pytest.approx(expected, abs=1e-3)
    assert results["test"]["bleu"] > 80
    assert "tok:13a" in results["signatures"]["bleu"]


def test_cased_text_comes_out_cased_and_detokenised(pretrained):
    for line in read_lines(pretrained.output_file("test.de")):
        assert line[0].isupper() and line[-1] in ".?!" and line[-2] != " "


def test_n_best_and_the_export_agree_with_the_test_outputs(pretrained):
    expected = read_lines(pretrained.output_file("test.de"))[:10]
    flags = (f"--run_dir={pretrained.path}", "--n_best=3")

    printed = command("generate", *flags, stdin="\n".join(SOURCES[:10])).stdout
    served, awkward = serve(
        pretrained.export_dir,
        ("serving_default", {"text": SOURCES[:10]}),
        ("greedy", {"text": AWKWARD_LINES}),
    )

    numbers, scores, texts = zip(*(line.split("\t") for line in printed.splitlines()), strict=True)
    assert list(map(int, numbers)) == sorted([*range(1, 11)] * 3)
    assert 0 >= float(scores[0]) >= float(scores[1]) >= float(scores[2])
    assert list(texts[::3]) == served == expected
    assert len(awkward) == len(AWKWARD_LINES) and awkward[0] == ""


def test_fine_tuning_starts_from_the_pretrained_weights_and_compares(pretrained, tmp_path):
    run = RunFolder(tmp_path / "debleu")
    flags = (f"--init_from={pretrained.path}", f"--run_dir={run.path}", "--noscore_test")
    terms = ("--objective=debleu_reinforce", "--ce_share=0.1")

    command("translation", *flags, *terms, "--max_steps=3", "--masks=2:2,8:2,1:0")
    table = command("compare", pretrained.path, run.path, cwd=tmp_path).stdout

    phases = [(phase["name"], phase["steps"]) for phase in run.results()["phases"]]
    assert phases == [("mask_2_2", 3), ("mask_8_2", 3), ("mask_1_0", 3)]
    start = run.metrics()[0]
    assert (start.step, start.value) == (0, pretrained.results()["best"]["score"])
    assert "test" not in run.results() and not run.export_dir.exists()
    logged = {metric.name: metric.value for metric in run.metrics()}
    soft, sampled, forced = (logged[f"train/{name}_loss"] for name in ("debleu", "reinforce", "ce"))
    assert logged["train/loss"] == pytest.approx(0.45 * (soft + sampled) + 0.1 * forced, rel=1e-3)
    assert "debleu_reinforce" in table
    mismatch = refusal("translation", flags[0], "--model=transformer", cwd=tmp_path)
    assert "model (lstm there, transformer here)" in mismatch


@pytest.mark.slow
def test_a_transformer_trains_on_other_scripts_and_exports(tmp_path):
    rows = [f"{n}号狗在跑。\t{n} कुत्ता दौड़ता है يركض" for n in range(60)] + ["长" * 70 + "\tबहुत"]
    table, run = tmp_path / "pairs.tsv", RunFolder(tmp_path / "run")
    table.write_text("\n".join(["zh\thi", *rows]), encoding="utf-8")
    flags = (
        "--source=zh",
        "--target=hi",
        "--model=transformer",
        "--objective=ce",
        "--max_length=50",
    )
    lengths = ("--pretrain_steps=40", "--batch_tokens=100")

    printed = command("translation", f"--data={table}", f"--run_dir={run.path}", *flags, *lengths)

    assert "Left out 1 of" in printed.stdout
    sources = read_lines(run.reference_file("test.hi"))
    ((served,),) = serve(run.export_dir, ("serving_default", {"text": ["7号狗在跑。"]}))
    assert served.endswith("कुत्ता दौड़ता है يركض")
    assert len(read_lines(run.output_file("test.hi"))) == len(sources)
