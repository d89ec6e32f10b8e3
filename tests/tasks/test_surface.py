"""Words in, a scripted rewrite, and text out."""

import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.tasks.style.surface import restore_surface
from tf_debleu.tasks.style.words import Spelling, WordTokenizer
from tf_debleu.tasks.style_vae.names import (
    drop_unknown_clauses,
    merge_unknown_clauses,
    split_keeping_names,
)
from tf_debleu.text.casing import Casing
from tf_debleu.text.vocabulary import EOS_ID, LEARNED_IDS, SPECIAL_TOKENS, UNK_ID

KNOWN = (
    "the pasta at 's was n't awful great very , and cost $ ! . i 很 好 差 菜 to us we 're 'm ca "
    "org 1 = see iyi kötü ılık çay ดี แ ย่ แย่ มา ก อ ร่ ย ข้ ข้า ว ठीक बुरा था ।"
)
WORDS = [*SPECIAL_TOKENS, *KNOWN.split()]
TOKENIZER = WordTokenizer(WORDS)


def rewrite(source, output, tokenizer=TOKENIZER):
    tokens = merge_unknown_clauses(tokenizer, split_keeping_names(tokenizer, tf.constant([source])))
    words = tf.pad(tokens.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
    source_ids = LEARNED_IDS.as_sentences(tokenizer.ids(tokens))
    output_ids = source_ids if output is None else [[*map(WORDS.index, output.split()), EOS_ID, 0]]
    ids = (source_ids, tf.constant(output_ids))
    text = restore_surface(tokenizer.spelling, tokenizer.tokens, words, *ids)
    return text.numpy()[0].decode().strip()


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        (
            "The pasta at Luigi's was AWFUL, and cost $45!",
            "the pasta at <unk> was great , and cost <unk> !",
            "The pasta at Luigi's was GREAT, and cost $45!",
        ),
        ("It cost $45!", "<unk> cost great <unk> !", "It cost great $45!"),
        ("The pasta (awful) was", "the pasta <unk> great <unk> was", "The pasta (great) was"),
        ("Awful pasta.", "great pasta !", "Great pasta!"),
        ("awful pasta .", "great pasta !", "great pasta !"),
        ("The pasta wasn't great.", "the pasta was great .", "The pasta was great."),
        ("The pasta was great.", "the pasta was n't great .", "The pasta wasn't great."),
        ("the pasta was great .", "the pasta was n't great .", "the pasta was n't great ."),
        ("The pasta was awful.", "the pasta was very great .", "The pasta was very great."),
        ("Ana and Bo was awful", "<unk> and <unk> was great", "Ana and Bo was great"),
        ("the Ziti was awful", "the was great", "the Ziti was great"),
        ("the awful Ziti", "the very great", "the very great Ziti"),
        ("the Ziti was", "the great <unk> was", "the great Ziti was"),
        ("awful, cost $45!", "great , cost !", "great, cost $45!"),
        ("awful, cost €45!", "great , cost !", "great, cost €45!"),
        ("Ziti was awful", "was great", "Ziti was great"),
        ("the €45 awful", "the very great", "the €45 very great"),
        ("ana bo was at cy", "<unk> and <unk> was at <unk>", "ana and bo was at cy"),
        ("Ana and Bo was at Cy", "<unk> <unk> was at <unk>", "Ana Bo was at Cy"),
        (
            "The pasta at Luigi'd was AWFUL; and cost €45!",
            "the pasta at <unk> was great <unk> and cost <unk> !",
            "The pasta at Luigi'd was GREAT; and cost €45!",
        ),
        ("Ana Bo was awful at Cy", "<unk> was great at <unk> <unk>", "Ana Bo was great at Cy"),
        ("Ana Bo was awful at Cy", "<unk> was great at <unk>", "Ana Bo was great at Cy"),
        ("ana bo was awful at cy", "<unk> was great at <unk> <unk>", "ana bo was great at cy"),
        ("we see ana , the pasta", "we the <unk> , the pasta", "we the ana , the pasta"),
        ("the pasta was awful", "the <unk> pasta was great", "the pasta was great"),
        ("菜很差", "菜 很 好", "菜很好"),
        ("菜 很 差", "菜 很 好", "菜 很 好"),
        ("ข้าวแย่ มาก", "ข้า ว อ ร่ อ ย มา ก", "ข้าวอร่อย มาก"),
        ("बुरा था।", "ठीक था ।", "ठीक था।"),
        ("Awful\u00a0!", "very great !", "Very great\u00a0!"),
        # A word that takes the place of a mark or a clitic does not take its lack of a space.
        ("We see us.", "we see us great .", "We see us great."),
        ("We see us, awful.", "we see us great great .", "We see us great great."),
        ("Awful, see.", "great . great see .", "Great. great see."),
        # A clitic is written out where it has nothing to lean on.
        ("We're to see.", "we to 're see .", "We to are see."),
        ("I'm great.", "i 'm n't great .", "I'm not great."),
        ("I can't see.", "i ca see .", "I can see."),
        ("We're awful.", "we 're great .", "We're great."),
        # The ending.
        ("the pasta was awful", "the pasta was great !", "the pasta was great"),
        ("Awful! 🙂", "great ! <unk> .", "Great! 🙂"),
        ("Was the pasta awful?", "was the pasta <unk> great .", "Was the pasta great?"),
        ('"Awful."', "<unk> great . <unk> .", '"Great."'),
        ("Awful pasta.", "great pasta", "Great pasta."),
        ("Awful at Yahoo!", "great at <unk> .", "Great at Yahoo!"),
    ],
)
def test_a_rewrite_keeps_names_numbers_capitals_and_spacing(source, output, expected):
    assert rewrite(source, output) == expected


