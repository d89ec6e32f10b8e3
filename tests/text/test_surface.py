"""Words in, a scripted rewrite, and text out."""

import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.text.surface import restore_surface
from tf_debleu.text.vocabulary import EOS_ID, LEARNED_IDS, SPECIAL_TOKENS, UNK_ID
from tf_debleu.text.words import WordTokenizer, count_words, split_words

KNOWN = "the pasta at 's was n't awful great very , and cost $ ! . i 很 好 差 菜"
WORDS = [*SPECIAL_TOKENS, *KNOWN.split()]
TOKENIZER = WordTokenizer(WORDS)


def rewrite(source, output):
    tokens = TOKENIZER.split(tf.constant([source]))
    words = tf.pad(tokens.to_tensor(""), [[0, 0], [0, 1]], constant_values="")
    source_ids = LEARNED_IDS.as_sentences(TOKENIZER.ids(tokens))
    output_ids = source_ids if output is None else [[*map(WORDS.index, output.split()), EOS_ID, 0]]
    text = restore_surface(TOKENIZER.tokens, words, source_ids, tf.constant(output_ids))
    return text.numpy()[0].decode().strip()


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        (
            "The pasta at Luigi's was AWFUL, and cost $45!",
            "the pasta at <unk> 's was great , and cost $ <unk> !",
            "The pasta at Luigi's was GREAT, and cost $45!",
        ),
        ("It cost $45!", "<unk> cost great <unk> !", "It cost great 45!"),
        ("The pasta (awful) was", "the pasta <unk> great <unk> was", "The pasta (great) was"),
        ("the pasta was awful", "the pasta was great !", "the pasta was great !"),
        ("Awful pasta.", "great pasta !", "Great pasta!"),
        ("awful pasta .", "great pasta !", "great pasta !"),
        ("The pasta wasn't great.", "the pasta was great .", "The pasta was great."),
        ("The pasta was great.", "the pasta was n't great .", "The pasta wasn't great."),
        ("The pasta was awful.", "the pasta was very great .", "The pasta was very great."),
        ("Ana and Bo was awful", "<unk> and <unk> was great", "Ana and Bo was great"),
        ("the Ziti was awful", "the was great", "the Ziti was great"),
        ("awful, cost $45!", "great , cost $ !", "great, cost $45!"),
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
        ("Ana Bo was awful at Cy", "<unk> was great at <unk>", "Ana Bo was great at Cy"),
        ("the pasta was awful", "the <unk> pasta was great", "the pasta was great"),
        ("菜很差", "菜 很 好", "菜很好"),
    ],
)
def test_a_rewrite_keeps_names_numbers_capitals_and_spacing(source, output, expected):
    assert rewrite(source, output) == expected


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
def test_any_output_holds_each_unknown_word_once_whole_and_in_order(seed):
    output = np.random.default_rng(seed).choice(["the", "was", "great", WORDS[UNK_ID]], 6)
    words = rewrite("the X1 was €45 X3 awful", " ".join(output)).split()
    assert [word for word in words if word.lower() not in WORDS[4:]] == ["X1", "€45", "X3"]


def test_raw_and_tokenised_text_split_alike():
    raw, tokenised = "I wasn’t told it's $5, so-so...", "i was n't told it 's $ 5 , so-so ..."
    assert count_words([raw]) == count_words([tokenised]) == dict.fromkeys(tokenised.split(), 1)
    assert split_words(tf.constant(["", "  "])).to_list() == [[], []]
