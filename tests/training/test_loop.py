"""The loop, on a tiny translator whose dev scores are scripted."""

import errno
import functools
import os
import signal
import types

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import tiny
from tf_debleu.config.phases import Phase, Update
from tf_debleu.data.batching import Batches
from tf_debleu.errors import InputError
from tf_debleu.runs.arrays import read_arrays, snapshot
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.translation.terms import TranslationTerms
from tf_debleu.training import loop as loop_module
from tf_debleu.training.distribute import Workers
from tf_debleu.training.loop import Evaluation, Loop
from tf_debleu.training.time_limit import TimeLimit

EXAMPLES = tiny.examples([3, 4, 5, 6] * 5, [0] * 20)


class Bowl:
    """The quickest model to trace: one weight, pulled towards each batch's mean id."""

    def __init__(self):
        self.weights = self.variables = [keras.Variable(0.0, name="bowl")]
        self.traces, self.target = 0, types.SimpleNamespace(special=EXAMPLES.special)

    def stored_weights(self):
        return {"bowl": self.weights[0]}

    def variable_groups(self):
        return {"generator": self.weights}

    def objective(self, schedule_values, batch):
        self.traces += 1
        target = tf.reduce_mean(tf.cast(batch.target_ids, tf.float32)) * schedule_values["scale"]
        return lambda name: (self.weights[0] - target) ** 2


def phase(name, steps=6, term="distance", eval_every=2, **changes):
    changes = {"schedule_values": {"scale": 1.0}} | changes
    return Phase(name, [Update("generator", {term: 1.0}, 0.05)], steps, 20, eval_every, **changes)


def train(path, model, objective, phases, score, **options):
    path.mkdir(exist_ok=True)
    messages = []
    loop = Loop(
        RunFolder(path),
        model,
        objective,
        phases,
        lambda phase: Batches(EXAMPLES, phase.batch_tokens, max_length=10, seed=0),
        lambda: Evaluation({"bleu": score()}, []),
        "bleu",
        Workers("single"),
        messages.append,
        **options,
    )
    return loop.train(), messages


def train_bowl(path, phases, scores, **options):
    """Also returns the weight at each evaluation."""
    bowl, seen = Bowl(), []

    def score():
        seen.append(float(bowl.weights[0].numpy()))
        return scores[len(seen) - 1]

    progress, messages = train(path, bowl, bowl.objective, phases, score, **options)
    return bowl, progress, seen, messages


def test_a_phase_stops_when_dev_stalls_and_restores_the_best_weights(tmp_path):
    phases = [
        phase("first", 100, patience=2, restore_best=True, pretraining=True),
        phase("second", 2),
    ]
    bowl, progress, seen, _ = train_bowl(tmp_path, phases, [1, 5, 5, 4, 3])

    assert [(p["steps"], p["dev"]["bleu"]) for p in progress.finished] == [(8, 5), (2, 3)]
    assert progress.best == {"phase": "first", "step": 4, "score": 5}
    # A fresh Adam moves by about its rate in each step.
    assert seen[4] == pytest.approx(seen[1] + 0.1, abs=0.01)
    run = RunFolder(tmp_path)
    for path in (run.pretrained_file, run.weights_file):
        assert read_arrays(path)["bowl"] == seen[1] == bowl.weights[0].numpy()


def test_a_collapse_sends_training_back_to_the_best_weights(tmp_path):
    phases = [phase("only", 10, collapse_below=0.5, pretraining=True)]
    _, _, seen, messages = train_bowl(tmp_path, phases, [4, 10, 6, 4, 7])
    # Each evaluation follows two steps of about 0.05. A mere dip changes nothing.
    np.testing.assert_allclose(seen, [0.1, 0.2, 0.3, 0.4, 0.3], atol=0.02)
    assert sum("collapsed" in message for message in messages) == 1