@pytest.mark.parametrize(
    "whole",
    [
        "https://pasta.org/i_see?at=1&us=2#top",
        "www.awful.org",
        "pasta.de/awful",
        "the.awful+1@pasta.org",
        "@awful",
        "#awful",
        '<a href="great">',
        "{pasta}",
        "$1",
        "US$1,250.50",
        "1 €",
        "O'Neil's",
        "pasta.pdf",
        "👩🏽‍🍳",
    ],
)
def test_a_model_sees_one_unknown_word_that_stays_in_place_even_if_dropped(whole):
    source = f"See {whole}, the pasta was awful."
    ids = TOKENIZER.ids(split_keeping_names(TOKENIZER, tf.constant([source]))).values
    assert " ".join(WORDS[i] for i in ids) == "see <unk> , the pasta was awful ."
    assert rewrite(source, "see , the pasta was great .") == source.replace(
        "was awful", "was great"
    )


def test_a_clause_of_mostly_unknown_words_is_not_shown_and_stays_in_place():
    source = "The pasta was awful, write to jo@x.org; we see Zed."
    tokens = merge_unknown_clauses(TOKENIZER, split_keeping_names(TOKENIZER, tf.constant([source])))
    shown = b"".join(drop_unknown_clauses(tokens).values.numpy())
    assert shown == b"The pasta was awful; we see Zed."
    assert rewrite("The pasta was awful, write to jo@x.org.", "the pasta was very great .") == (
        "The pasta was very great, write to jo@x.org."
    )


def test_a_mark_may_be_added_where_marks_show_the_style():
    tokenizer = WordTokenizer(WORDS, Spelling(keeps_endings=False))
    assert rewrite("awful pasta", "great pasta !", tokenizer) == "great pasta !"


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Kötü çay.", "iyi çay .", "İyi çay."),
        ("çay KÖTÜ.", "çay iyi .", "çay İYİ."),
        ("İyi çay.", "kötü çay .", "Kötü çay."),
        ("çay İYİ.", "çay ılık .", "çay ILIK."),
        ("ILIK çay.", "kötü çay .", "KÖTÜ çay."),
    ],
)
def test_turkish_has_two_letters_i(source, output, expected):
    tokenizer = WordTokenizer(WORDS, Spelling(casing=Casing.of(["ılık çay iyi"])))
    assert rewrite(source, output, tokenizer) == expected


@pytest.mark.parametrize(
    "source",
    [
        'I  DIDN’T pay $4.50 -- "the   THE The" (really)... 🙂',
        "the pasta , the pasta , the <unk> </s>",
        "यह खाना बहुत खराब था। الطعام سيء",
    ],
)
def test_an_unchanged_sentence_comes_back_to_the_letter(source):
    assert rewrite(source, None) == source


@pytest.mark.parametrize("seed", range(10))
def test_any_output_holds_each_unknown_word_once_in_order_and_with_its_run(seed):
    output = np.random.default_rng(seed).choice(["the", "was", "great", WORDS[UNK_ID]], 6)
    text = rewrite("the X1 was X2 X3 €45 awful", " ".join(output))
    assert "X2 X3" in text
    unknown = [word for word in text.split() if word.lower() not in WORDS[4:]]
    assert unknown == ["X1", "X2", "X3", "€45"]


def test_raw_and_tokenised_text_split_alike():
    raw, tokenised = "I wasn’t told it's $5, so-so...", "i was n't told it 's $ 5 , so-so ..."
    count_words = Spelling().count_words
    assert count_words([raw]) == count_words([tokenised]) == dict.fromkeys(tokenised.split(), 1)
    assert Spelling().split(tf.constant(["", "  "])).to_list() == [[], []]


def test_only_a_script_aware_spelling_splits_thai_and_reads_the_dotted_capital_i():
    assert Spelling(script_aware=False).count_words(["ข้าว İyi"]).keys() == {"ข้าว", "İyi".lower()}
    assert Spelling().count_words(["ข้าว İyi"]).keys() == {"ข้า", "ว", "iyi"}
