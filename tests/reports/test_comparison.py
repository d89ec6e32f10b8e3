import json
import statistics
from pathlib import Path

import pytest
from markupsafe import Markup

from tests.commands import python
from tests.reports.folders import Page, cells, edit_config, make_run
from tf_debleu.errors import InputError
from tf_debleu.reports import plots
from tf_debleu.reports.comparison import compare
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import write_json, write_lines

ROOT = Path(__file__).parents[2]


@pytest.fixture
def make(tmp_path):
    return lambda *task, **settings: make_run(
        tmp_path / f"run{len(list(tmp_path.iterdir()))}", *task, **settings
    )


@pytest.fixture
def page(tmp_path):
    return tmp_path / "compare.html"


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """Records each chart's series by title, which is quicker and says more than its SVG."""
    charts = {}

    def record(title, series, *labels):
        charts[title] = series
        return plots.Chart(title, Markup())

    monkeypatch.setattr(plots, "chart", record)
    return charts


def test_seeds_make_one_row_measured_from_the_control(make, page):
    ours = [
        make(seed=s, errors=0.1, seconds=10 * s, data=f"d{s}", init_from=f"r{s}") for s in (1, 2)
    ]
    pretrained = make(objective="ce", init_from=None)
    control = [make(objective="ce", seed=seed) for seed in (2, 1)]
    rows = cells(compare([*ours, ours[0], pretrained, *control], page))

    bleu, base = ([run.results()["test"]["bleu"] for run in runs] for runs in (ours, control))
    assert list(rows) == ["debleu", "ce, from scratch", "ce"]
    assert rows["ce"]["BLEU gain"] == "baseline"
    row = rows["debleu"]
    assert row["BLEU"] == f"{statistics.mean(bleu):.2f} ± {statistics.stdev(bleu):.2f}"
    assert row["BLEU gain"] == f"{statistics.mean(bleu) - statistics.mean(base):+.2f}"
    assert (row["seeds"], row["seconds"], row["s/epoch"]) == ("2", "15.0", "3.8")


def test_p_is_the_largest_that_the_sacrebleu_command_gives_for_equal_seeds(make, page):
    control = [make(objective="ce", seed=seed) for seed in (1, 2)]
    ours = [make(seed=seed, errors=0.28) for seed in (1, 2)]
    expected = []
    for pair in zip(control, ours, strict=True):
        files = [pair[0].reference_file("test.en"), "-i", *(r.output_file("test.en") for r in pair)]
        result = python("-m", "sacrebleu", *files, "-tok", "none", "--paired-bs", "-f", "json")
        expected.append(json.loads(result.stdout)[1]["BLEU"]["p_value"])
    assert min(expected) < max(expected)
    assert cells(compare([*control, *ours[::-1]], page))["debleu"]["p"] == f"{max(expected):.3f}"


def test_equal_outputs_and_opposite_gains_are_not_called_significant(make, page):
    runs = [
        make(objective="ce", seed=1),
        make(objective="ce", seed=2),
        make(objective="mrt", seed=2),
    ]
    runs += [make(seed=1, errors=0.1), make(seed=2, errors=0.6)]
    rows = cells(compare(runs, page))
    assert (rows["mrt"]["p"], rows["debleu"]["p"]) == ("1.000", "seeds disagree")


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ([{}], ["debleu"]),
        (
            [{"objective": "ce"}, {"objective": "ce", "init_from": None}],
            ["fine-tuned", "from scratch"],
        ),
        ([{"layers": 1}, {"layers": 9, "preset": "paper"}], ["preset=small", "preset=paper"]),
        (
            [{"objective": "mrt", "heads": 3}, {"heads": 1}, {"heads": 2}],
            ["mrt", "debleu, heads=1", "debleu, heads=2"],
        ),
        ([{"masks": "2:2,1:0"}, {}], ["masks=2:2,1:0", "masks=2:2,4:2,1:0"]),
        ([{"prefix": "a | <b>"}, {"prefix": "c"}], [r"prefix=a \| \<b>", "prefix=c"]),
    ],
)
def test_labels_name_only_what_tells_rows_apart(make, page, settings, labels):
    assert list(cells(compare([make(test=False, **one) for one in settings], page))) == labels
    assert "b" not in dict(Page(page.read_text(encoding="utf-8")).tags)


def test_a_run_whose_test_set_was_scored_later_shares_its_seeds_row(make, page):
    runs = [make(seed=1, score_test=False), make(seed=2, score_test=True)]
    assert "score_test" not in compare(runs, page)


