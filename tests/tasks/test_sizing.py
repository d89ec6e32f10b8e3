"""Lengths, batches and schedules that follow the data, the model and the device."""

import pytest
import tensorflow as tf

from tf_debleu.data.batching import Examples
from tf_debleu.errors import InputError
from tf_debleu.registry import ARCHITECTURES
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.sizing import check_lengths, with_gpu_batches
from tf_debleu.tasks.translation.phases import plan_phases
from tf_debleu.tasks.translation.settings import TranslationSettings


def examples(lengths):
    ids = tf.RaggedTensor.from_row_lengths(tf.ones([sum(lengths)], tf.int32), lengths)
    return Examples(ids, ids[:, :3], None, None)


def config(pretrained=True, **given):
    model = (ARCHITECTURES["t5"], "hf://any/t5") if pretrained else (None, "lstm")
    settings = TranslationSettings.resolve(model[0], data="any", model=model[1], **given)
    return RunConfig(settings=settings, flags=[*given])


def notices(lengths, config, max_positions=None):
    found = []
    check_lengths(examples(lengths), config, max_positions, found.append)
    return " ".join(found)


def test_long_documents_fit_a_pretrained_model_and_losing_over_a_tenth_must_be_asked_for():
    lengths = [20] * 8 + [600, 700]
    assert notices(lengths, config()) == ""
    assert "1 of 10" in notices(lengths, config(), max_positions=601)
    assert "2 of 10" in notices(lengths, config(False, max_length=100))
    with pytest.raises(InputError, match=r"2 of 10 .* --max_length=700 .* --max_length=100 "):
        notices(lengths, config(False))
    with pytest.raises(InputError, match=r"511 tokens that this model .* Shorten"):
        notices(lengths, config(), max_positions=512)


@pytest.mark.parametrize(
    ("rows", "gigabytes", "replicas", "given", "expected"),
    [
        (50_000, 0, 2, {}, 500),
        (50_000, 15, 1, {}, 1500),
        (50_000, 80, 2, {}, 8000),
        (1000, 80, 2, {}, 500),
        (50_000, 80, 1, {"batch_tokens": 64}, 64),
    ],
)
def test_a_batch_grows_with_the_gpus_if_the_data_allows(rows, gigabytes, replicas, given, expected):
    sized = with_gpu_batches(config(**given), examples([20] * rows), 6e7, gigabytes * 1e9, replicas)
    assert sized.settings.batch_tokens == expected


@pytest.mark.parametrize("epoch", [30, 400, 6000])
def test_dev_ends_a_pretrained_models_training_on_a_corpus_of_any_size(epoch):
    first, slow = plan_phases(config(objective="ce").settings, lambda *_: epoch)
    assert first.steps >= 10 * epoch and first.patience * first.eval_every <= 5 * epoch
    assert slow.updates[0].learning_rate < first.updates[0].learning_rate


@pytest.mark.parametrize(
    ("epoch", "given", "steps"), [(400, {}, 300), (3000, {}, 1500), (9, {"finetune_epochs": 2}, 18)]
)
def test_fine_tuning_is_longer_on_a_larger_corpus(epoch, given, steps):
    assert plan_phases(config(False, **given).settings, lambda *_: epoch)[-1].steps == steps
