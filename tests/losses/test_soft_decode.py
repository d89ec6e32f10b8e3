"""The soft decode's recipe in a loop written with `keras.ops`, against plain NumPy."""

import keras
import numpy as np
import pytest
from keras import ops

from tests.commands import ROOT, blocks
from tests.losses import oracles
from tests.losses.autodiff import value_and_gradient, value_of
from tests.losses.batches import EOS, VOCABULARY, assert_slopes, one_hot, padded, sacrebleu_score
from tf_debleu.config.soft_decode import SoftDecodeConfig
from tf_debleu.losses.soft_decode import SoftDecodeRecipe, with_teacher
from tf_debleu.tensors.shortlist import Shortlist

SENTENCES = [[2, 3, 4, 2, 3], [4, 2, 2]]
TARGET_IDS, SHIFTS = padded(SENTENCES, 6, EOS), np.array([[0], [3]], np.int32)
# A bigram model. Row v has the logits that follow token v, and token 0 starts a sentence.
TABLE = np.random.default_rng(0).standard_normal((VOCABULARY, VOCABULARY), np.float32)
UNIFORM = (0.25,) * 4


def recipe_for(**options):
    return SoftDecodeRecipe(SoftDecodeConfig(order_weights=UNIFORM, **options), 0, EOS)


def decode(recipe, target_ids, table):
    teacher_ids = recipe.teacher_ids(target_ids)
    use_gold = recipe.use_gold(teacher_ids, 2, 2, ops.convert_to_tensor(SHIFTS))
    shortlist, logits, tokens = recipe.shortlist(teacher_ids), ops.stack([table[0]] * 2), []
    for t in range(teacher_ids.shape[1]):
        if shortlist:
            size, listed_ids = shortlist
            bonus = 1e3 * ops.amax(ops.one_hot(listed_ids[:, t], VOCABULARY), 1)
            ids = ops.cast(ops.top_k(logits + bonus, size)[1], "int32")
            token = Shortlist(ids, ops.softmax(ops.take_along_axis(logits, ids, 1)))
        else:
            token = ops.softmax(logits)
        token = with_teacher(token, teacher_ids[:, t], use_gold[:, t])
        tokens.append(token)
        if shortlist:
            token = ops.sum(ops.one_hot(token.ids, VOCABULARY) * token.values[..., None], 1)
        logits = ops.matmul(token, table)
    return keras.tree.map_structure(lambda *steps: ops.stack(steps, 1), *tokens)


def plain_decodes(table, top_k, free_length, temperature=1.0):
    """Each sentence's probabilities and references, as `oracles` takes them."""
    for words, (shift,) in zip(SENTENCES, SHIFTS, strict=True):
        teacher = words if free_length else [*words, EOS]
        probs = [np.eye(VOCABULARY)[0]]
        for t in range(TARGET_IDS.shape[1] + 3 if free_length else len(teacher)):
            logits = probs[-1] @ table / temperature
            if top_k:
                listed = {teacher[t] if t < len(teacher) else 0} | ({EOS} if free_length else set())
                ranked = sorted(range(VOCABULARY), key=lambda v: (v not in listed, -logits[v]))
                logits[ranked[top_k + free_length :]] = -np.inf
            is_gold = t < len(teacher) and (t + shift) % 4 < 2
            probs.append(np.eye(VOCABULARY)[teacher[t]] if is_gold else oracles.softmax(logits))
        yield np.array(probs[1:]), [teacher]


