import keras
import numpy as np
import pytest

from tests.losses.batches import EOS, VOCABULARY, one_hot, padded, random_sentences, sacrebleu_score
from tests.losses.models import word_model
from tf_debleu import CorpusBLEU
from tf_debleu.errors import InputError


@pytest.mark.parametrize("eos_id", [None, EOS])
@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("longest", [3, 4, 8, 14])
def test_batches_of_ids_add_up_to_sacrebleu(longest, references, eos_id):
    rng = np.random.default_rng(longest)
    streams = [random_sentences(rng, 10, shortest=1, longest=10) for _ in range(references)]
    hypotheses = random_sentences(rng, 10, shortest=0, longest=longest)
    ids = np.stack([padded(stream, 11, eos_id) for stream in streams], 1)
    hypothesis_ids = padded(hypotheses, 15, eos_id)

    metric = CorpusBLEU(eos_id=eos_id)
    for part in (slice(0, 3), slice(3, None)):
        metric.update_state(ids[part], hypothesis_ids[part])
    assert float(metric.result()) == pytest.approx(sacrebleu_score(hypotheses, *streams), abs=1e-4)


@pytest.mark.parametrize("hypothesis", [[2, 3, 9, 5, 4], [5, 4, 3, 2, 9], [9] * 5])
def test_orders_without_a_match_are_smoothed_as_in_sacrebleu(hypothesis):
    reference = [2, 3, 4, 5, 6]
    assert float(CorpusBLEU()([reference], [hypothesis])) == pytest.approx(
        sacrebleu_score([hypothesis], [reference]), abs=1e-4
    )


def test_scores_are_cut_at_the_end_token_and_weights_count_as_copies():
    references, hypotheses = [[2, 3, 4, 2, 3], [4, 4, 3, 2]], [[2, 3, 4, 2], [4, 3, 2]]
    scores = one_hot(padded(hypotheses, 8, EOS))
    metric = CorpusBLEU(eos_id=EOS)
    assert float(metric(padded(references, 6, EOS), scores, sample_weight=[1, 2])) == pytest.approx(
        sacrebleu_score(hypotheses + hypotheses[1:], references + references[1:]), abs=1e-4
    )
    metric.reset_state()
    assert metric.result() == 0


def test_evaluate_reports_sacrebleu_of_the_best_words():
    references = random_sentences(np.random.default_rng(0), 12)
    ids = padded(references, 7)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model = word_model(VOCABULARY, loss, metrics=[CorpusBLEU()])
    best = keras.ops.convert_to_numpy(model(ids)).argmax(-1)
    hypotheses = [row[: len(reference)] for row, reference in zip(best, references, strict=True)]
    expected = sacrebleu_score(hypotheses, references)

    assert 0 < expected < 100
    scores = model.evaluate(ids, ids, batch_size=4, verbose=0, return_dict=True)
    assert scores["bleu"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("as_prediction", [np.asarray, one_hot])
@pytest.mark.parametrize(
    ("labels", "predicted", "settings"),
    [
        ([3, 2, 4, 4, 3, -100, -100], [3, 2, 4, 4, 2, 0, 0], {}),
        ([3, 2, 4, 4, 3, -1, -1], [3, 2, 4, 4, 2, 0, 0], {}),
        ([-100, -100, 3, 2, 4, 4, 3], [4, 4, 3, 2, 4, 4, 2], {}),
        ([-100, -100, 3, 2, 4, 4, 3, EOS], [3, EOS, 3, 2, 4, 4, 2, EOS], {"eos_id": EOS}),
        ([0, 0, 3, 2, 4, 4, 3, EOS], [4, 4, 3, 2, 4, 4, 2, EOS], {"eos_id": EOS}),
        ([0, 3, 2, 4, 4, 3, 0, 0], [0, 3, 2, 4, 4, 2, 0, 3], {"eos_id": 0}),
    ],
)
def test_only_the_answer_is_scored(labels, predicted, settings, as_prediction):
    score = CorpusBLEU(**settings)([labels], as_prediction([predicted]))
    assert float(score) == pytest.approx(sacrebleu_score([[3, 2, 4, 4, 2]], [[3, 2, 4, 4, 3]]))


def test_decoded_ids_of_another_length_are_scored_whole():
    assert float(CorpusBLEU()([[0, 0, 3, 2, 4, 4]], [[3, 2, 4, 4, -100]])) == pytest.approx(100)


def test_small_weights_do_not_swell_the_smoothing():
    references, hypotheses = [[2, 3, 4, 5], [6, 7, 8, 9]], [[2, 3, 9, 5], [6, 7, 2, 9]]
    assert float(CorpusBLEU()(references, hypotheses, [1e-9, 1e-9])) == pytest.approx(
        sacrebleu_score(hypotheses, references), abs=1e-4
    )


def test_counts_go_on_growing_past_the_precision_of_float32():
    metric = CorpusBLEU(1)
    metric.update_state([[2]], [[2]], [2.0**25])
    for _ in range(32):
        metric.update_state([[2]], [[3]])
    assert 100 - float(metric.result()) == pytest.approx(100 * 32 / 2**25, rel=0.2)


def test_swapped_arguments_are_refused():
    with pytest.raises(InputError, match="references first"):
        CorpusBLEU().update_state(np.ones((1, 2, 3)), np.ones((1, 2)))


@pytest.mark.parametrize(("pad_id", "padding"), [(1, 1), (0, 1), (0, -100), (None, -100)])
@pytest.mark.parametrize("more", [0, 1])
def test_an_output_may_begin_with_the_end_token_as_barts_do(pad_id, padding, more):
    labels = [[0, 5, 6, 7, 8, 9, 2], [0, 7, 5, 6, 2, padding, padding]]
    labels = np.pad(labels, [(0, 0), (0, more)], constant_values=padding)
    outputs = [[2, 0, 5, 6, 7, 8, 9, 2], [2, 0, 7, 5, 6, 2, 1, 1]]
    assert float(CorpusBLEU(pad_id=pad_id, eos_id=2)(labels, outputs)) == pytest.approx(100)
