"""A pretrained model's vocabulary grows by what a corpus needs, and the new rows train."""

import numpy as np
import pytest
import tensorflow as tf

from tests import tiny, tiny_pretrained
from tf_debleu.errors import InputError
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.layers.head import TableHead
from tf_debleu.models.building import build_model, restore_model
from tf_debleu.models.first_rows import first_rows
from tf_debleu.models.text_model import Assets
from tf_debleu.runs.arrays import snapshot
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.translation.adapting import adapted
from tf_debleu.tensors.shortlist import Shortlist

TARGETS = ["Žluťoučký kůň", "{name} żółć", "保存しました！", "10⁶ and 2½", "می\u200cخواهم"]


def written(tokenizer, lines):
    ids = tokenizer.special.as_sentences(tokenizer.encode(tf.constant(lines)))
    return [text.decode().strip() for text in tokenizer.decode(ids).numpy()]


def grow(name, folder, sources, targets):
    tiny_pretrained.write_model(name, folder, layers=1)
    said = []
    return tiny.pretrained(folder, (sources, targets), said.append, freeze="embeddings")[0], said


@pytest.mark.parametrize("name", ["t5", "marian"])
def test_every_character_can_be_written_and_other_text_is_read_as_before(name, tmp_path):
    model, said = grow(name, tmp_path, ["the ~ soup"], TARGETS)
    before, text = tiny.pretrained(tmp_path)[0], tf.constant([*tiny_pretrained.TEXT[:4], "ﬁsh"])

    assert written(model.target, TARGETS) == TARGETS != written(before.target, TARGETS)
    assert model.source.can_spell(tf.constant(["~", "§"])).numpy().tolist() == [True, False]
    assert model.target.encode(text).to_list() == before.target.encode(text).to_list()
    assert "Added to the vocabulary" in said[0] and " Ž " in said[0]
    assert not model.target.copies_unknowns


def test_a_rare_new_letter_is_copied_unless_its_words_are_translated(tmp_path):
    pairs = [("to Łodi!", "in Łodi."), ("the čaj", "the tea"), *[("a ₹ note", "one ₹")] * 100]
    model, _ = grow("t5", tmp_path, *zip(*pairs, strict=True))
    assert {*"Łč₹"} <= {*model.files.adaptation.new_tokens}
    assert {*"Łč₹"}.intersection(model.source.copied_characters) == {"Ł"}


def test_the_normaliser_keeps_meaning_even_where_the_corpus_needs_nothing(tmp_path):
    model, said = grow("t5", tmp_path, ["the soup"], ["the soup"])
    tokens = model.source.split(tf.constant(["10⁶ H₂ 2½ ① ﬁ！"])).values.numpy()
    assert b"".join(tokens).decode() == "▁10⁶▁H₂▁2½▁①▁fi!"
    assert not said and not model.spec.new_ids


def test_a_missing_script_is_named_with_a_model_that_has_it_but_a_few_names_are_not(tmp_path):
    _, said = grow("t5", tmp_path, ["the soup"], ["суп остыл"])
    assert "7 of the 7 Cyrillic letters" in said[1] and "hf://facebook/nllb" in said[1]
    assert len(grow("t5", tmp_path, ["the soup"], [*tiny_pretrained.TEXT, "суп"])[1]) == 1


def test_a_capital_starts_like_the_unknown_token_and_its_small_letter_and_a_brace_does_not():
    tokens = ["<unk>", "ö", "▁öl", "ä", "▁ähnlich", *map(str, range(100))]
    ids = {token: i for i, token in enumerate(tokens)}
    table = 10 * np.eye(len(ids), dtype=np.float32)
    rows = first_rows(table, ["Ä", "Ö", "{"], ids)
    for likely, best in [(["<unk>", "▁öl"], 1), (["<unk>", "▁ähnlich"], 0)]:
        logits = rows @ sum(table[ids[token]] for token in likely)
        assert logits.argmax() == best and logits.argmin() == 2


