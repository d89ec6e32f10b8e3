import pytest
import tensorflow as tf

from tf_debleu.tasks.fluent.plain import plain
from tf_debleu.tasks.fluent.respelling import keeps_names, keeps_verbatim, respelled
from tf_debleu.tasks.style.words import WordTokenizer
from tf_debleu.text.vocabulary import SPECIAL_TOKENS

WORDS = WordTokenizer([*SPECIAL_TOKENS, "the", "good", "not", "i", "great", "food"])


def split(line):
    return WORDS.split(tf.constant([line]))


@pytest.mark.parametrize(
    "line",
    [
        "I wasn't there, Bo!",
        "i was n't there , bo !",
        "I WASN’T there,  Bo!",
        "i wasn 't there , bo !",
    ],
)
def test_a_sentence_has_one_plain_spelling_however_it_was_typed(line):
    assert plain(WORDS.spelling, split(line)).numpy() == [b"I wasn't there, bo!"]


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "Luigi's $4.50 PIZZA (thin-crust) wasn't ready at 10:45...",
        "it was n't ready , and i ca n't wait .",
        "it 's late , and i can 't wait , so don 't go .",
        "Écoutez : « Beşiktaş » 🙂 e.g. www.x.org/a?b=1",
        "服务很好。",
    ],
)
def test_a_copy_comes_back_as_it_was_typed(line, detached):
    copy = WORDS.split(plain(WORDS.spelling, split(line)))
    assert respelled(WORDS, split(line), copy, detached).numpy()[0].decode() == line


@pytest.mark.parametrize(
    ("source", "output", "detached", "expected"),
    [
        ("Good food at Luigi's.", "Not good food at luigi's.", True, "Not good food at Luigi's."),
        ("Not good, Ana.", "Good, ana.", True, "Good, Ana."),
        ("The food was GREAT!", "The food was awful!", True, "The food was AWFUL!"),
        ("Great, we liked it.", "Bad, I didn't like it.", True, "Bad, I didn't like it."),
        ("it was good .", "It wasn't good.", True, "it was n't good ."),
        ("we don 't give a hoot .", "We don't care.", False, "we don 't care ."),
        ("i can 't , it is .", "I can't, it isn't.", True, "i can 't , it isn 't ."),
        ("terrible food", "Great food!", False, "great food"),
        ("It is good .", "It's good.", False, "It's good ."),
    ],
)
def test_a_rewrite_takes_the_habits_of_its_source(source, output, detached, expected):
    assert respelled(WORDS, split(source), split(output), detached).numpy()[0].decode() == expected


@pytest.mark.parametrize(
    ("output", "kept"),
    [("bad 45 luigi", True), ("great 5 luigi", False), ("great 45 mario", False)],
)
def test_names_and_numbers_must_stay_and_known_words_may_go(output, kept):
    assert keeps_names(WORDS, split("Great Luigi 45 zucchini"), split(output)).numpy() == [kept]


def test_addresses_emoji_and_prices_must_stay_whole():
    source = "Bad, see x.org/a?b=c 🙂 for $5."
    outputs = [source.replace(*edit) for edit in [("Bad", "Good"), "?!", "🙂 ", "$ "]]
    kept = keeps_verbatim(tf.constant([source] * 4 + ["?"]), tf.constant([*outputs, "Good?"]))
    assert kept.numpy().tolist() == [True, False, False, False, False]
