"""Pretrained models, from their files and back."""

import json

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from tests import tiny, tiny_pretrained
from tests.models import oracles
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.errors import InputError
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.models import gpt2
from tf_debleu.models.hf_weights import HuggingFaceWeights
from tf_debleu.models.spec import weight_shapes
from tf_debleu.models.transformer_decoder import TransformerDecoder, prompted
from tf_debleu.runs.model_files import ModelFiles
from tf_debleu.text.vocabulary import LEARNED_IDS


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def load_gpt2(folder):
    spec = gpt2.spec_of(json.loads((folder / "config.json").read_text()))
    weights = {name: tf.Variable(tf.zeros(shape)) for name, shape in weight_shapes(spec).items()}
    hugging_face = HuggingFaceWeights(spec, gpt2.NAMES, weights)
    hugging_face.load([folder / "model.safetensors"], "gpt2")
    return TransformerDecoder(spec, weights, ByteDropout(0.0), LEARNED_IDS), hugging_face


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("prefix", ["", "Say it: "])
@pytest.mark.parametrize("name", tiny_pretrained.NAMES)
def test_a_padded_batch_has_the_logits_of_the_papers_formulas(name, prefix, tmp_path):
    weights = tiny_pretrained.write_model(name, tmp_path)
    model = tiny.pretrained(tmp_path, prefix=prefix)[0]
    special, lengths = model.target.special, [40, 3]  # Long enough for T5's coarse buckets.
    source_ids, target_ids = (tiny.sentences(lengths, seed, 60, special) for seed in (0, 1))

    found = teacher_force(model.decoder, model.encode(source_ids, training=False), target_ids)

    lead = model.target.encode(tf.constant([prefix])).to_list()[0]
    for row, length in enumerate(lengths):
        source = [*lead, *source_ids[row, :length].numpy()]
        target = target_ids[row, : length - 1].numpy()
        if name == "bart":
            expected = oracles.bart_logits(weights, [0, *source], [2, 0, *target])[1:]
        else:
            expected = oracles.t5_logits(weights, source, [0, *target])
        np.testing.assert_allclose(found[row, :length], expected, atol=2e-4)


@pytest.mark.parametrize("name", tiny_pretrained.NAMES)
def test_every_weight_is_stored_under_its_name_in_the_file(name, tmp_path):
    weights = tiny_pretrained.write_model(name, tmp_path)
    model = tiny.pretrained(tmp_path)[0]
    assert model.stored_weights().keys() == weights.keys()
    assert {*map(id, model.variables)} == {*map(id, model.stored_weights().values())}


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_a_smaller_decoder_and_scaled_embeddings_are_honoured(name, tmp_path):
    weights = tiny_pretrained.write_model(name, tmp_path)
    dropped = ("decoder.block.1", "decoder.layers.1")
    weights = {key: array for key, array in weights.items() if not key.startswith(dropped)}
    save_file(weights, tmp_path / "model.safetensors")
    edit_config(tmp_path, num_decoder_layers=1, decoder_layers=1, scale_embedding=True)
    model = tiny.pretrained(tmp_path)[0]
    ids = tiny.sentences([5], special=model.target.special)

    found = teacher_force(model.decoder, model.encode(ids, training=False), ids)[0]

    row, scale = ids[0].numpy(), tiny_pretrained.WIDTH**0.5
    if name == "bart":
        expected = oracles.bart_logits(weights, [0, *row], [2, 0, *row[:-1]], scale)[1:]
    else:
        expected = oracles.t5_logits(weights, row, [0, *row[:-1]])
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_gpt2_continues_prompts_that_are_padded_on_either_side(tmp_path):
    weights = tiny_pretrained.write_model("gpt2", tmp_path)
    ids, target_ids = tf.constant([[5, 6, 7, 8], [0, 9, 4, 0]]), tf.constant([[3, 4], [6, 7]])

    found = teacher_force(load_gpt2(tmp_path)[0], prompted(ids, ids > 0), target_ids)

    for row, read in enumerate([[5, 6, 7, 8, 3], [9, 4, 6]]):
        np.testing.assert_allclose(found[row], oracles.gpt2_logits(weights, read)[-2:], atol=2e-4)


