import dataclasses
import json

import pytest

from tf_debleu.api.idle import idle
from tf_debleu.config.phases import Phase, mask_stages
from tf_debleu.errors import InputError
from tf_debleu.tasks.style.settings import StyleSettings
from tf_debleu.tasks.translation.settings import TranslationSettings


def test_the_papers_style_schedule_is_two_two_and_one_epochs():
    stages = mask_stages(StyleSettings.resolve(preset="paper"), steps_per_epoch=100)
    assert stages == [
        ("mask_2_2", (2, 2), 200),
        ("mask_4_2", (4, 2), 200),
        ("mask_1_0", (1, 0), 100),
    ]


def test_any_schedule_can_be_typed_and_max_steps_caps_each_phase():
    settings = TranslationSettings.resolve(masks="2:2, 8:2,2:2", finetune_epochs=3, max_steps=7)
    stages = mask_stages(settings, steps_per_epoch=100)
    assert [stage[1:] for stage in stages] == [((2, 2), 7), ((8, 2), 7), ((2, 2), 7)]
    assert len({stage[0] for stage in stages}) == 3


def test_a_tiny_corpus_gets_enough_steps_unless_a_length_is_given():
    assert TranslationSettings.resolve(data="tiny").fewest_steps == 500
    assert TranslationSettings.resolve(data="tiny", pretrain_epochs=2).fewest_steps == 0


def test_a_length_in_epochs_replaces_the_presets_length_in_steps():
    settings = StyleSettings.resolve(pretrain_epochs=50)
    assert (settings.pretrain_epochs, settings.pretrain_steps) == (50, None)


@pytest.mark.parametrize("kind", [StyleSettings, TranslationSettings])
@pytest.mark.parametrize("preset", ["small", "paper"])
def test_settings_survive_json(kind, preset):
    settings = kind.resolve(preset=preset)
    assert kind.from_json(json.loads(json.dumps(dataclasses.asdict(settings)))) == settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"masks": "0:2"}, "at least one unmasked"),
        ({"masks": "2:2,"}, "such as 2:2,4:2,1:0"),
        ({"temperature": 0.0}, "more than 0"),
        ({"temperature": float("nan")}, "finite"),
        ({"dropout": 1.0}, "less than 1"),
        ({"objective": "bleu"}, "one of ce, reinforce"),
        ({"objective": "reinforce", "samples": 1}, "--baseline=greedy"),
        ({"objective": "debleu_reinforce", "samples": 1}, "--baseline=greedy"),
        ({"objective": "debleu_reinforce", "reward": "chrf"}, "takes no reward"),
    ],
)
def test_bad_settings_name_their_fix(given, message):
    with pytest.raises(InputError, match=message):
        TranslationSettings.resolve(**given)


@pytest.mark.parametrize(
    ("scores", "stalled"),
    [
        ([], False),
        ([0, 0, 0], False),
        ([3, 2], False),
        ([3, 2, 3], True),
        ([3, 2, 4], False),
        ([1, 4, 2, 3], True),
    ],
)
def test_a_phase_stalls_after_its_patience(scores, stalled):
    assert Phase("p", [], 9, 9, 9, patience=2).has_stalled(scores) == stalled


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"lambda_u": 1, "lambda_c": 0, "lambda_d": 0}, "--lambda_u"),
        ({"content_loss": "ce", "lambda_d": 0}, "--content_loss"),
        ({"lambda_lm": 1, "language_model": False}, "--lambda_lm"),
        ({"jit_compile": True, "strategy": "mirrored"}, "--jit_compile"),
        ({"top_k": 1}, "--top_k"),
        ({"feed": "gumbel", "feedback_gradient": False}, "--nofeedback_gradient"),
    ],
)
def test_flags_that_could_not_take_effect_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        StyleSettings.resolve(**given)


def test_a_mixture_shares_what_cross_entropy_leaves_and_uses_the_options_of_both_parts():
    settings = TranslationSettings.resolve(data="x", objective="debleu_reinforce", ce_share=0.2)
    assert settings.terms() == pytest.approx({"debleu": 0.4, "reinforce": 0.4, "ce": 0.2})
    assert (settings.top_k, settings.free_length, settings.sample_temperature) == (8, True, 0.7)
    assert not any(options for _, options in idle(settings))


@pytest.mark.parametrize(
    ("given", "objective"),
    [
        ({"data": "x"}, "debleu_reinforce"),
        ({"data": "x", "reward": "chrf"}, "reinforce"),
        ({"data": "x", "recipe": 1}, "debleu"),
        ({"data": "x", "preset": "paper"}, "debleu"),
        ({}, "debleu"),
    ],
)
def test_the_usual_objective(given, objective):
    assert TranslationSettings.resolve(**given).objective == objective


def test_the_demo_masks_its_soft_decode_and_leaves_mixer_its_phases():
    assert TranslationSettings.resolve().masks == "2:2"
    assert len(mask_stages(TranslationSettings.resolve(objective="mixer"), 100)) == 3
