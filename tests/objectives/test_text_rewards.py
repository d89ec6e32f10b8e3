import random

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf
from rouge_score.rouge_scorer import RougeScorer

from tf_debleu.errors import InputError
from tf_debleu.objectives.text_rewards import OwnReward, chrf, rouge_l
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import SPECIAL_TOKENS, WORD_START


def cases(words):
    """Few words force repeats, and some texts are empty or shorter than an n-gram."""
    draw = random.Random(0)

    def text(least):
        return " ".join(draw.choices(words, k=draw.randint(least, 8)))

    return [text(0) for _ in range(300)], [
        [text(1) for _ in range(draw.randint(1, 3))] for _ in range(300)
    ]


def in_graph(reward, outputs, references):
    return tf.function(reward.score)(tf.constant(outputs), tf.ragged.constant(references))


def test_chrf_is_sacrebleus():
    outputs, references = cases(["a", "ab", "Ba", "aaa", "né\u00a0!", "猫", "🙂"])
    oracle = sacrebleu.CHRF()
    expected = [oracle.sentence_score(*x).score for x in zip(outputs, references, strict=True)]
    np.testing.assert_allclose(100 * in_graph(chrf, outputs, references), expected, atol=1e-3)


def test_rouge_l_is_rouge_scores():
    outputs, references = cases(["the", "The", "cat", "cat's", "sat,", "3.5", "?", "a_b"])
    oracle = RougeScorer(["rougeL"])
    pairs = zip(references, outputs, strict=True)
    expected = [oracle.score_multi(*pair)["rougeL"].fmeasure for pair in pairs]
    np.testing.assert_allclose(in_graph(rouge_l, outputs, references), expected, atol=1e-5)


def test_rouge_l_reads_any_script():
    assert rouge_l.of_lines(["बिल्ली सोती है", "кот"], [["बिल्ली सोती है"], ["пёс"]]).mean() == 0.5


@pytest.mark.parametrize("reward", [chrf, rouge_l, OwnReward(lambda *_: 1 / 0).reward])
def test_a_replica_may_have_no_rows(reward):
    none = tf.RaggedTensor.from_row_lengths(tf.constant([], tf.string), tf.constant([], tf.int64))
    assert reward.score(none.values, none).shape == [0]


def test_a_users_function_gets_text_up_to_the_end_and_only_real_references():
    seen = []
    own = OwnReward(lambda *given: seen.append(given) or [0.25, -3])
    tokenizer = PieceTokenizer([*SPECIAL_TOKENS, f"{WORD_START}é", "b"])
    ids = tf.constant([[4, 5, 2, 4], [2, 0, 0, 0]])
    references = tf.constant([[[4, 2, 0], [4, 4, 2]], [[4, 5, 2], [0, 0, 0]]])

    scores = tf.function(lambda: own.reward(ids, references, tokenizer))()

    assert seen == [(["éb", ""], [["é", "é é"], ["éb"]])]
    assert scores.numpy().tolist() == [0.25, -3]


@pytest.mark.parametrize("given", [None, 1.0, [1.0], [1.0, float("nan")], ["a", "b"], [[1], [2]]])
def test_anything_but_a_number_for_each_output_is_refused(given):
    own = OwnReward(lambda *_: given)
    with pytest.raises(InputError, match="one finite number for each"), own.own_errors():
        in_graph(own.reward, ["a", "b"], [["a"], ["b"]])


def test_the_functions_own_error_comes_back():
    own = OwnReward(lambda *_: {}["judge"])
    with pytest.raises(KeyError, match="judge"), own.own_errors():
        in_graph(own.reward, ["a"], [["a"]])