def test_a_ramp_raises_a_terms_weight_from_nothing(tmp_path):
    update = Update("generator", {"distance": 2.0}, 0.05, ramps={"distance": 4})
    train_bowl(
        tmp_path,
        [Phase("only", [update], 6, 20, 1, pretraining=True, schedule_values={"scale": 1.0})],
        range(6),
    )
    loss, term = (
        np.array([m.value for m in RunFolder(tmp_path).metrics() if m.name == name])
        for name in ("train/loss", "train/distance_loss")
    )
    np.testing.assert_allclose(loss / term, [0, 0.5, 1, 1.5, 2, 2], rtol=1e-5)


def test_a_full_disk_leaves_both_checkpoints_whole(tmp_path, monkeypatch):
    phases = [phase("only", 8, pretraining=True)]
    expected = train_bowl(tmp_path / "whole", phases, range(4))[2]
    saves, savez = iter(range(9)), np.savez

    def until_full(file, **arrays):
        if next(saves) < 2:
            return savez(file, **arrays)
        file.write(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", until_full)
        train_bowl(tmp_path / "full", phases, range(4))

    kept = [
        read_arrays(path)["last/bowl"] for path in RunFolder(tmp_path / "full").checkpoint_files
    ]
    assert kept == expected[1::-1]
    assert train_bowl(tmp_path / "full", phases, range(2, 4))[2] == expected[2:]


def test_the_last_weights_are_kept_while_every_score_is_zero(tmp_path):
    progress = train_bowl(tmp_path, [phase("only", patience=1, pretraining=True)], [0, 0, 0])[1]
    assert progress.best["step"] == 6


def test_phases_that_differ_only_in_schedule_values_share_a_trace_and_obey_them(tmp_path):
    phases = [phase("up", pretraining=True), phase("down", schedule_values={"scale": -1.0})]
    bowl, _, seen, _ = train_bowl(tmp_path, phases, range(6))
    assert bowl.traces == 1
    assert np.sign(np.diff(seen)).tolist() == [1, 1, -1, -1, -1]


def test_a_loss_that_is_not_finite_never_reaches_a_checkpoint(tmp_path):
    phases = [phase("good", pretraining=True), phase("bad", schedule_values={"scale": np.nan})]
    with pytest.raises(InputError, match="diverged at step 7"):
        train_bowl(tmp_path, phases, range(6))
    assert np.isfinite(read_arrays(RunFolder(tmp_path).checkpoint_files[0])["last/bowl"])


def test_weights_that_are_not_finite_are_never_evaluated(tmp_path):
    update = Update("generator", {"distance": 1.0}, np.inf)
    phases = [Phase("only", [update], 6, 20, 1, pretraining=True, schedule_values={"scale": 1.0})]
    with pytest.raises(InputError, match="diverged at step 1"):
        train_bowl(tmp_path, phases, scores=[])


def test_a_truncated_checkpoint_falls_back_to_the_one_before(tmp_path):
    phases = [phase("only", 8, pretraining=True)]
    expected = train_bowl(tmp_path / "whole", phases, range(4))[2]
    with pytest.raises(IndexError):
        train_bowl(tmp_path / "broken", phases, range(2))
    last = RunFolder(tmp_path / "broken").checkpoint_files[0]
    last.write_bytes(last.read_bytes()[:100])

    _, _, seen, messages = train_bowl(tmp_path / "broken", phases, range(1, 4))

    assert "damaged" in messages[0]
    assert seen == expected[1:]
    steps = [m.step for m in RunFolder(tmp_path / "broken").metrics() if m.name == "dev/bleu"]
    assert steps == [2, 4, 6, 8]


def test_twenty_steps_equal_twenty_with_interruptions_across_the_switch_to_debleu(tmp_path):
    phases = [
        phase("ce", 10, "ce", 5, schedule_values={}, pretraining=True),
        phase("mask", 10, "debleu", 5, schedule_values={"unmasked": 2, "masked": 2}),
    ]

    def attempt(name, interrupt_after=None):
        model, settings = tiny.translator(dropout=0.3, finetune_dropout=True, feed="gumbel")
        run, count = RunFolder(tmp_path / name), iter(range(1, 9))

        def score():
            if next(count) == interrupt_after:
                os.kill(os.getpid(), signal.SIGTERM)
            return len(run.metrics())

        train(run.path, model, functools.partial(TranslationTerms, model, settings), phases, score)
        return snapshot(model.stored_weights()), [
            m for m in run.metrics() if "seconds" not in m.name
        ]

    weights, metrics = attempt("whole")
    for evaluations in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            attempt("broken", evaluations)
    resumed_weights, resumed_metrics = attempt("broken")

    assert resumed_metrics == metrics
    np.testing.assert_equal(resumed_weights, weights)


def test_an_averaged_phase_scores_and_keeps_the_mean_without_disturbing_training(tmp_path):
    each_step = {"steps": 6, "eval_every": 1, "pretraining": True}
    raw = train_bowl(tmp_path / "raw", [phase("only", **each_step)], range(6))[2]
    phases = [phase("only", averaged=True, **each_step)]

    bowl, _, seen, _ = train_bowl(tmp_path / "whole", phases, range(6))
    with pytest.raises(IndexError):
        train_bowl(tmp_path / "broken", phases, range(3))
    resumed = train_bowl(tmp_path / "broken", phases, range(3, 6))[2]

    means = [np.average(raw[:n], weights=range(1, n + 1)) for n in range(1, 7)]
    np.testing.assert_allclose(seen, means, rtol=1e-5)
    assert resumed == seen[3:] and bowl.weights[0].numpy() == seen[-1]


def test_the_gradients_norm_is_logged_before_it_is_clipped(tmp_path):
    phases = [
        phase(f"scale_{x}", 1, schedule_values={"scale": x}, pretraining=True) for x in (0.0, 100.0)
    ]
    train_bowl(tmp_path, phases, range(2))
    loss, norm, clipped = (
        [m.value for m in RunFolder(tmp_path).metrics() if m.name == f"train/{name}"]
        for name in ("loss", "gradient_norm", "clipped")
    )
    np.testing.assert_allclose(norm, 2 * np.sqrt(loss), rtol=1e-5)
    assert clipped == [0, 1]


def test_each_trial_starts_from_the_same_weights_and_the_winner_trains_on(tmp_path):
    def trial(name, scale):
        return phase(name, 2, trial=True, restore_best=True, schedule_values={"scale": scale})

    planned = [phase("first", 2, pretraining=True), trial("up", 1.0), trial("down", -1.0)]
    chosen = [*planned, phase("winner", 2, schedule_values={"scale": -1.0})]
    options = {"after_trial": lambda progress: chosen}
    _, progress, seen, _ = train_bowl(tmp_path, [*planned, phase("x")], [1, 9, 9, 2], **options)

    np.testing.assert_allclose(seen, [0.1, 0.2, 0.0, 0.0], atol=0.02)
    assert progress.best == {"phase": "winner", "step": 8, "score": 2}


def test_weights_whose_outputs_degenerate_are_passed_over_whatever_their_score(tmp_path):
    def degeneration(scores, start):
        return "it loops" if scores["bleu"] > start["bleu"] + 5 else None

    phases = [phase("first", 2, pretraining=True), phase("second", guarded=True)]
    _, progress, _, messages = train_bowl(tmp_path, phases, [1, 5, 9, 4], degeneration=degeneration)
    assert progress.best["score"] == 5 and sum("it loops" in m for m in messages) == 1


@pytest.fixture
def clock(monkeypatch):
    """Each step takes one second, and nothing else takes any."""
    now = types.SimpleNamespace(seconds=0.0)
    fake = types.SimpleNamespace(monotonic=lambda: now.seconds, perf_counter=lambda: now.seconds)
    monkeypatch.setattr(loop_module, "time", fake)
    after_step = Loop._after_step

    def a_second_later(*arguments):
        now.seconds += 1
        after_step(*arguments)

    monkeypatch.setattr(Loop, "_after_step", a_second_later)
    return now


@pytest.mark.parametrize(
    ("repeats", "planned", "steps"), [(0, 10, [70, 10]), (0, 200, [53, 27]), (1, 200, [39, 13])]
)
def test_a_time_limit_cuts_pretraining_first_and_the_rate_still_decays(
    repeats, planned, steps, clock, tmp_path
):
    update = Update("generator", {"distance": 1.0}, 0.05, decay_to=0.1)
    first = Phase("first", [update], 600, 20, 999, pretraining=True, schedule_values={"scale": 1.0})
    options = {"time_limit": TimeLimit(96 + repeats, 0, repeats), "started": 0.0}
    phases = [first, phase("second", planned, eval_every=999)]

    progress = train_bowl(tmp_path, phases, range(9), **options)[1]

    assert [done["steps"] for done in progress.finished] == pytest.approx(steps, abs=1)
    logged = RunFolder(tmp_path).metrics()
    rates = [m.value for m in logged if (m.phase, m.name) == ("first", "train/learning_rate")]
    assert 0.005 < rates[-1] < 0.01  # The mean over its last few steps.


def test_slow_scoring_never_leaves_pretraining_without_time(clock, tmp_path):
    phases = [phase("first", 600, eval_every=999, pretraining=True), phase("second", 200)]
    limit = TimeLimit(50, 0, repeats=9)  # Writing ten models would take all of it.
    progress = train_bowl(tmp_path, phases, range(99), time_limit=limit, started=0.0)[1]
    assert progress.finished[0]["steps"] == pytest.approx(20, abs=1)


def test_a_time_limit_counts_a_timed_phase_by_its_seconds(clock, tmp_path):
    first = phase("first", 20, eval_every=999, pretraining=True)
    phases = [first, phase("second", 10**9, eval_every=999, seconds=10.0)]
    progress = train_bowl(tmp_path, phases, range(9), time_limit=TimeLimit(99, 0), started=0.0)[1]
    assert [done["steps"] for done in progress.finished] == [20, 11]


def test_the_time_that_is_left_is_said_once_and_early(clock, tmp_path):
    phases = [phase("first", 30, eval_every=999), phase("second", 25, eval_every=999)]
    messages = train_bowl(tmp_path, phases, range(9))[3]
    assert [m.split(", and ")[1] for m in messages if "speed" in m] == [
        "training ends in about 45 seconds."
    ]


def test_a_phase_ends_once_its_steps_have_taken_its_seconds(clock, tmp_path):
    only = phase("only", 10**9, eval_every=999, pretraining=True, seconds=12.0)
    (done,) = train_bowl(tmp_path, [only], [1])[1].finished
    assert done["seconds"] == 12


def test_the_price_on_length_rises_while_outputs_are_short_also_across_a_stop(tmp_path):
    def objective(values, batch):
        def term(name):
            return bowl.weights[0] * 0

        term.measures = {"length_ratio": tf.constant(0.5), "price": values["length_price"] + 0}
        return term

    bowl, scores = Bowl(), [0, 0]
    phases = [phase("only", 5, eval_every=1, schedule_values={"length_price": 0.0})]
    with pytest.raises(IndexError):
        train(tmp_path, bowl, objective, phases, scores.pop)
    train(tmp_path, bowl, objective, phases, lambda: 0)
    prices = [m.value for m in RunFolder(tmp_path).metrics() if m.name == "train/price"]
    np.testing.assert_allclose(prices, [0, 0.1, 0.2, 0.3, 0.4], atol=1e-6)


def test_a_graph_that_outlives_its_phase_keeps_no_optimizer_state(tmp_path, monkeypatch):
    bowl, handles, begin = Bowl(), [], loop_module.Trainer.begin
    bowl.weights = bowl.variables = [keras.Variable(np.zeros(50, "float32"), name="bowl")]

    def objective(*arguments):
        term = bowl.objective(*arguments)
        return lambda name: tf.reduce_sum(term(name))

    def capture(trainer, *arguments):
        handles.extend(v.value.handle for v in trainer.optimizer_variables if len(v.shape))
        begin(trainer, *arguments)

    monkeypatch.setattr(loop_module.Trainer, "begin", capture)
    phases = [phase("first", 2), phase("second", 2, "other", averaged=True)]
    train(tmp_path, bowl, objective, phases, lambda: 1.0)

    left = [tf.raw_ops.ReadVariableOp(resource=x, dtype=tf.float32).numpy().size for x in handles]
    assert left == [0] * 5  # Adam's two moments in each phase, and the average.
    assert np.count_nonzero(bowl.weights[0].numpy()) == 50
