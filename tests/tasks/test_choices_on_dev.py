"""The trial's choice of an objective, and the choice of a length penalty and a word reward."""

import numpy as np
import pytest

from tests.reports.folders import REFERENCES, outputs
from tf_debleu.metrics.significance import BleuCounter, mean_gain
from tf_debleu.tasks.translation import trial
from tf_debleu.tasks.translation.phases import plan_phases
from tf_debleu.tasks.translation.search_tuning import (
    Finished,
    best_length_penalty,
    best_word_reward,
)
from tf_debleu.tasks.translation.settings import TranslationSettings

COUNTER = BleuCounter([[line] for line in REFERENCES], "none")
START = {"word_ratio": 0.95, "loops": 2.0, "chrf": 50.0}


@pytest.mark.parametrize(
    ("errors", "faulty", "winner"),
    [
        ({"ce": 0.3, "a": 0.1, "b": 0.2}, "", "a"),
        ({"ce": 0.3, "a": 0.29, "b": 0.4}, "", "ce"),
        ({"ce": 0.4, "a": 0.1, "b": 0.2}, "a", "b"),
        ({"ce": 0.3, "a": 0.1}, "a", "ce"),
        ({"a": 0.5, "b": 0.49}, "", "b"),
    ],
)
def test_only_a_sound_gain_beyond_noise_beats_cross_entropy(errors, faulty, winner):
    found = {name: outputs(rate, seed=0) for name, rate in errors.items()}
    faults = {name: "it loops" if name == faulty else None for name in errors}
    chosen, reason = trial.choose_objective(found, faults, COUNTER)
    assert chosen == winner and ("it loops" in reason) == bool(faulty)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I do n't know , I do n't know , I do n't know ,", True),
        ("well no no no", True),
        ("我不知道我不知道我不知道", True),
        ("no , no , it is the end of the end", False),
        ("1000", False),
        ("", False),
    ],
)
def test_a_loop_is_a_run_of_words_that_comes_three_times(text, expected):
    assert trial.loops(text) == expected


@pytest.mark.parametrize(
    ("changes", "fault"),
    [({"loops": 4}, "loop"), ({"word_ratio": 1.2}, "loop"), ({"chrf": 49}, "drop")],
)
def test_looping_and_dropped_content_are_caught(changes, fault):
    assert fault in trial.degeneration(START | changes, START, 500)
    assert trial.degeneration(START | {"word_ratio": 1.04, "chrf": 49.8}, START, 500) is None


@pytest.mark.parametrize("given", [{}, {"control": True}, {"init_from": "run"}])
def test_the_trial_is_a_small_part_of_the_run_and_gives_each_candidate_equal_time(given):
    settings = TranslationSettings.resolve(data="any", **given)
    phases = plan_phases(settings, lambda *_: 400)
    costs = {phase.name: phase.steps * phase.step_cost for phase in phases if phase.trial}
    assert ("trial_ce" in costs) != settings.control
    assert max(costs.values()) - min(costs.values()) < 2
    assert sum(costs.values()) < sum(phase.steps * phase.step_cost for phase in phases) / 6


def test_an_objective_that_is_given_has_no_trial():
    settings = TranslationSettings.resolve(data="any", objective="debleu_forced")
    assert [p.name for p in plan_phases(settings, lambda *_: 400)][2:] == ["debleu_forced_1"]


def test_a_word_reward_is_chosen_only_if_it_picks_better_sentences():
    def candidates(line, longer):
        return [Finished(" ".join(line.split()[:7]), -3.0, 8), Finished(longer, -4.0, 11)]

    whole = [candidates(line, line) for line in REFERENCES]
    assert 1 / 3 < best_word_reward(whole, COUNTER) < 0.5
    assert best_word_reward([candidates(line, "a b c") for line in REFERENCES], COUNTER) == 0


@pytest.mark.parametrize(("peak", "expected"), [(-3, 0), (1.2, 1), (2.8, 3), (9, 4)])
def test_the_length_penalty_climbs_to_the_best_within_its_bounds(peak, expected):
    def gain(ours, theirs):
        return mean_gain(np.full(9, abs(theirs - peak) - abs(ours - peak)))

    assert best_length_penalty(lambda penalty: penalty, gain) == expected


def test_the_length_penalty_stays_if_a_higher_one_mends_only_a_line():
    def search(penalty):
        return REFERENCES[: int(penalty)] + outputs(0.3, seed=0)[int(penalty) :]

    assert COUNTER.bleu(search(4)) > COUNTER.bleu(search(2)) > COUNTER.bleu(search(1))
    assert best_length_penalty(search, lambda a, b: COUNTER.gain([a], [b])) == 1


def test_the_interval_of_a_mean_gain_holds_the_true_one_nineteen_times_in_twenty():
    gains = map(mean_gain, np.random.default_rng(0).normal(0.3, 2, (2000, 100)))
    assert np.mean([g.low < 0.3 < g.high for g in gains]) == pytest.approx(0.95, abs=0.015)
