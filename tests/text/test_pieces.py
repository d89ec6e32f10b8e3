import collections
import random
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text as tf_text

from tf_debleu.text import vocabulary
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.vocabulary import UNK_ID, WORD_START, learn_pieces

LINES = [
    "Zwei Männer (und ein T-Shirt) spielen, lachen... „Hallo!“",
    "l&apos; homme joue à 3.5 km/h [a|b]* \\d ## </s> <unk>",
    "两个男人在玩。",
    "رجلان يلعبان في الحديقة.",
    "दो आदमी खेल रहे हैं।",
]


def round_trip(tokenizer, lines):
    ids = tokenizer.ids(tokenizer.split(tf.constant(lines))).to_tensor()
    return [line.decode().strip() for line in tokenizer.decode(ids).numpy()]


@pytest.mark.parametrize("subwords", [True, False])
def test_text_comes_back_as_written(subwords):
    tokenizer = PieceTokenizer(learn_pieces(LINES * 3, 150, subwords=subwords))
    unseen_words = ["spielende Halle, Hallo!", ""]
    assert round_trip(tokenizer, LINES + unseen_words) == LINES + unseen_words


def test_spacing_and_decomposed_accents_do_not_matter():
    tokenizer = PieceTokenizer(learn_pieces(LINES * 3, 150, subwords=True))
    messy = unicodedata.normalize("NFD", " Zwei\t\r Männer\u00a0spielen  ")
    assert round_trip(tokenizer, [messy]) == ["Zwei Männer spielen"]


def test_an_unseen_character_is_one_unknown_token():
    tokenizer = PieceTokenizer(learn_pieces(LINES, 150, subwords=True))
    ids = tokenizer.ids(tokenizer.split(tf.constant([b"ein\xf0\x9f\x99\x82", b"ein\xff"])))
    assert [row.count(UNK_ID) for row in ids.to_list()] == [1, 1]


def test_pieces_are_those_of_tensorflow_texts_wordpiece():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc"), rng.integers(1, 8))) for _ in range(600)]
    pieces = learn_pieces(words[:400], 60, subwords=True)
    assert len(pieces) > 20
    marked = [p[1:] if p.startswith(WORD_START) else f"##{p}" for p in pieces]
    entries = tf.lookup.KeyValueTensorInitializer(marked, tf.range(len(marked), dtype=tf.int64))
    oracle = tf_text.WordpieceTokenizer(tf.lookup.StaticVocabularyTable(entries, 1))

    tokenizer = PieceTokenizer(pieces)
    found = tokenizer.ids(tokenizer.split(tf.constant(words[400:])))

    assert found.to_list() == oracle.tokenize(words[400:]).to_list()


def test_a_vocabulary_of_real_size_fits_the_regular_expression():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdeöüßжя"), (50_000, 9))]
    tokenizer = PieceTokenizer(learn_pieces(words, 60_000, subwords=False))
    assert tokenizer.split(tf.constant([" ".join(words[:50])])).row_lengths().numpy() == [50]


def test_learning_from_a_sample_of_the_rare_words_keeps_their_weight(monkeypatch):
    rng = np.random.default_rng(0)
    stems = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (3000, 5))]
    words = ["the", "of"] * 500 + [stem + rng.choice(["ung", "lyk"]) for stem in stems]
    counts = collections.Counter(words)
    monkeypatch.setattr(vocabulary, "_LEARNING_WORDS", 300)

    sample = vocabulary._thinned(counts, 300)
    pieces = learn_pieces([*words, "ß"], 50, subwords=True)

    assert 250 < len(sample) <= 300 and sample["the"] == 500
    for ending in ("ung", "lyk"):
        weight = sum(count for word, count in sample.items() if word.endswith(ending))
        assert weight == pytest.approx(1500, rel=0.15)
        assert any(piece.endswith(ending) for piece in pieces)
    assert {f"{WORD_START}the", "ß"} <= set(pieces)


def test_a_vocabulary_without_capitals_reads_capitals_as_small_letters():
    def ids(corpus, line):
        tokenizer = PieceTokenizer(learn_pieces([corpus] * 5, 30, subwords=False))
        return tokenizer.ids(tokenizer.split(tf.constant([line]))).to_list()

    assert ids("über die wiese", "Über die Wiese") == ids("über die wiese", "über die wiese")
    assert ids("über die Wiese", "über die Wiese") != ids("über die Wiese", "über die wiese")


def test_a_large_alphabet_leaves_room_for_words():
    rare_letters = " ".join(chr(0x4E00 + offset) for offset in range(300))
    pieces = learn_pieces([rare_letters, *["the kitten sleeps"] * 50], 200, subwords=True)
    assert {"▁kitten", "▁sleeps", *rare_letters.split()} <= set(pieces)


def test_no_break_spaces_come_back_in_a_target_and_are_plain_spaces_in_a_source():
    line, typed = "«\u00a0Ça fait 10\u202f000 euros\u00a0?\u00a0»", "« Ça fait 10 000 euros ? »"
    pieces = learn_pieces([line] * 3, 80, subwords=True)
    assert round_trip(PieceTokenizer(pieces), [line, typed]) == [line, typed]
    assert round_trip(PieceTokenizer(pieces, plain_spaces=True), [line]) == [typed]


def test_forms_that_keyboards_send_are_read_as_files_are():
    lines = ["\u095bरा", unicodedata.normalize("NFD", "한국 물")]
    normal = [unicodedata.normalize("NFC", line) for line in lines]
    assert round_trip(PieceTokenizer(learn_pieces(normal, 40, subwords=True)), lines) == normal


def test_long_lines_without_spaces_give_pieces_of_several_letters():
    rng = np.random.default_rng(0)
    lines = ["".join(rng.choice(["อาหาร", "อร่อย", "วันนี้", "บริการ"], 14)) for _ in range(40)]
    tokenizer = PieceTokenizer(learn_pieces(lines, 200, subwords=True))
    assert max(tokenizer.split(tf.constant(lines)).row_lengths()) < 35


def test_a_script_without_spaces_is_cut_into_its_words_or_less_and_never_into_clauses():
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "ກຂຄງຈສດຕນບປມ" for vowel in ("າ", "ີ", "ູ້", "ະ")]
    words = [a + b for a, b in zip(syllables[:24], rng.sample(syllables[24:], 24), strict=True)]
    lines = [rng.choices(words, k=rng.randint(2, 4)) for _ in range(3000)]
    tokenizer = PieceTokenizer(learn_pieces(map("".join, lines), 4000, subwords=True))
    found = tokenizer.split(tf.constant(["".join(line) for line in lines[:200]])).to_list()
    assert [[piece.decode() for piece in row[1:]] for row in found] == lines[:200]
