"""`tf_debleu.train` and `tf_debleu.load`, as a notebook would call them."""

import concurrent.futures
import json
import random

import keras
import numpy as np
import pytest
import sacrebleu

import tf_debleu
from tests.commands import command
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder

pytestmark = pytest.mark.slow
PHRASINGS = [
    "Cafe {0} is by the {1}.",
    "By the {1} you find Cafe {0}.",
    "Cafe {0} is near the {1}.",
]
PLACES = ["river", "park", "station"]
SIZES = {"model": "transformer", "embedding_size": 24, "hidden_size": 40, "layers": 1, "heads": 3}


def rows(numbers):
    """A row for each reference, and from one to three references."""
    return [
        {"mr": f"name[Cafe {n}], area[{place}]", "text": phrasing.format(n, place)}
        for n in numbers
        for count, place in enumerate(PLACES, 1)
        for phrasing in PHRASINGS[:count]
    ]


DATA = {"train": rows(range(40)), "dev": rows([41, 42]), "test": rows([43, 45, 47])}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Trained off the main thread, by a caller whose Keras is set up otherwise."""

    def state():
        policy, draws = keras.config.dtype_policy().name, np.random.get_state()[1].tolist()
        return policy, keras.config.floatx(), random.getstate(), draws

    def job():
        keras.config.set_dtype_policy("mixed_bfloat16")
        before = state()
        options = {"pretrain_steps": np.int64(150), "finetune_steps": 3, "learning_rate": 0.01}
        folder = tmp_path_factory.mktemp("run")
        run = tf_debleu.train("translation", DATA, run_dir=folder, **options, **SIZES)
        run.generate(["name[Cafe 3], area[park]"])
        return run, before, state()

    keras.config.set_floatx("float16")
    try:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            return pool.submit(job).result()
    finally:
        keras.config.set_floatx("float32")


@pytest.fixture
def run(trained):
    return trained[0]


def test_the_callers_keras_settings_and_random_numbers_are_left_alone(trained):
    run, before, after = trained
    assert before == after and before[:2] == ("mixed_bfloat16", "float16")
    assert {str(weight.dtype) for weight in run.model.stored_weights().values()} == {"float32"}


def test_the_size_flags_shape_the_model(run):
    weights = run.model.stored_weights().items()
    (shape,) = [tuple(w.shape) for name, w in weights if name.endswith("widen/kernel")]
    assert (shape, run.model.spec.decoder.heads) == ((24, 40), 3)


def test_each_distinct_source_is_scored_once_against_all_its_references(run):
    pools = {}
    for row in DATA["test"]:
        pools.setdefault(row["mr"], []).append(row["text"])
    outputs = dict(zip(pools, tf_debleu.load(run.path).generate(pools.keys()), strict=True))
    references = [[(pool + [None] * 2)[n] for pool in pools.values()] for n in range(3)]

    scores = run.results["test"]

    assert scores["bleu"] > 20
    for prefix, lines in {"": [*outputs.values()], "copy_": [*pools]}.items():
        assert scores[f"{prefix}bleu"] == sacrebleu.corpus_bleu(lines, references).score
        assert scores[f"{prefix}chrf"] == sacrebleu.corpus_chrf(lines, references).score
    written = read_lines(run.path / "outputs/test.text")
    assert written == [outputs[row["mr"]] for row in DATA["test"]]


def test_evaluate_gives_the_test_scores_for_the_same_rows_in_any_layout(run, tmp_path):
    listed = {}
    for row in DATA["test"]:
        listed.setdefault(row["mr"], []).append(row["text"])
    table = tmp_path / "other.jsonl"
    table.write_text("".join(json.dumps({"a": a, "b": b}) + "\n" for a, b in listed.items()))
    flags = (f"--run_dir={run.path}", f"--data={table}", "--source=a", "--target=b", "--json")

    printed = json.loads(command("evaluate", *flags).stdout)

    assert printed.pop("signatures") == run.results["signatures"]
    assert printed == pytest.approx(run.results["test"])
    assert run.evaluate(DATA["test"]) == run.results["test"]
    assert run.evaluate(DATA, split="dev") == run.results["dev"]


def test_a_longer_run_inherits_the_sizes_and_compares_on_pooled_references(run, tmp_path, capsys):
    options = {"objective": "ce", "finetune_steps": 3, "init_weights": "best", "verbose": False}
    longer = tf_debleu.train(
        "translation", DATA, run_dir=tmp_path / "run", init_from=run.path, **options
    )

    assert capsys.readouterr() == ("", "")
    assert SIZES.items() <= vars(RunConfig.read(RunFolder(longer.path)).settings).items()
    assert RunFolder(longer.path).metrics()[0].value == run.results["best"]["score"]
    table = command("compare", run.path, longer.path, cwd=tmp_path).stdout
    assert "| copying the source" in table and "bootstrap: `nrefs:var" in table


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: tf_debleu.train("summary"), "one of: translation, style_transfer"),
        (lambda run: tf_debleu.train("translation", beams=2), "Did you mean beam_size"),
        (lambda run: tf_debleu.train("translation", seed="1"), "seed='1' .* a whole number"),
        (lambda run: tf_debleu.train("translation", dropout=1), "^dropout=1.0 cannot be used"),
        (lambda run: tf_debleu.train("translation", **SIZES | {"heads": 5}), "does not divide"),
        (lambda run: tf_debleu.train("translation", init_weights="best"), "Add init_from="),
        (lambda run: tf_debleu.train("translation", {"a": ["x"], "b": []}), "different lengths"),
        (lambda run: tf_debleu.train("translation", DATA, run_dir=run.path, seed=9), "differs in"),
        (lambda run: tf_debleu.load(run.path / "vocab"), "not a run folder"),
        (lambda run: run.generate("one line"), "Give a list of strings"),
        (lambda run: run.generate(["a", None]), "index 1 is None"),
        (lambda run: run.generate(["a"], beam_size=0), "beam_size=0"),
        (lambda run: run.generate(["a"], style="polite"), "Leave out style"),
        (lambda run: run.evaluate(), "was in memory"),
        (lambda run: run.evaluate(DATA["test"], split="dev"), "no dev split"),
    ],
)
def test_bad_input_raises_one_error_in_pythons_own_terms(run, call, message):
    with pytest.raises(tf_debleu.InputError, match=message) as refusal:
        call(run)
    assert "--" not in str(refusal.value)
