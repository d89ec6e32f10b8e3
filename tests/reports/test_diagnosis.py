import pytest

from tf_debleu.reports.diagnosis import diagnoses
from tf_debleu.runs.folder import Metric

SOUND = {
    "train/clipped": 0.1,
    "train/gradient_norm": 2,
    "dev/word_ratio": 0.98,
    "train/bleu_gap": -1,
}


def logged(phase, changes):
    return [Metric(10, phase, name, value) for name, value in (SOUND | changes).items()]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"train/clipped": 0.8, "train/gradient_norm": 22}, "80% of the steps"),
        ({"dev/word_ratio": 0.9}, "10% fewer words"),
        ({"dev/word_ratio": 1.2}, "20% more words"),
        ({"train/bleu_gap": -9}, "9.0 below"),
    ],
)
def test_one_sentence_names_what_looks_wrong_in_fine_tuning(changes, words):
    (sentence,) = diagnoses(logged("mask_1_0", changes), True)
    assert words in sentence
    assert diagnoses(logged("pretrain", changes), True) == []
    assert diagnoses(logged("pretrain", changes) + logged("mask_1_0", {}), True) == []


def test_only_a_decode_with_a_feedback_gradient_is_told_to_drop_it():
    metrics = logged("last", {"train/clipped": 1.0})
    assert ["feedback" in diagnoses(metrics, has)[0] for has in (True, False)] == [True, False]
