"""`tf-debleu evaluate` on files, and the command that leads to it."""

import json
import random

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from tests.commands import command, python, refusal

RANDOM = random.Random(0)
WORDS = ["The", "soup", "was", "cold,", "and", "thin", "café"]
SOURCES, OUTPUTS, FIRST, SECOND = (
    [" ".join(RANDOM.choices(WORDS, k=RANDOM.randrange(5, 12))) + "." for _ in range(40)]
    for _ in range(4)
)


@pytest.fixture
def evaluate(tmp_path):
    def call(*flags, process=False, **files):
        for name, lines in files.items():
            (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
        if process:
            return python("-X", "importtime", "-m", "tf_debleu", "evaluate", *flags, cwd=tmp_path)
        return command("evaluate", *flags, cwd=tmp_path)

    return call


def test_the_figures_and_signatures_are_sacrebleus_and_need_no_tensorflow(evaluate):
    flags = ("--outputs=out", "--references=a,b", "--sources=src", "--json")
    result = evaluate(*flags, process=True, out=OUTPUTS, a=FIRST, b=SECOND, src=SOURCES)

    found = json.loads(result.stdout)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}.items():
        assert found[name] == metric.corpus_score(OUTPUTS, [FIRST, SECOND]).score
        assert found[f"copy_{name}"] == metric.corpus_score(SOURCES, [FIRST, SECOND]).score
        assert found["signatures"][name] == str(metric.get_signature())
    assert " tensorflow" not in result.stderr


def test_every_row_gets_the_further_scores_of_their_libraries(evaluate):
    flags = ("--outputs=out", "--references=a,b,c", "--sources=src", "--json")
    files = {"out": OUTPUTS, "a": FIRST, "b": SECOND, "c": FIRST, "src": SOURCES}
    found = json.loads(evaluate(*flags, "--metrics=bleu,TER,rouge,sari,gleu", **files).stdout)

    references, rouge = [FIRST, SECOND, FIRST], RougeScorer(["rouge2"])
    for prefix, lines in {"": OUTPUTS, "copy_": SOURCES}.items():
        assert found[f"{prefix}ter"] == sacrebleu.corpus_ter(lines, references).score
        each = map(rouge.score_multi, zip(*references, strict=True), lines)
        expected = 100 * sum(line["rouge2"].fmeasure for line in each) / len(lines)
        assert found[f"{prefix}rouge_2"] == pytest.approx(expected)
        assert {f"{prefix}sari", f"{prefix}gleu"} < found.keys()


def test_rows_that_share_a_source_are_its_references(evaluate):
    flags = ("--outputs=out", "--references=ref", "--sources=src", "--bleu_tokenize=char", "--json")
    found = json.loads(
        evaluate(*flags, out=OUTPUTS * 2, ref=FIRST + SECOND, src=SOURCES * 2).stdout
    )
    assert found["bleu"] == sacrebleu.corpus_bleu(OUTPUTS, [FIRST, SECOND], tokenize="char").score


def test_a_reference_may_stand_between_its_source_and_a_label(evaluate):
    lines = [f"{source}\t{reference}\t1" for source, reference in zip(SOURCES, FIRST, strict=True)]
    found = json.loads(
        evaluate("--outputs=out", "--references=ref", "--json", out=OUTPUTS, ref=lines).stdout
    )
    assert found["bleu"] == sacrebleu.corpus_bleu(OUTPUTS, [FIRST]).score


def test_repeated_flags_and_tokenised_references_give_sacrebleus_default_figure(evaluate):
    tokenised = [line.replace(".", " .") for line in FIRST]
    flags = ("--outputs=out", "--references=a", "--references=b", "--json")
    found = json.loads(evaluate(*flags, out=OUTPUTS, a=tokenised, b=SECOND).stdout)
    assert found["bleu"] == sacrebleu.corpus_bleu(OUTPUTS, [tokenised, SECOND]).score


def test_blank_sources_do_not_share_their_references(evaluate):
    flags = ("--outputs=out", "--references=ref", "--sources=src", "--json")
    outputs, references = [FIRST[0], FIRST[1], FIRST[2]], [FIRST[1], FIRST[0], FIRST[2]]
    found = json.loads(evaluate(*flags, out=outputs, ref=references, src=["", "", "z"]).stdout)
    assert found["bleu"] == sacrebleu.corpus_bleu(outputs, [references]).score


def test_the_table_says_when_copying_the_source_is_as_good(evaluate):
    flags = ("--outputs=out", "--references=ref", "--sources=src")
    worse = evaluate(*flags, out=OUTPUTS, ref=FIRST, src=FIRST).stdout
    better = evaluate(*flags, out=FIRST, src=SOURCES).stdout
    assert "Copying the source scores 100.00 BLEU" in worse
    assert "copying the source |" in better and "does not beat" not in better


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--outputs=out", "--references=short"], "out has 2 lines but short has 1"),
        (["--outputs=out", "--references=none"], "Cannot read none"),
        (["--outputs=empty", "--references=empty"], "empty has no text"),
        (["--outputs=out", "--references=out", "--metrics=meteor"], "no 'meteor'"),
        (["--outputs=out", "--references=out", "--metrics=sari"], "Give --sources"),
        (["--outputs=out"], "Give --run_dir, or --outputs and --references"),
        (["--outputs=out", "--run_dir=."], "Leave one out"),
        (["--run_dir=."], "not a run folder"),
    ],
)
def test_bad_input_gets_one_line(flags, cause, tmp_path):
    for name, text in {"out": "a\nb\n", "short": "a\n", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    assert cause in refusal("evaluate", *flags, cwd=tmp_path)


def test_the_command_lists_its_parts_and_each_has_the_help_of_its_module():
    listed = python("-m", "tf_debleu", "--help").stdout
    for name in ("translation", "style_transfer", "generate", "evaluate", "compare"):
        own = python("-X", "importtime", "-m", "tf_debleu", name, "--help")
        assert f"  {name} " in listed and "Flags:" in own.stdout
        assert own.stdout == python("-m", f"trainers.{name}", "--help").stdout
        assert not {"tensorflow", "sacrebleu", "huggingface_hub"} & set(own.stderr.split())
    unknown = python("-m", "tf_debleu", "train", check=False)
    assert unknown.returncode == 2 and "no command 'train'" in unknown.stderr
