"""The trial, the control and further seeds, and which model the run gives out."""

import html
import shutil

import pytest
import sacrebleu

import tf_debleu
from tests.commands import command
from tests.end_to_end.crashing import copying_at_call
from tests.end_to_end.serving import serve
from tf_debleu.reports.verdict import verdict as verdict_of
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines, write_json, write_lines
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.translation import trial
from tf_debleu.tasks.translation.generator import TextTranslator
from tf_debleu.tasks.translation.task import Translation
from tf_debleu.tasks.translation.trial import choose_objective

pytestmark = pytest.mark.slow
COLOURS = {"rot": "red", "blau": "blue", "grau": "grey", "gelb": "yellow"}
ROWS = [
    f"{a} und {b} und {c},it is {COLOURS[a]} and {COLOURS[b]} and {COLOURS[c]} ."
    for a in COLOURS
    for b in COLOURS
    for c in COLOURS
]
TINY = ["--embedding_size=16", "--encoder_size=8", "--hidden_size=16", "--beam_size=2"]
TINY += ["--batch_tokens=200", "--finetune_batch_tokens=200", "--source=de", "--target=en"]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Pretrained so briefly that more cross-entropy has much to gain."""
    folder = tmp_path_factory.mktemp("verdict")
    for split in ("train", "dev", "test"):
        write_lines(folder / f"data/{split}.csv", ["de,en", *ROWS])
    flags = ["--objective=ce", "--pretrain_steps=60", "--learning_rate=0.01", "--noscore_test"]
    command("translation", "--data=data", "--run_dir=start", *TINY, *flags, cwd=folder)
    return folder


def fine_tune(folder, name, *flags):
    shared = ["--data=data", "--init_from=start", f"--run_dir={name}", "--length_penalty=1"]
    return command("translation", *shared, *TINY, *flags, cwd=folder).stdout


def bleu(run):
    outputs, references = (read_lines(f("test.en")) for f in (run.output_file, run.reference_file))
    return sacrebleu.corpus_bleu(outputs, [references], tokenize="none").score


def test_a_control_that_does_better_is_the_one_that_is_exported(start, monkeypatch):
    """At so low a temperature DEBLEU has next to no gradient, so it learns little."""
    flags = ["--objective=debleu_forced", "--cross_entropy_weight=0", "--temperature=0.02"]
    flags += ["--finetune_steps=120", "--finetune_learning_rate=0.02", "--control", "--seeds=2"]
    run, stopped = RunFolder(start / "beaten"), RunFolder(start / "stopped")
    with monkeypatch.context() as patch:
        in_last_control = copying_at_call(8, Translation.evaluate, run.path, stopped.path)
        patch.setattr(Translation, "evaluate", in_last_control)
        printed = fine_tune(start, "beaten", *flags)

    verdict, other_seed = run.results()["verdict"], RunFolder(run.seed_dir(1))
    gains = [bleu(x) - bleu(RunFolder(x.control_dir)) for x in (run, other_seed)]
    assert verdict["low"] < verdict["gain"] == pytest.approx(sum(gains) / 2) and verdict["high"] < 0
    assert "64 test sentences and 2 seeds" in verdict["sentence"]
    assert "the control was exported" in verdict["sentence"]
    assert verdict["sentence"] in printed
    assert verdict["sentence"] in html.unescape(run.report_file.read_text())
    assert next(iter(run.results())) == "verdict"

    sources = [row.split(",")[0] for row in ROWS]
    expected = read_lines(RunFolder(run.control_dir).output_file("test.en"))
    (served,) = serve(run.export_dir, ("serving_default", {"text": sources}))
    assert served == tf_debleu.load(run.path).generate(sources) == expected
    assert expected != read_lines(run.output_file("test.en"))

    shutil.rmtree(run.path)
    stopped.path.rename(run.path)
    resumed = command("translation", "--run_dir=beaten", cwd=start).stdout
    assert resumed.count("Scoring the best") == 1
    assert run.results()["verdict"]["gain"] == verdict["gain"]

    pairs = [(x, RunFolder(x.control_dir)) for x in (run, other_seed)]
    for folder, seconds in zip(sum(pairs, ()), (10, 40, 30, 60), strict=True):
        results = folder.results()
        results["phases"][-1]["seconds"] = seconds
        write_json(folder.results_file, results)
    assert "20 seconds of training against the control's 50" in verdict_of(pairs)["sentence"]


def test_the_trial_chooses_and_a_time_limit_gives_the_control_the_same_time(start, monkeypatch):
    generate, compared = TextTranslator.generate, []

    def with_its_beam_size(self, lines, beam_size):
        return [f"{text} {beam_size}" for text in generate(self, lines, beam_size)]

    def choose(outputs, *others):
        compared.extend(text[-1] for texts in outputs.values() for text in texts)
        return choose_objective(outputs, *others)

    monkeypatch.setattr(TextTranslator, "generate", with_its_beam_size)
    monkeypatch.setattr(trial, "choose_objective", choose)
    flags = ["--finetune_steps=100000", "--eval_every=100000", "--control", "--noscore_test"]
    printed = fine_tune(start, "timed", *flags, "--time_limit=0.01")

    run = RunFolder(start / "timed")
    config, phases = RunConfig.read(run), run.results()["phases"]
    assert f"The trial chose {config.chosen_objective}" in printed
    assert set(compared) == {"2"}
    assert [phase["name"] for phase in phases[:2]] == ["trial_debleu", "trial_debleu_forced"]
    assert [*config.phases[-1].updates[0].terms] == [config.chosen_objective]
    assert [phase["steps"] for phase in phases] == [5, 5, 5]  # The limit was past at the start.
    (control,) = RunConfig.read(RunFolder(run.control_dir)).phases
    assert control.seconds == pytest.approx(max(phases[-1]["seconds"], 0.01))
