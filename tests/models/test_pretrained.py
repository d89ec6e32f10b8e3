"""Pretrained models, from their files and back."""

import ast
import json
import shlex

import huggingface_hub.constants
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from tests import tiny, tiny_pretrained
from tests.models import oracles
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.errors import InputError
from tf_debleu.export.huggingface import write_model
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
    HuggingFaceWeights(spec, gpt2.NAMES, weights).load([folder / "model.safetensors"], "gpt2")
    return TransformerDecoder(spec, weights, ByteDropout(0.0), LEARNED_IDS)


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

    found = teacher_force(load_gpt2(tmp_path), prompted(ids, ids > 0), target_ids)

    for row, read in enumerate([[5, 6, 7, 8, 3], [9, 4, 6]]):
        np.testing.assert_allclose(found[row], oracles.gpt2_logits(weights, read)[-2:], atol=2e-4)


@pytest.mark.parametrize("name", [*tiny_pretrained.NAMES, "marian"])
def test_an_untrained_export_has_the_files_weights(name, tmp_path):
    weights = tiny_pretrained.write_model(name, tmp_path)

    write_model(tiny.pretrained(tmp_path)[0], tmp_path / "again", {})

    found = load_file(tmp_path / "again/model.safetensors")
    found = {key.removeprefix("model."): array for key, array in found.items()}
    if name == "bart":
        assert not found.pop("final_logits_bias").any()
    np.testing.assert_equal(found, weights)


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


def add_file(name, **values):
    return lambda folder: (folder / name).write_text(json.dumps(values))


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("t5", lambda f: edit_config(f, model_type="led"), "architecture 'led'"),
        ("t5", lambda f: edit_config(f, num_decoder_layers=3), "hold no decoder.block.2"),
        ("t5", lambda f: edit_config(f, feed_forward_proj="gated-silu"), "gated-silu"),
        ("t5", lambda f: edit_config(f, d_ff=25), r"hold no .*wi.weight of shape \(25, 16\)"),
        ("t5", lambda f: edit_config(f, d_model=None), "Cannot use the config"),
        ("t5", lambda f: (f / "config.json").unlink(), "has no config.json"),
        ("t5", lambda f: cut_short(f / "config.json"), "config.json is damaged"),
        ("t5", lambda f: (f / "spiece.model").unlink(), "no tokenizer.json or spiece.model"),
        ("t5", lambda f: cut_short(f / "spiece.model"), "config and tokenizer"),
        ("t5", lambda f: cut_short(f / "model.safetensors"), "safetensors is damaged or cut"),
        ("t5", add_file("tokenizer_config.json", tokenizer_class="ByT5Tokenizer"), "ByT5"),
        ("t5", add_file("added_tokens.json", late=84), "no embedding for its token 'late'"),
        ("t5", add_file("generation_config.json", sequence_bias=[[[3], 1]]), "sequence_bias"),
        ("t5", add_file("generation_config.json", eos_token_id=[1, 3]), "2 values of eos"),
        ("t5", add_file("generation_config.json", forced_eos_token_id=3), "forced_eos_token_id=3"),
        ("t5", add_file("tokenizer.json", normalizer={"type": "Lowercase"}), "step Lowercase"),
        ("marian", add_file("tokenizer_config.json", separate_vocabs=True), "separate_vocabs"),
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


def test_pickled_weights_get_a_line_that_a_shell_reads_as_it_was_meant(tmp_path):
    folder = tmp_path / "it's $(mine)"
    tiny_pretrained.write_model("t5", folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="Pickled weights are never read") as refusal:
        tiny.pretrained(folder)
    python, _, code, *arguments = shlex.split(str(refusal.value).split("installed: ")[1])
    assert (python, arguments) == ("python", [str(folder), "main", "converted"])
    assert "save_pretrained" in ast.unparse(ast.parse(code))


def test_a_revision_decides_the_commit_that_every_file_comes_from(tmp_path, monkeypatch):
    repository = tmp_path / "models--owner--name"
    (repository / "refs").mkdir(parents=True)
    for revision, name, commit in [("main", "t5", "0" * 40), ("v1", "bart", "1" * 40)]:
        tiny_pretrained.write_model(name, repository / "snapshots" / commit, layers=1)
        (repository / "refs" / revision).write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    newest, pinned = map(ModelFiles.find, ["hf://owner/name", "hf://owner/name@v1"])

    assert (newest.commit, newest.config["model_type"]) == ("0" * 40, "t5")
    assert (pinned.commit, pinned.config["model_type"]) == ("1" * 40, "bart")
    assert pinned.weight_files()[0].parent.name == "1" * 40
    assert ModelFiles.find("hf://owner/name", "1" * 40).contents == pinned.contents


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