@pytest.mark.parametrize("name", [*tiny_pretrained.NAMES, "gpt2"])
def test_an_untrained_round_trip_returns_the_files_weights(name, tmp_path):
    weights = tiny_pretrained.write_model(name, tmp_path)
    loaded = load_gpt2(tmp_path)[1] if name == "gpt2" else tiny.pretrained(tmp_path)[0].hugging_face

    save_file(loaded.arrays(), tmp_path / "again.safetensors")

    np.testing.assert_equal(load_file(tmp_path / "again.safetensors"), weights)


def test_shards_half_precision_and_another_name_for_tied_weights_load(tmp_path):
    weights = tiny_pretrained.write_model("bart", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    saved = {f"model.{name}": array.astype(ml_dtypes.bfloat16) for name, array in weights.items()}
    saved["lm_head.weight"] = table = saved.pop("model.shared.weight")
    saved["final_logits_bias"] = np.zeros((1, len(table)), np.float16)
    homes = {name: f"part{index % 2}.safetensors" for index, name in enumerate(saved)}
    for shard in set(homes.values()):
        save_file({n: array for n, array in saved.items() if homes[n] == shard}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))

    found = tiny.pretrained(tmp_path)[0].stored_weights()

    np.testing.assert_array_equal(found["shared.weight"], table.astype(np.float32))
    name = "decoder.layers.1.fc1.weight"
    np.testing.assert_allclose(found[name], weights[name].T, rtol=0.01)


def pickle_in_place_of_safetensors(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("t5", lambda f: edit_config(f, model_type="marian"), "architecture 'marian'"),
        ("t5", lambda f: edit_config(f, num_decoder_layers=3), "hold no decoder.block.2"),
        ("t5", lambda f: edit_config(f, feed_forward_proj="gated-silu"), "gated-silu"),
        ("t5", lambda f: edit_config(f, d_ff=25), r"hold no .*wi.weight of shape \(25, 16\)"),
        ("t5", lambda f: edit_config(f, d_model=None), "Cannot use the config"),
        ("t5", lambda f: (f / "config.json").unlink(), "has no config.json"),
        ("t5", lambda f: cut_short(f / "config.json"), "config.json is damaged"),
        ("t5", lambda f: (f / "spiece.model").unlink(), "no tokenizer.json or spiece.model"),
        ("t5", lambda f: cut_short(f / "spiece.model"), "config and tokenizer"),
        ("t5", lambda f: cut_short(f / "model.safetensors"), "safetensors is damaged or cut"),
        ("t5", pickle_in_place_of_safetensors, "Pickled weights are never read"),
        ("bart", lambda f: edit_config(f, tie_word_embeddings=False), "tie_word_embeddings=False"),
        ("bart", lambda f: (f / "merges.txt").unlink(), "vocab.json with merges.txt"),
        ("bart", lambda f: cut_short(f / "vocab.json"), "vocab.json is damaged"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line_with_the_cause(name, spoil, cause, tmp_path):
    tiny_pretrained.write_model(name, tmp_path)
    spoil(tmp_path)
    with pytest.raises(InputError, match=cause) as refusal:
        tiny.pretrained(tmp_path)
    assert "\n" not in str(refusal.value)


def test_a_bias_on_the_logits_is_refused_and_not_dropped(tmp_path):
    weights = tiny_pretrained.write_model("bart", tmp_path)
    save_file(weights | {"final_logits_bias": np.ones((1, 3))}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="final_logits_bias"):
        tiny.pretrained(tmp_path)


@pytest.mark.parametrize("name", ["hf://", "hf://a/b/c", "hf://../x"])
def test_a_malformed_name_is_refused_before_any_request(name):
    with pytest.raises(InputError, match="Write hf://OWNER/NAME"):
        ModelFiles.find(name)


@pytest.mark.parametrize("name", ["flan", "bart"])
def test_each_level_of_freezing_adds_to_the_one_before(name):
    def frozen(level):
        model, _ = tiny.translator(name, freeze=level)
        groups, weights = model.variable_groups(), model.stored_weights()
        assert len(groups["frozen"]) + len(groups["generator"]) == len(weights)
        held = {id(weight) for weight in groups["frozen"]}
        return {key for key, weight in weights.items() if id(weight) in held}, weights.keys()

    (tables, names), lower, encoder = frozen("embeddings"), frozen("lower")[0], frozen("encoder")[0]
    assert tables == {"shared.weight", "lm_head.weight"} & names
    assert encoder == tables | {key for key in names if key.startswith("encoder.")}
    assert tables < lower < encoder
    blocks = {key.split(".")[2] for key in lower if ".block." in key or ".layers." in key}
    assert blocks == {"0"}
