"""Rows with several answers, and long prompts, as chats and packed batches have them."""

import keras
import numpy as np
import pytest

from tests.losses import oracles
from tests.losses.autodiff import BACKEND, differentiated, value_and_gradient, value_of
from tests.losses.batches import (
    EOS,
    VOCABULARY,
    assert_same,
    assert_slopes,
    one_hot,
    random_batch,
    sacrebleu_score,
)
from tf_debleu import CorpusBLEU
from tf_debleu.losses import SEQUENCE_LOSSES, DEBLEULoss

ON_JAX = BACKEND == "jax"  # It takes seconds to compile each case, so it gets fewer.
X = -100
# The second row has two answers with nothing between them, and a last one that was cut off.
CHATS = np.array(
    [
        [X, 2, 3, 4, 2, 3, EOS, X, X, 4, 4, 2, 3, EOS, X, X],
        [3, 2, 4, 2, EOS, 2, 2, 3, 4, 3, EOS, X, 4, 3, 2, X],
    ]
)
SPANS = {
    EOS: [(0, 1, 7), (0, 9, 14), (1, 0, 5), (1, 5, 11), (1, 12, 15)],
    None: [(0, 1, 7), (0, 9, 14), (1, 0, 11), (1, 12, 15)],
}
LOGITS = 1.5 * np.random.default_rng(0).standard_normal((*CHATS.shape, VOCABULARY), np.float32)
CASES = [(EOS, "sentence"), (None, "corpus"), (EOS, "corpus"), (None, "sentence")]


def by_loops(name, references, logits, eos_id, pooling):
    """The loss with each of `SPANS` as a sentence, plus half the cross-entropy."""
    probs = oracles.softmax(logits)
    sentences = [
        (probs[b, i:j], [[w for w in row[i:j] if w not in (X, eos_id)] for row in references[b]])
        for b, i, j in SPANS[eos_id]
    ]
    groups = [sentences] if pooling == "corpus" else [[sentence] for sentence in sentences]
    scores = [getattr(oracles, name)(group, eos_id, pooling == "sentence") for group in groups]
    return np.mean(scores) - 0.5 * np.log(probs[CHATS != X, CHATS[CHATS != X]]).mean()


@pytest.mark.parametrize("name", ["debleu", "lcs"] if ON_JAX else SEQUENCE_LOSSES)
@pytest.mark.parametrize(("eos_id", "pooling"), CASES if BACKEND == "torch" else CASES[:1])
def test_each_answer_is_a_sentence_of_its_own(name, eos_id, pooling):
    second = np.where(CHATS > EOS, 2 + (CHATS + np.arange(16)) % 3, CHATS)
    second[0, 5:7] = [EOS, X]
    references = np.stack([CHATS, second], 1)
    options = {"eos_id": eos_id, "pooling": pooling, "cross_entropy_weight": 0.5}

    loss = SEQUENCE_LOSSES[name](from_logits=True, **options)
    value, gradient = value_and_gradient(loss, references, LOGITS)

    def oracle(logits):
        return by_loops(name, references, logits, eos_id, pooling)

    assert value == pytest.approx(oracle(LOGITS), abs=2e-5)
    assert_slopes(gradient, oracle, LOGITS, directions=2, tolerance=1e-4)
    assert (gradient.any(2) == (CHATS != X)).all()


@pytest.mark.parametrize("eos_id", [EOS, None])
def test_an_answer_earns_nothing_for_the_words_of_another(eos_id):
    labels = [[X, 2, 2, 2, 2, EOS, X, 3, 3, 3, 3, EOS]]
    step = differentiated(DEBLEULoss(eos_id=eos_id))
    assert step(labels, one_hot([[4, 2, 2, 2, 2, EOS, 4, 3, 3, 3, 3, EOS]]))[0] < 1e-5
    assert step(labels, one_hot([[4, 3, 3, 3, 3, EOS, 4, 2, 2, 2, 2, EOS]]))[0] > 40


def test_id_0_is_a_word_inside_a_row_that_is_masked_with_minus_100():
    labels = np.where(CHATS == 4, 0, CHATS)
    assert value_of(DEBLEULoss(2, from_logits=True), labels, LOGITS) == pytest.approx(
        value_of(DEBLEULoss(2, from_logits=True, pad_id=None), labels, LOGITS)
    )