def test_a_page_holds_no_path_and_tells_apart_folders_and_models_of_one_name(tmp_path, page):
    runs = []
    for name, model in {"a": "old/t5", "b": "new/t5", "copy": "old/t5"}.items():
        paths = dict.fromkeys(["model", "data", "init_from"], str(tmp_path / "secret" / model))
        runs.append(run := make_run(tmp_path / name / "run", test=False, **paths))
        results = run.results()
        write_json(run.results_file, results | {"dev": results["dev"] | {"untouched_bleu": 1.0}})

    rows = cells(compare(runs, page))

    assert list(rows) == ["old/t5", "new/t5", "old/t5, base model", "new/t5, base model"]
    markup = page.read_text(encoding="utf-8")
    assert "copy/run repeats a/run" in markup and "b/run" in Page(markup).text_of("td")
    assert "secret" not in markup and tmp_path.name not in markup


def test_other_training_text_is_another_row(make, page):
    runs = [make(test=False), make(test=False, seed=2)]
    edit_config(runs[1], data_hashes=RunConfig.read(runs[1]).data_hashes | {"train": "dddddddd"})
    assert list(cells(compare(runs, page))) == ["training_data=aaaaaaaa", "training_data=dddddddd"]


def test_a_run_without_test_scores_turns_the_table_to_dev(make, page):
    text = compare([make(objective="mrt"), make(test=False)], page)
    row = cells(text)["mrt"]
    assert (row["chrF"], row["BLEU gain"]) == ("27.50", "baseline")
    assert "p" not in row
    assert "Dev scores" in text
    assert "no bootstrap" in text


def test_curves_are_means_over_seeds(make, page, drawn):
    runs = [make(seed=1, seconds=4), make(seed=2, seconds=12)]
    compare(runs, page)
    logged = [[m.value for m in run.metrics() if m.name == "dev/bleu"] for run in runs]
    means = list(map(statistics.fmean, zip(*logged, strict=True)))
    for axis, ticks in [("steps", range(0, 41, 10)), ("training seconds", range(0, 9, 2))]:
        *seeds, mean = drawn[f"Fine-tuning: dev BLEU by {axis}"]
        assert len(seeds) == 2
        assert mean.points == list(zip(ticks, means, strict=True))


def test_style_runs_are_measured_from_lambda_d_zero(make, page, drawn):
    ours, control = make("style_transfer", errors=0.1), make("style_transfer", lambda_d=0.0, seed=3)
    row = cells(compare([ours, control], page))["lambda_d=0.1"]
    assert (row["accuracy gain"], row["p"]) == ("-2.00", "0.001")
    # The bootstrap's own gain, from the files of both directions, is the one in the results.
    assert Page(page.read_text(encoding="utf-8")).text_of("td").count(row["self-BLEU gain"]) == 2
    dots = drawn["Accuracy against self-BLEU: each checkpoint a dot"][0].points
    dev = ours.results()["dev"]
    assert len(dots) == 5
    assert dots[-1] == pytest.approx((dev["self_bleu"], dev["accuracy"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "style_transfer"}, "different tasks"),
        ({"source": "en", "target": "de"}, "different languages"),
        ({"data_hashes": {"train": "aaaaaaaa", "test": "other"}}, "different test sets"),
        ({"bleu_tokenize": "13a"}, "different BLEU tokenizers"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(make, page, changes, message):
    is_of_the_data = changes.keys() & {"data_hashes", "bleu_tokenize"}
    runs = [make(), make() if is_of_the_data else make(**changes)]
    if is_of_the_data:
        edit_config(runs[1], **changes)
    with pytest.raises(InputError, match=message):
        compare(runs, page)
    assert not page.exists()


def test_outputs_that_lost_lines_are_refused(make, page):
    runs = [make(), make(objective="ce")]
    write_lines(runs[0].output_file("test.en"), ["one line"])
    with pytest.raises(InputError, match="1 test outputs for 40 references"):
        compare(runs, page)


def test_only_an_earlier_page_is_replaced(make, page):
    runs = [make(), make(seed=2)]
    compare(runs[:1], page)
    compare(runs, page)
    assert "Comparison of 2 runs" in page.read_text(encoding="utf-8")
    page.write_text("mine")
    for target in (page, runs[0].path):
        with pytest.raises(InputError, match="is not a compare page"):
            compare(runs, target)
    assert page.read_text() == "mine"


def test_the_command_takes_a_baseline_and_leaves_tensorflow_alone(make, page):
    control, other = make(objective="ce"), make(errors=0.1)
    flags = [f"--baseline={other.path}", f"--output={page}"]
    result = python("-X", "importtime", "-m", "trainers.compare", control.path, *flags)
    assert result.returncode == 0
    assert cells(result.stdout)["debleu"]["BLEU gain"] == "baseline"
    assert page.read_text(encoding="utf-8").count("<svg") == 2
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "matplotlib" in imported
    assert "tensorflow" not in imported
