import itertools

import numpy as np
import pytest

from tf_debleu.tasks.fluent.word_counts import CorpusWords
from tf_debleu.tasks.fluent.word_edits import WordEditor

OPPOSITES = {"soup": ("hot", "cold"), "staff": ("kind", "rude"), "bus": ("quick", "slow")}
ENDS = ["today .", "again .", "there !"]


def corpus(side):
    lines = [
        f"the {thing} was {words[side]} {end}"
        for (thing, words), end in itertools.product(OPPOSITES.items(), ENDS)
    ]
    return (lines + [f"we will {'not ' * side}return {end}" for end in ENDS]) * 20


def alike(words):
    """As in a pretrained model, a word is like its opposite."""
    twins = dict(OPPOSITES.values())
    return np.eye(100, dtype=np.float32)[[words.index(twins.get(w, w)) for w in words]]


@pytest.mark.parametrize(("old", "new"), [(0, 1), (1, 0)])
def test_a_word_gives_way_to_its_own_opposite_and_a_spare_word_comes_and_goes(old, new):
    editor = WordEditor(CorpusWords([corpus(0), corpus(1)], alike))
    edited = editor.edit(corpus(old), old, new, np.random.default_rng(0))
    # It draws among the edits that are nearly best, so a few are others.
    assert np.mean([e.text == line for e, line in zip(edited, corpus(new), strict=True)]) > 0.9


def test_unknown_words_stay_and_a_line_that_nothing_suits_is_worth_least():
    editor = WordEditor(CorpusWords([corpus(0), corpus(1)], alike))
    lines = ["zorro's soup was hot today .", "zorro zoomed"]
    changed, same = editor.edit(lines, 0, 1, np.random.default_rng(0))
    assert (changed.text, same.text) == ("zorro's soup was cold today .", lines[1])
    assert changed.quality > same.quality


def test_a_corpus_too_small_to_count_leaves_its_lines_alone():
    editor = WordEditor(CorpusWords([["good"], ["bad"]], alike))
    assert editor.edit(["good"], 0, 1, np.random.default_rng(0))[0].text == "good"