def test_padding_after_an_answer_that_was_cut_off_changes_nothing():
    labels, probs = np.array([[X, 2, 3, 4, 2, 3, X, X]]), one_hot([[4, 2, 3, 4, 2, 3, 4, 4]])
    assert value_of(DEBLEULoss(eos_id=EOS), labels, probs) == pytest.approx(0, abs=1e-5)


def spread_out(ids, logits, prompts, width):
    """Puts row b after a prompt of `prompts[b]` steps, whose scores must never be read."""
    wide_ids = np.full((len(ids), width), X)
    wide_logits = np.full((len(ids), width, VOCABULARY), np.nan, np.float32)
    for row, start in enumerate(prompts):
        wide_ids[row, start : start + ids.shape[1]] = ids[row]
        wide_logits[row, start : start + ids.shape[1]] = logits[row]
    return wide_ids, wide_logits


def compiled_steps(loss):
    if BACKEND != "tensorflow":
        return [differentiated(loss)]
    import tensorflow as tf

    from tests.losses.graphs import taped, traced

    xla = tf.function(lambda *batch: taped(loss, *batch), autograph=False, jit_compile=True)
    return [traced(loss), xla]


def test_long_rows_score_as_their_answers_do_whatever_width_they_need():
    loss = DEBLEULoss(2, [0.5, 0.5], True, eos_id=EOS, cross_entropy_weight=0.5)
    rng = np.random.default_rng(1)
    scores = rng.standard_normal((2, 130, VOCABULARY), np.float32)
    short = np.pad(random_batch(0, eos_id=EOS)[0][:2, 0], [(0, 0), (0, 122)])
    long = np.concatenate([rng.integers(2, VOCABULARY, (2, 129)), [[EOS], [EOS]]], 1)

    def oracle(ids):
        probs = np.take_along_axis(oracles.softmax(scores), ids[..., None], 2)[ids > 0]
        rows = zip(oracles.softmax(scores), ids, strict=True)
        sentences = [(p, [list(row[row > EOS])]) for p, row in rows]
        bleu = oracles.log_bleu(sentences, EOS, False, oracles.expected_matches, (0.5, 0.5))
        return -bleu - 0.5 * np.log(probs).mean()

    value, gradient = value_and_gradient(loss, CHATS, LOGITS)
    wide_gradient = np.nan_to_num(spread_out(CHATS, gradient, [114, 9], 130)[1])
    for step in compiled_steps(loss):
        assert_same(step(*spread_out(CHATS, LOGITS, [114, 9], 130)), (value, wide_gradient))
        for ids in (short, long):
            assert float(step(ids, scores)[0]) == pytest.approx(oracle(ids), abs=1e-4)


def test_a_long_prompt_never_reaches_the_tables():
    widths = []

    class Watched(DEBLEULoss):
        def score(self, comparison):
            widths.append(tuple(comparison.log_probs.shape))
            return keras.ops.sum(comparison.log_is_word)

    Watched(from_logits=True)(*spread_out(CHATS, LOGITS, [2000, 700], 2048))
    one_answer = np.where(np.arange(16) < 7, CHATS[[0, 0]], X)
    Watched(from_logits=True, eos_id=EOS)(*spread_out(one_answer, LOGITS, [2000, 700], 2048))
    assert len(widths) == 2 and max(widths[0]) <= 16 and max(widths[1]) <= 64


@pytest.mark.parametrize("given", ["long"] if ON_JAX else ["scores", "ids", "long", "free"])
def test_the_metric_scores_each_answer(given):
    labels = np.array([[X, 2, 3, 4, 2, 3, EOS, X, X, 4, 4, 2, 3, EOS, X]])
    ids = np.array([[3, 2, 3, 4, 2, EOS, 4, 2, 2, 4, 4, 2, 3, 2, 2]])
    before = [(0, 0), (200, 0)]
    batch = {
        "scores": (labels, one_hot(ids)),
        "ids": (labels, ids),
        "long": (np.pad(labels, before, constant_values=X), np.pad(ids, before, mode="wrap")),
        "free": (labels, [[2, 3, 4, 2, EOS, 4, 4, 2, 3, 2, EOS, 3]]),
    }[given]
    metric = CorpusBLEU(eos_id=EOS)
    if ON_JAX:
        import jax

        metric._count = jax.jit(metric._count)
    expected = sacrebleu_score([[2, 3, 4, 2], [4, 4, 2, 3, 2]], [[2, 3, 4, 2, 3], [4, 4, 2, 3]])
    assert float(metric(*batch)) == pytest.approx(expected, abs=1e-4)