def test_capitals_that_could_be_confused_come_together_and_a_rare_one_learns_slowly(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(
        tiny_pretrained,
        "TEXT",
        [x.replace("j", "ä").replace("z", "ö") for x in tiny_pretrained.TEXT],
    )
    model, _ = grow("t5", tmp_path, ["the soup"] * 500, ["Öl {", *["the soup"] * 499])
    tokens, gains = model.files.adaptation.new_tokens, model.weights["shared.embeddings.gains"]
    assert tokens == ("{", "Ä", "Ö")
    np.testing.assert_allclose(gains.numpy()[:, 0] / gains.numpy().max(), [1, 0, 0.05], rtol=1e-5)


@pytest.mark.parametrize("most_columns", [0, 64])
def test_the_new_rows_and_the_bias_act_as_one_plain_table_would(most_columns, monkeypatch):
    monkeypatch.setattr("tf_debleu.layers.adjusted_head._MOST_COLUMNS", most_columns)
    model, _ = tiny.translator("grown", freeze="embeddings")
    weights, new, head = model.weights, model.spec.new_ids, model.decoder.head
    changes, gains = (weights[f"shared.embeddings.{part}"].value for part in ("changes", "gains"))
    features = tf.random.stateless_normal([2, 3, model.spec.width], [1, 2])
    ids = tf.constant([[new[0], 4, new[-1]], [new.stop, new[0] - 1, new[1]]])
    probs = tf.nn.softmax(tf.random.stateless_normal([2, head.vocabulary_size], [3, 4]))
    soft_tokens = [ids, probs, Shortlist(ids, probs[:, :3])]

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(features)
        around = [[new.start, head.vocabulary_size - new.stop], [0, 0]]
        table = weights["shared.embeddings"].value + tf.pad(changes * gains, around)
        logits = TableHead(table, "float32").logits(features) + weights["shared.output_bias"].value
        costs = tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits)
        pairs = [
            (head.logits(features), logits),
            (
                head.logits_of(features[:, 0], ids).values,
                tf.gather(logits[:, 0], ids, batch_dims=1),
            ),
            (head.cross_entropy(features, ids, tf.ones([2, 3])), tf.reduce_sum(costs)),
            (tf.linalg.diag_part(head.log_probs_at(features, ids, ids >= 0, 0.5).plain), -costs),
            *((model.decoder.embed(x), embed_tokens(table, x, 4.0)) for x in soft_tokens),
        ]

    for pair in pairs:
        np.testing.assert_allclose(*pair, atol=1e-4)
        found, expected = (tf.convert_to_tensor(tape.gradient(x, changes)) for x in pair)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
        assert np.any(expected)
    for pair in pairs[:4]:
        np.testing.assert_allclose(*(tape.gradient(x, features) for x in pair), atol=1e-3)
    trained = {weight.name for weight in model.variable_groups()["generator"]}
    assert {name for name in trained if name.startswith("shared")} == {"shared.embeddings.changes"}


def test_a_later_run_grows_again_and_keeps_what_the_first_has_learned():
    first, settings = tiny.translator("grown")
    files = adapted(first.files, settings, ["the soup"], ["§ Žluť"], print)
    later = build_model(RunConfig(settings=settings), Assets({}, files))

    restore_model(later, snapshot(first.stored_weights()))

    def logits(model):
        ids = model.target.encode(tf.constant(["{Žluť} soup"])).values
        return tf.gather(model.decoder.head.logits(model.decoder.embed(ids)), ids, axis=1)

    np.testing.assert_allclose(logits(later), logits(first), atol=1e-5)
    assert written(later.target, ["§ {Žluť}"]) == ["§ {Žluť}"]
    assert later.weights["shared.embeddings.gains"].numpy().all()
    lost = Assets({}, files.changed({"adaptation.json": {}}))
    with pytest.raises(InputError, match="Restore that folder"):
        restore_model(build_model(RunConfig(settings=settings), lost), later.stored_weights())
