"""Seeded random text of many scripts. Whatever a model copies must come back unchanged."""

import random
import re
import unicodedata

import pytest
import tensorflow as tf

from tf_debleu.inference.passages import cut_to_length
from tf_debleu.tasks.fluent.plain import plain
from tf_debleu.tasks.fluent.respelling import respelled
from tf_debleu.tasks.style.surface import restore_surface
from tf_debleu.tasks.style.words import Spelling, WordTokenizer
from tf_debleu.tasks.style_vae.names import merge_unknown_clauses, split_keeping_names
from tf_debleu.text.casing import Casing
from tf_debleu.text.pieces import PieceTokenizer
from tf_debleu.text.sentences import split_sentences
from tf_debleu.text.vocabulary import LEARNED_IDS, UNK_ID, learn_pieces, most_frequent

WORDS = """the The THE soup Soup wasn't I'm can't to Dr. 3.50 $5 7€ Ana Bo İyi ILIK ılık Straße
ข้าว อร่อย น้ำ ខ្ញុំ 寿司 おいしい コーヒー 김치 맛있다 खाना ज़्यादा क्‍ष الطعامُ لذيذ می‌خواهم
https://a.org/b_c?d=1 jo@a.org #tag <b> 🙂 👩‍👩‍👧 🇹🇷""".split()  # noqa: SIM905
MARKS = [*".,!?;:()\"'-/«»।؟،。、…", "...", "’s"]
GAPS = [" "] * 6 + ["", "", "\u00a0"]
seeds = pytest.mark.parametrize("seed", range(2))


def random_lines(seed, parts=WORDS + MARKS, gaps=GAPS):
    rng = random.Random(seed)
    rows = [rng.choices(parts, k=rng.randint(1, 10)) for _ in range(300)]
    lines = ["".join(rng.choice(gaps) + part for part in row).strip() for row in rows]
    return [unicodedata.normalize("NFC", line) for line in lines]


def strings(texts):
    return [text.decode().strip() for text in texts.numpy()]


def word_tokenizer(lines, turkic):
    """It knows about half of the words."""
    spelling = Spelling(casing=Casing(turkic))
    return WordTokenizer(most_frequent(spelling.count_words(lines), 50, 1), spelling)


def rewritten(tokenizer, lines, edit):
    tokens = merge_unknown_clauses(tokenizer, split_keeping_names(tokenizer, tf.constant(lines)))
    ids = tokenizer.ids(tokens)
    sides = (LEARNED_IDS.as_sentences(side) for side in (ids, edit(ids)))
    words = tf.pad(tokens.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
    return strings(restore_surface(tokenizer.spelling, tokenizer.tokens, words, *sides))


@seeds
def test_pieces_spell_any_line_of_their_alphabet(seed):
    tokenizer = PieceTokenizer(learn_pieces(random_lines(9), 300, subwords=bool(seed)))
    lines = random_lines(seed)
    assert strings(tokenizer.decode(tokenizer.encode(tf.constant(lines)).to_tensor())) == lines


@seeds
def test_a_rewriter_that_copies_changes_nothing(seed):
    lines = random_lines(seed, gaps=[*GAPS, "  ", "\t", "\u3000"])
    assert rewritten(word_tokenizer(lines, turkic=seed), lines, lambda ids: ids) == lines


@seeds
def test_a_pretrained_rewriter_that_copies_changes_nothing(seed):
    lines = random_lines(seed, WORDS + MARKS[:4], [" "])
    lines = [re.sub(r"(\w) ([.,!?])", r"\1\2", line) for line in lines]
    tokenizer = word_tokenizer(lines, turkic=seed)
    words = tokenizer.split(tf.constant(lines))
    copies = tokenizer.split(plain(tokenizer.spelling, words))
    assert strings(respelled(tokenizer, words, copies, detached_clitics=False)) == lines


@seeds
def test_whatever_a_rewriter_writes_its_words_keep_their_spaces_and_names_their_order(seed):
    known, names = ["the", "soup", "was", "good", ",", "."], ["zed", "$5", "a.org/b?c", "jo@a.org"]
    tokenizer = WordTokenizer(most_frequent(dict.fromkeys(known, 1), 50, 1))
    lines = [re.sub(" ([,.])", r"\1", line) for line in random_lines(seed, known + names, [" "])]
    rng = random.Random(seed)
    junk = [rng.choices(range(UNK_ID, UNK_ID + 7), k=rng.randint(1, 10)) for _ in lines]

    outputs = rewritten(tokenizer, lines, lambda _: tf.ragged.constant(junk))

    for line, output in zip(lines, outputs, strict=True):
        before, after = (re.findall(r"[^ ,.](?:\S*[^ ,.])?", text) for text in (line, output))
        assert [w for w in after if w not in known] == [w for w in before if w not in known], output


@seeds
def test_sentences_and_passages_join_back_into_their_line(seed):
    lines = random_lines(seed)
    assert strings(tf.strings.reduce_join(split_sentences(tf.constant(lines)), axis=1)) == lines
    passages, rows = cut_to_length(Spelling().split(tf.constant(lines)), 3)
    assert set(passages.row_lengths().numpy()) == {1, 2, 3}
    texts = tf.strings.reduce_join(passages, axis=1)
    assert strings(tf.strings.unsorted_segment_join(texts, rows, len(lines))) == lines
