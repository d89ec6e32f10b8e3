"""Tokenising each stretch between spaces once must give what tokenising whole lines gives."""

import collections
import random

import pytest
import tensorflow as tf

from tf_debleu.corpora import load_labelled
from tf_debleu.data import encoding
from tf_debleu.tasks.style.words import Spelling, WordTokenizer
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import SPECIAL_TOKENS, learn_pieces, most_frequent

count_words, split_words = Spelling().count_words, Spelling().split
PARTS = [*"     \t\u00a0▁.,-'aB1é\u0301很ي", "n't", "'s", "क्", "<unk>"]
RANDOM = random.Random(0)
LINES = ["".join(RANDOM.choices(PARTS, k=RANDOM.randrange(12))) for _ in range(300)]


@pytest.mark.parametrize("remembered", [20, 10_000])
@pytest.mark.parametrize("kind", ["words", "pieces"])
def test_the_ids_are_those_of_whole_lines(kind, remembered, monkeypatch):
    monkeypatch.setattr(encoding, "_CHUNK_LINES", 70)
    monkeypatch.setattr(encoding, "_REMEMBERED_IDS", remembered)
    if kind == "words":
        tokenizer = WordTokenizer(most_frequent(count_words(LINES), 40, 1))
    else:
        tokenizer = PieceTokenizer(learn_pieces(LINES, 60, subwords=True))
    lines = LINES + LINES[:150]

    ids = encoding.encode_lines(tokenizer, lines)

    assert ids.dtype == tf.int32
    assert ids.to_list() == tokenizer.ids(tokenizer.split(tf.constant(lines))).to_list()


def test_an_id_beyond_sixteen_bits_may_come_late(monkeypatch):
    monkeypatch.setattr(encoding, "_CHUNK_LINES", 1)
    tokenizer = WordTokenizer([*SPECIAL_TOKENS, *map(str, range(len(SPECIAL_TOKENS), 66_000))])
    ids = encoding.encode_lines(tokenizer, ["7 65535", "65536 8", "9"])
    assert ids.to_list() == [[7, 65535], [65536, 8], [9]]


def test_the_counts_are_those_of_whole_lines(monkeypatch):
    words = split_words(tf.constant(LINES)).values.numpy()
    expected = collections.Counter(word.decode().strip().lower() for word in words)
    monkeypatch.setattr("tf_debleu.tasks.style.words._BATCH_SIZE", 50)
    assert count_words(LINES) == expected


def test_carriage_returns_and_tabs_leave_no_blank_in_a_vocabulary(tmp_path):
    for style in "ab":
        text = "".join(f"{style}\t{n} \r x\r\r\n" for n in range(10))
        (tmp_path / f"train.{style}").write_bytes(text.encode())
    corpus = load_labelled(str(tmp_path))
    lines = corpus.train["a"] + corpus.dev["a"] + corpus.test["a"]

    words = most_frequent(count_words(lines), 100, 1)
    pieces = learn_pieces(lines, 100, subwords=True)

    assert len(lines) == 10 and "x" in words and "▁x" in pieces
    assert all(token.split() == [token] for token in words + pieces)
