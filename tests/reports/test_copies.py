import shutil

import pytest
from markupsafe import Markup

from tests.reports.folders import cells, make_run
from tf_debleu.errors import InputError
from tf_debleu.reports import plots
from tf_debleu.reports.comparison import compare
from tf_debleu.runs.files import write_json
from tf_debleu.runs.folder import RunFolder


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(plots, "chart", lambda title, *_: plots.Chart(title, Markup()))


def test_a_copy_or_a_repeat_of_a_run_is_no_further_seed(tmp_path):
    run, page = make_run(tmp_path / "run"), tmp_path / "page.html"
    copy = RunFolder(shutil.copytree(run.path, tmp_path / "copy"))
    repeat = make_run(tmp_path / "repeat", seconds=99, data="moved", test=False)
    other = make_run(tmp_path / "other", objective="mrt", errors=0.2)

    table = compare([repeat, run, other], page, baseline=copy)

    assert cells(table) == cells(compare([run, other], page, baseline=run))
    assert all(f"{folder.path.name} repeats run," in table for folder in (copy, repeat))


def test_one_seed_that_ends_otherwise_from_another_start_counts_twice(tmp_path):
    runs = [make_run(tmp_path / str(e), init_from=str(e), errors=e) for e in (0.2, 0.3)]
    assert cells(compare(runs, tmp_path / "page.html"))["debleu"]["seeds"] == "2"


def test_results_without_their_main_score_are_named(tmp_path):
    run = make_run(tmp_path / "run")
    write_json(run.results_file, run.results() | {"test": {"chrf": 1.0}})
    with pytest.raises(InputError, match=r"results\.json .*test bleu"):
        compare([run], tmp_path / "page.html")


def test_a_page_that_cannot_be_written_is_refused_before_anything_is_drawn(tmp_path, monkeypatch):
    run = make_run(tmp_path / "run")
    monkeypatch.delattr(plots, "chart")
    with pytest.raises(InputError, match=r"page\.html cannot be written"):
        compare([run], run.config_file / "page.html")