@pytest.mark.parametrize(("top_k", "free_length"), [(0, False), (3, False), (3, True)])
def test_value_and_gradient_match_the_loops(top_k, free_length):
    recipe = recipe_for(top_k=top_k, free_length=free_length)

    def loss(target_ids, table, _):
        target_ids = ops.convert_to_tensor(target_ids)
        tokens = decode(recipe, target_ids, table)
        return recipe.sequence_loss("debleu", target_ids[:, None], tokens)

    def oracle(table):
        sentences = list(plain_decodes(table, top_k, free_length))
        return oracles.debleu(sentences, EOS if free_length else None, smooth=False)

    value, gradient = value_and_gradient(loss, TARGET_IDS, TABLE)

    assert value == pytest.approx(oracle(TABLE), abs=2e-5)
    assert_slopes(gradient, oracle, TABLE, directions=3, tolerance=5e-5)


@pytest.mark.parametrize("shortlisted", [False, True])
def test_the_gap_is_soft_bleu_less_sacrebleu_of_the_likeliest_tokens(shortlisted):
    best = np.array([[2, 3, 4, 2, 4, EOS], [4, 2, 2, 3, 3, 3]])
    ids = np.stack([(best + 1) % VOCABULARY, best], 2).astype(np.int32)
    values = np.broadcast_to(np.float32([0.3, 0.7]), ids.shape).copy()

    def gap(target_ids, values, _):
        tokens = Shortlist(ops.convert_to_tensor(ids), values)
        if not shortlisted:
            tokens = ops.sum(ops.convert_to_tensor(one_hot(ids)) * values[..., None], 2)
        references = ops.convert_to_tensor(target_ids)[:, None]
        return recipe_for().bleu_gap(ops.convert_to_tensor(1.0), references, tokens)

    true = sacrebleu_score([best[0], best[1, :4]], [[*words, EOS] for words in SENTENCES])
    found = value_of(gap, TARGET_IDS, ops.convert_to_tensor(values))
    assert found == pytest.approx(100 / np.e - true, abs=1e-3)


def test_the_manuals_loop_matches_the_plain_one():
    names = {"keras": keras}
    exec(next(x for x in blocks(ROOT / "docs/library.md", "python") if "Recipe" in x), names)

    def loss(target_ids, table, _):
        inputs = map(ops.convert_to_tensor, (one_hot([0, 0]), target_ids, SHIFTS))
        return names["soft_decode_loss"](lambda tokens: ops.matmul(tokens[-1], table), *inputs)

    sentences = list(plain_decodes(TABLE, 0, True, temperature=0.5))
    expected = oracles.log_bleu(
        sentences, EOS, False, oracles.expected_matches, weights=(0.1, 0.3, 0.3, 0.3)
    )
    assert value_of(loss, TARGET_IDS, ops.convert_to_tensor(TABLE)) == pytest.approx(
        -expected, 1e-5
    )


@pytest.mark.parametrize("end_logit", [-2.0, 1.0])
def test_a_price_keeps_the_loss_and_pulls_alike_on_long_and_short_outputs(end_logit):
    recipe, references = recipe_for(free_length=True), TARGET_IDS[:, None]
    logits = np.random.default_rng(1).standard_normal((2, 9, VOCABULARY), np.float32)
    logits[..., EOS] = end_logit

    def priced(price):
        return lambda ids, x, _: recipe.priced_debleu(ids, ops.softmax(x), price)[0]

    def ratio(logits):
        going = np.cumprod(1 - np.array([[oracles.softmax(x)[EOS] for x in r] for r in logits]), 1)
        return going.sum() / sum(map(len, SENTENCES))

    plain = value_of(
        lambda ids, x, _: recipe.sequence_loss("debleu", ids, ops.softmax(x)), references, logits
    )
    (value, free), (_, charged) = (
        value_and_gradient(priced(p), references, logits) for p in (0.0, 1.0)
    )
    nudge = np.zeros_like(logits)
    nudge[0, 1, EOS] = 1e-2
    assert value == pytest.approx(plain, rel=1e-5) and (ratio(logits) > 1) == (end_logit < 0)
    slope = (ratio(logits + nudge) - ratio(logits - nudge)) / 2e-2
    assert (free - charged)[0, 1, EOS] == pytest.approx(slope, rel=1e-2)
