"""A user's own reward, beside its control, with the length penalty chosen on dev."""

import itertools

import pytest

import tf_debleu
from tests.end_to_end.serving import serve
from tests.reports.folders import cells
from tf_debleu.inference.loading import load_generator
from tf_debleu.reports.comparison import compare
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.files import read_lines
from tf_debleu.runs.folder import RunFolder

pytestmark = pytest.mark.slow
# Cross-entropy prefers "plain", which two rows in three have.
ROWS = [
    {"source": f"item {n}", "target": f"it is quite {'fancy' if n % 3 == 0 else 'plain'} ."}
    for n in range(300)
]
DATA = {"train": ROWS, "dev": [ROWS[1] | {"source": "item"}, ROWS[2]], "test": ROWS[1:3]}
OPTIONS = {"embedding_size": 16, "encoder_size": 8, "hidden_size": 16, "batch_tokens": 100}
OPTIONS |= {"pretrain_steps": 120, "learning_rate": 0.01, "finetune_learning_rate": 0.01}
OPTIONS |= {"finetune_steps": 40, "finetune_batch_tokens": 100, "beam_size": 2, "verbose": False}


def fanciness(outputs, references):
    assert all(isinstance(text, str) for texts in references for text in texts)
    return [output == "it is quite fancy ." for output in outputs]


def train(folder, reward, **changes):
    return tf_debleu.train("translation", DATA, run_dir=folder, reward=reward, **OPTIONS | changes)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), fanciness, control=True)


def test_the_reward_is_learned_and_the_control_has_the_same_start_and_steps(run):
    own, control = RunFolder(run.path), RunFolder(run.path / "control")
    assert (own.results()["test"]["reward"], control.results()["test"]["reward"]) == (1, 0)
    assert own.pretrained_file.read_bytes() == control.pretrained_file.read_bytes()
    last = [folder.results()["phases"][-1] for folder in (own, control)]
    assert [(phase["name"], phase["steps"]) for phase in last] == [
        ("reinforce_1", 40),
        ("ce_1", 40),
    ]
    assert "reinforce" in own.comparison_file.read_text()
    row = cells(compare([control, own], own.comparison_file))["reinforce"]
    assert float(row["seconds"]) == pytest.approx(last[0]["seconds"], abs=0.051)


def test_the_run_serves_without_the_function(run):
    folder, sources = RunFolder(run.path), ["item 1", "item 2"]
    (served,) = serve(folder.export_dir, ("serving_default", {"text": sources}))
    loaded = tf_debleu.load(run.path)
    assert served == loaded.generate(sources) == read_lines(folder.output_file("test.target"))
    assert RunConfig.read(folder).chosen_length_penalty == 1  # No other gains anything on dev.
    with pytest.raises(tf_debleu.InputError, match="the function itself"):
        train(run.path, "function")


def test_scores_generate_and_the_export_use_the_length_penalty_chosen_on_dev(tmp_path):
    """Most training targets are short and all of dev's are long, so the default penalty loses."""
    short, long = "no .", " ".join("abcdefghijklmpqrstuv") + " ."
    sources = [" ".join(words) for words in itertools.permutations(["is", "it", "so"])]
    held_out = [{"source": source, "target": long} for source in sources]
    rows = held_out + 4 * [row | {"target": short} for row in held_out]
    data = {"train": rows, "dev": held_out, "test": held_out}
    options = {name: value for name, value in OPTIONS.items() if "finetune" not in name}
    # With all rows in one batch and no noise, the model learns the targets' true shares.
    options |= {"batch_tokens": 1000, "dropout": 0.0, "label_smoothing": 0.0, "learning_rate": 0.03}
    run = tf_debleu.train("translation", data, run_dir=tmp_path, objective="ce", **options)
    folder = RunFolder(run.path)

    (served,) = serve(folder.export_dir, ("serving_default", {"text": sources}))

    assert RunConfig.read(folder).chosen_length_penalty > 1
    assert read_lines(folder.output_file("test.target")) == [long] * len(sources)
    generator = load_generator(folder, RunConfig.read(folder))
    assert served == generator.generate(sources, 2) == [long] * len(sources)
    generator.length_penalty.assign(1.0)
    assert generator.generate(sources, 2) == [short] * len(sources)


@pytest.mark.parametrize("answer", [0.5, [1.0], ["a", "b"], [float("nan"), 1]])
def test_a_reward_that_gives_no_number_for_each_output_is_refused_before_training(answer, tmp_path):
    with pytest.raises(tf_debleu.InputError, match="one finite number for each"):
        train(tmp_path, lambda outputs, references: answer)
    assert not RunFolder(tmp_path).config_file.exists()


def test_an_error_inside_a_step_is_the_users_own(run, tmp_path):
    def fragile(outputs, references):
        return [1 / (len(outputs) <= 2)] * len(outputs)

    with pytest.raises(ZeroDivisionError):
        train(tmp_path, fragile, init_from=run.path)
