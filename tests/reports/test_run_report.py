import shutil
import subprocess

import pytest

from tests.reports.folders import SIGNATURE, Page, cells, make_run
from tf_debleu import reports
from tf_debleu.config.phases import Phase, Update
from tf_debleu.errors import InputError
from tf_debleu.reports.glossary import describe_phase
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import write_json
from tf_debleu.runs.folder import Metric

SCRIPT = "<script>document.title='ran'</script>"
PHASE = f"$\\x$ 好 جيد अच्छा {SCRIPT}"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def report(run):
    reports.write_report(run, RunConfig.read(run))
    return Page(run.report_file.read_text(encoding="utf-8"))


@pytest.fixture
def run_with_markup(tmp_path):
    run = make_run(tmp_path, "style_transfer", text_column=SCRIPT)
    results = run.results()
    results["phases"] = [results["phases"][0] | {"name": PHASE}]
    write_json(run.results_file, results)
    sample = {"source": f"{SCRIPT} bad", "output": f"{SCRIPT} good", "reference": SCRIPT}
    attention = {"source": [SCRIPT, "bad"], "output": [SCRIPT], "weights": [[0.25, 0.75]]}
    samples = [sample | {"from_style": SCRIPT, "to_style": "glad"}]
    write_json(run.samples_file, {"samples": samples, "attention": attention})
    return run


def test_the_table_shows_any_score_and_the_signature(tmp_path):
    run = make_run(tmp_path)
    write_json(run.results_file, run.results() | {"test": {"odd_score": 3, "bleu": 35.126}})
    text = reports.score_table(run, RunConfig.read(run))
    test = cells(text)["test"]
    assert (test["BLEU"], test["odd score"], test["chrF"]) == ("35.13", "3.00", "-")
    assert cells(text)["dev"]["chrF"] == "27.50"
    assert f"BLEU: {SIGNATURE}" in text


def test_a_run_without_test_scores_shows_dev_scores_and_says_so(tmp_path):
    run = make_run(tmp_path, test=False)
    text, page = reports.score_table(run, RunConfig.read(run)), report(run)
    assert list(cells(text)) == ["dev"]
    assert "did not score its test set" in text
    assert "did not score its test set" in "".join(page.text_of("p"))
    assert "27.50" in page.text_of("b")


def test_an_unfinished_run_is_refused(tmp_path):
    run = make_run(tmp_path)
    run.results_file.unlink()
    with pytest.raises(InputError, match="has not finished"):
        reports.write_report(run, RunConfig.read(run))


def test_every_logged_name_is_plotted_over_the_phases_on_a_page_that_stands_alone(tmp_path):
    run = make_run(tmp_path)
    run.append_metrics([Metric(40, "mask_1_0", "train/gradient_norm", float("nan"))])
    page = report(run)
    assert page.text_of("figcaption") == ["dev BLEU", "train loss", "train gradient norm"]
    assert page.text_of("text").count("BLEU training, mask 2:2") == 3
    assert "step 40, after BLEU training." in "".join(text for _, text in page.texts)
    assert "mask_" not in run.report_file.read_text(encoding="utf-8")
    links = [
        value
        for _, attributes in page.tags
        for name, value in attributes.items()
        if name.endswith(("href", "src"))
    ]
    assert all(link.startswith("#") for link in links)


def test_a_page_names_the_data_the_model_and_the_first_run_without_their_paths(tmp_path):
    names = {"data": "chats.csv", "model": "my-t5", "init_from": "first"}
    run = make_run(tmp_path / "run", **{k: str(tmp_path / "secret" / v) for k, v in names.items()})
    assert set(names.values()) <= set(report(run).text_of("dd"))
    markup = run.report_file.read_text(encoding="utf-8")
    assert "secret" not in markup and tmp_path.name not in markup


@pytest.mark.parametrize(
    ("name", "term", "title"),
    [
        ("mask_1_0_again_1", "debleu", "BLEU training"),
        ("mask_4_2", "eisl", "sentence-level training, mask 4:2"),
        ("mrt_2", "mrt", "minimum risk, stage 2"),
    ],
)
def test_a_phase_is_called_bleu_training_only_if_its_loss_is_bleu(name, term, title):
    assert describe_phase(Phase(name, [Update("generator", {term: 1.0}, 0.1)], 1, 1, 1))[0] == title


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text(run_with_markup):
    page = report(run_with_markup)
    assert "script" not in dict(page.tags)
    assert PHASE in page.text_of("text")
    assert SCRIPT in page.text_of("dd")
    assert (page.text_of("del"), page.text_of("ins")) == (["bad"], ["good"])
    weights = [attributes["title"] for _, attributes in page.tags if "title" in attributes]
    assert weights == ["0.25", "0.75"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_shows_a_script_as_text(run_with_markup, tmp_path):
    reports.write_report(run_with_markup, RunConfig.read(run_with_markup))
    browser = [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    dom = subprocess.check_output(
        [*browser, *offline, profile, run_with_markup.report_file.as_uri()],
        encoding="utf-8",
        timeout=120,
    )
    page = Page(dom)
    assert page.text_of("title") == [f"{tmp_path.name} · tf-debleu"]
    assert "script" not in dict(page.tags)
    assert SCRIPT in page.text_of("td")
