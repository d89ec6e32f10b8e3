import dataclasses

import pytest

from tf_debleu.api.resolving import report_unused_flags
from tf_debleu.config.options import option
from tf_debleu.config.phases import Phase, Update
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent.settings import FluentSettings
from tf_debleu.tasks.style_vae.settings import VAESettings
from tf_debleu.tasks.translation.settings import TranslationSettings


def mask_stages(settings, steps_per_epoch):
    return settings.mask_stages(settings.masks, steps_per_epoch)


def test_the_papers_style_schedule_is_two_two_and_one_epochs():
    stages = mask_stages(VAESettings.resolve(preset="paper"), steps_per_epoch=100)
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
    settings = VAESettings.resolve(pretrain_epochs=50)
    assert (settings.pretrain_epochs, settings.pretrain_steps) == (50, None)


@pytest.mark.parametrize(
    "settings",
    [
        *(
            k.resolve(preset=p)
            for k in (VAESettings, TranslationSettings)
            for p in ("small", "paper")
        ),
        FluentSettings.resolve(),
    ],
)
def test_a_config_is_read_back_as_it_was_written(settings, tmp_path):
    phase = Phase("one", [Update("generator", {"ce": 1.0}, 0.1)], 9, 9, 9, restore_best=True)
    config = RunConfig(settings=settings, phases=[phase], data_hashes={"train": "a"})
    config.write(RunFolder(tmp_path))
    found = RunConfig.read(RunFolder(tmp_path))
    assert (found.settings, found.phases) == (settings, [phase])


def test_one_declaration_gives_a_setting_its_flag_its_check_and_its_notice():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Extended(TranslationSettings):
        top_p: float = option(1.0, "Nucleus of a sample.", "sampling", above=0)

    notices = []
    report_unused_flags(Extended.resolve(objective="lcs"), ["top_p"], notices.append)
    assert Extended.flags()["top_p"] is float and "top_p" in Extended().essentials()
    assert notices == ["--objective=lcs has no use for --top_p."]
    with pytest.raises(InputError, match="--top_p=0 cannot be used"):
        Extended.resolve(top_p=0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"masks": "0:2"}, "at least one unmasked"),
        ({"masks": "2:2,"}, "such as 2:2,4:2,1:0"),
        ({"temperature": 0.0}, "more than 0"),
        ({"temperature": float("nan")}, "finite"),
        ({"dropout": 1.0}, "less than 1"),
        ({"objective": "bleu"}, "one of auto, ce, reinforce"),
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
        VAESettings.resolve(**given)


def test_a_mixture_shares_what_cross_entropy_leaves_and_uses_the_options_of_both_parts():
    settings = TranslationSettings.resolve(data="x", objective="debleu_reinforce", ce_share=0.2)
    assert settings.terms(settings.objective) == pytest.approx(
        {"debleu": 0.4, "reinforce": 0.4, "ce": 0.2}
    )
    assert (settings.top_k, settings.free_length, settings.sample_temperature) == (8, True, 0.7)
    report_unused_flags(settings, ["top_k", "samples", "baseline", "ce_share"], pytest.fail)


@pytest.mark.parametrize(
    ("given", "objective"),
    [
        ({"data": "x"}, "auto"),
        ({"data": "x", "reward": "chrf"}, "reinforce"),
        ({"data": "x", "preset": "paper"}, "debleu"),
        ({}, "debleu"),
    ],
)
def test_the_usual_objective(given, objective):
    assert TranslationSettings.resolve(**given).objective == objective


def test_the_demo_masks_its_soft_decode_and_leaves_mixer_its_phases():
    assert TranslationSettings.resolve().masks == "2:2"
    assert len(mask_stages(TranslationSettings.resolve(objective="mixer"), 100)) == 3
