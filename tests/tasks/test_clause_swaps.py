import itertools

import numpy as np
import pytest

from tf_debleu.tasks.fluent.clause_swaps import ClauseSwapper
from tf_debleu.tasks.fluent.word_counts import CorpusWords

THINGS = ["soup", "taxi", "parcel", "doctor", "bill", "train"]
TELLINGS = ["we waited for our {}", "our {} came at once"]
NEUTRAL = "it rained all day"


def corpus(style):
    clauses = [TELLINGS[style].format(thing) for thing in THINGS]
    joined = [f"{a} , and {b} ." for a, b in itertools.permutations([*clauses, NEUTRAL], 2)]
    return (joined + [f"{clause} ." for clause in clauses]) * 5


def unrelated(words):
    """No word is like another, and a thing counts for more than the words around it."""
    return np.eye(len(words), dtype=np.float32) * [1 + 2 * (word in THINGS) for word in words]


def swapper(old, lines=None):
    return ClauseSwapper(CorpusWords(lines or [corpus(0), corpus(1)], unrelated), old, 1 - old)


@pytest.mark.parametrize("old", [0, 1])
def test_each_clause_of_a_style_gives_way_to_the_other_styles_about_the_same_thing(old):
    assert swapper(old).swap(corpus(old)) == corpus(1 - old)


def test_a_joining_word_parts_clauses_without_a_comma_too():
    (retold,) = swapper(0).swap([f"{NEUTRAL} and we waited for our taxi !"])
    assert retold == f"{NEUTRAL} and our taxi came at once !"


def test_a_line_is_retold_whole_or_not_at_all():
    lines = [corpus(0) + ["we waited for our luggage ."] * 20, corpus(1)]
    wanted = [
        f"{NEUTRAL} .",  # It is in no style.
        "we waited for our soup , and we waited for our zeppelin .",  # The word is unknown.
        "we waited for our soup , and we waited for our luggage .",  # The other style lacks it.
        "",
    ]
    assert swapper(0, lines).swap(wanted) == [None] * 4


@pytest.mark.parametrize(("theirs", "retold"), [(5, "our taxi 5 came at once"), (45, None)])
def test_a_swap_never_changes_a_number(theirs, retold):
    ours = "we waited for our taxi 5"
    lines = [corpus(0) + [ours] * 40, corpus(1) + [f"our taxi {theirs} came at once"] * 40]
    lines = [[x for x in side if "taxi" not in x or "5" in x] for side in lines]
    assert swapper(0, lines).swap([ours]) == [retold]


def test_a_corpus_too_small_to_count_retells_nothing():
    assert swapper(0, [["it was good"], ["it was bad"]]).swap(["it was good"]) == [None]
