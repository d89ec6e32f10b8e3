"""Against the `sentencepiece` and `tokenizers` libraries."""

import base64
import json
import random

import pytest
import sentencepiece
import tensorflow as tf
import tokenizers

from tests import tiny, tiny_pretrained
from tf_debleu.data.encoding import encode_lines
from tf_debleu.text.tokenizer_files import ModelProto

PARTS = [*"    .,;'!…ﬁ६ş很🙂\x01ooo", *" ".join(tiny_pretrained.TEXT[:4]).split(), "'s", "</s>"]
RANDOM = random.Random(0)
DRAWN = ("".join(RANDOM.choices(PARTS, k=RANDOM.randrange(14))) for _ in range(400))
LINES = [" ".join(line.split()) for line in DRAWN]


def t5_tokenizer(folder):
    return tiny.pretrained(folder)[0].target


def bart_tokenizer(folder, after_text=False):
    return tiny.pretrained(folder, prefix="Say:" * after_text)[0].source


def texts(tensor):
    return [text.decode().strip() for text in tensor.numpy()]


@pytest.mark.parametrize("file", ["spiece.model", "tokenizer.json"])
def test_t5s_ids_are_sentencepieces(file, tmp_path):
    tiny_pretrained.write_model("t5", tmp_path)
    oracle = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    if file == "tokenizer.json":
        proto = ModelProto.FromString((tmp_path / "spiece.model").read_bytes())
        rules = base64.b64encode(proto.normalizer_spec.precompiled_charsmap).decode()
        described = {
            "added_tokens": [{"id": i, "content": proto.pieces[i].piece} for i in range(3)],
            "normalizer": {"type": "Precompiled", "precompiled_charsmap": rules},
            "model": {"unk_id": 2, "vocab": [[p.piece, p.score] for p in proto.pieces]},
        }
        (tmp_path / "spiece.model").unlink()
        (tmp_path / file).write_text(json.dumps(described))
    assert encode_lines(t5_tokenizer(tmp_path), LINES).to_list() == oracle.encode(LINES)


@pytest.mark.parametrize("after_text", [False, True])
@pytest.mark.parametrize("file", ["vocab.json", "tokenizer.json"])
def test_barts_ids_are_those_of_byte_level_bpe(file, after_text, tmp_path):
    tiny_pretrained.write_model("bart", tmp_path)
    paths = [tmp_path / "vocab.json", tmp_path / "merges.txt"]
    oracle = tokenizers.ByteLevelBPETokenizer(*map(str, paths), add_prefix_space=after_text)
    if file == "tokenizer.json":
        oracle.save(str(tmp_path / file))
        paths[0].unlink()
    lines = [*LINES, "10\xa0hours,\u2009the \xa0soup!\u202f dogs"]
    found = encode_lines(bart_tokenizer(tmp_path, after_text=after_text), lines).to_list()
    assert found == [oracle.encode(line).ids if line else [] for line in lines]


def test_bart_gives_back_any_text_on_one_line(tmp_path):
    tiny_pretrained.write_model("bart", tmp_path)
    tokenizer, lines = bart_tokenizer(tmp_path), [*LINES, "o" * 3000]
    ids = tokenizer.special.as_sentences(tokenizer.encode(tf.constant(lines)))
    assert texts(tokenizer.decode(ids)) == lines
    every_byte = tokenizer.decode(tf.range(260)[None]).numpy()[0].decode()
    assert len(every_byte.splitlines()) == 1 and "\0" not in every_byte


def test_letters_that_t5_lacks_are_copied_from_the_source_in_any_order(tmp_path):
    tiny_pretrained.write_model("t5", tmp_path)
    tokenizer = t5_tokenizer(tmp_path)
    tokens = tokenizer.split(tf.constant(["Beşik by Aßa", "the soup"]))
    source_ids = tokenizer.special.as_sentences(tokenizer.ids(tokens))
    written = tokenizer.encode(tf.constant(["Aßa, Beşik, Aßa", "the 很soup"]))
    output_ids = tokenizer.special.as_sentences(written)[:, None]

    copied = tokenizer.decode_copying_unknowns(tokens, source_ids, output_ids)

    assert texts(copied[:, 0]) == ["Aßa, Beşik, Aßa", "the soup"]


def test_a_missing_letter_of_another_word_is_not_filled_from_the_source(tmp_path):
    tiny_pretrained.write_model("t5", tmp_path)
    tokenizer = t5_tokenizer(tmp_path)
    tokens = tokenizer.split(tf.constant(["the ~/soup"]))
    source_ids = tokenizer.special.as_sentences(tokenizer.ids(tokens))
    output_ids = tokenizer.special.as_sentences(tokenizer.encode(tf.constant(["Öfen ~/soup"])))

    copied = tokenizer.decode_copying_unknowns(tokens, source_ids, output_ids[:, None])

    assert texts(copied[:, 0]) == ["fen ~/soup"]
