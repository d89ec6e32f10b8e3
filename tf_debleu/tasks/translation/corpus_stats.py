"""What a parallel corpus shows about its task. The config keeps it, as fields of `RunConfig`."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.config.text import (
    LIKE_LINKS,
    NUMBERED_STAND_INS,
    SPAN_KINDS,
    shortens,
    size_in_letters,
)
from tf_debleu.runs.config import RunConfig
from tf_debleu.tasks.task import spread
from tf_debleu.tasks.translation.masking import rows_with_spans
from tf_debleu.tasks.translation.nouns import WORD, find_nouns
from tf_debleu.text.checks import DIFFERENCES, differences, is_normal
from tf_debleu.text.patterns import is_wordless
from tf_debleu.text.sentences import NEARLY_ALL, count_sentences, holds_single_sentences
from tf_debleu.text.spans import Role, tokenized

_SAMPLED_PAIRS = 2000
_SAMPLED_CHARACTERS = 600_000
# Spans may be rare, so pairs that have them are sought among many more.
_SEARCHED_PAIRS = 100_000
# A rate is estimated as if there were this many more pairs, which do what the task suggests.
_PRIOR_PAIRS = 10
_SHORT_TEXT = 5  # letters, added to lengths so that a few more or fewer matter little
_COMMON_WORDS = 60
# A built-in model learns stand-ins from this many pairs, and each further one from a quarter.
_PAIRS_TO_LEARN = 20

Pairs = tuple[list[str], list[str]]


def with_pair_stats(
    config: RunConfig, sources: Sequence[str], targets: Sequence[str], parent: RunConfig | None
) -> RunConfig:
    """`parent` is the config of `--init_from`, whose model goes on reading text as it did."""
    searched = spread(range(len(sources)), _SEARCHED_PAIRS)
    sources, targets = ([side[row] for row in searched] for side in (sources, targets))
    usual = _sampled(range(len(sources)), sources, targets)
    with_spans = _sampled(rows_with_spans(sources).tolist(), sources, targets)
    pairs, span_pairs, all_pairs = (
        ([sources[row] for row in rows], [targets[row] for row in rows])
        for rows in (usual, with_spans, sorted({*usual, *with_spans}))
    )
    by_sentence, words = _goes_by_sentence(pairs), _common_words(pairs)
    rates = _difference_rates(all_pairs, words, shortens(*pairs), parent)
    dropped = {kind for kind in SPAN_KINDS if is_normal(f"{kind}_lost", rates)}
    wordless = [is_wordless(tf.constant(side)).numpy() for side in pairs]
    config = dataclasses.replace(
        config,
        by_sentence=by_sentence,
        single_sentences=all(holds_single_sentences(x, trusts_capitals=True) for x in pairs),
        keeps_verbatim=bool((wordless[0] & ~wordless[1]).sum() <= 2 + np.all(wordless, 0).sum()),
        difference_rates=rates,
        unprotected=sorted(dropped),
        common_words={} if is_normal("untranslated", rates) else words,
    )
    if parent:
        names = ("reads_raw_spans", "stand_ins", "reads_markup")
        reading = {name: getattr(parent, name) for name in names}
    else:
        reading = _stand_ins(config, pairs, span_pairs[0]) | {"reads_raw_spans": False}
    return dataclasses.replace(config, **reading)


def _sampled(rows: Sequence[int], sources: list[str], targets: list[str]) -> list[int]:
    """Evenly spaced rows: fewer, if the texts are long."""
    rows = spread(rows, _SAMPLED_PAIRS)
    size = sum(len(sources[row]) + len(targets[row]) for row in rows)
    return spread(rows, max(1, len(rows) * _SAMPLED_CHARACTERS // max(size, 1)))


def _goes_by_sentence(pairs: Pairs) -> bool:
    """Whether each sentence of a source seems to have its own part of the target."""
    if shortens(*pairs):
        return False
    lengths = np.array([[size_in_letters(text) for text in side] for side in pairs]) + _SHORT_TEXT
    ratios = lengths[1] / lengths[0]
    in_proportion = np.abs(np.log(ratios / np.median(ratios))) < np.log(1.5)
    source, target = (count_sentences(side, trusts_capitals=True) for side in pairs)
    several = source > 1
    if (~several).mean() >= NEARLY_ALL:
        return bool(in_proportion.mean() >= 0.6)
    # Translators merge sentences, and Thai marks no ends. Then the lengths still go together.
    as_many = np.abs(target - source) <= source / 4
    return bool(as_many[several].mean() >= 0.7 or in_proportion[several].mean() >= 0.8)


def _common_words(pairs: Pairs) -> dict[str, list[str]]:
    """For each side, the commonest of the words that the other side seldom has.

    There are none if the sides share most of their common words, and so are in one language.
    """
    source, target = (
        collections.Counter(w for x in side for w in dict.fromkeys(WORD.findall(x.lower())))
        for side in pairs
    )
    found = {}
    for name, own, other in (("source", source, target), ("target", target, source)):
        common = [word for word, count in own.most_common(_COMMON_WORDS) if count > 1]
        found[name] = [word for word in common if own[word] > 10 * other[word]]
        if 2 * len(found[name]) < len(common):
            return {}
    return found


def _difference_rates(
    pairs: Pairs, words: dict[str, list[str]], drops_text: bool, parent: RunConfig | None
) -> dict[str, float]:
    """For each way in which a target can differ from its source, the share of pairs that do."""
    sources, targets = map(tf.constant, pairs)
    counts = (x.numpy().sum(axis=0) for x in differences(sources, targets, words))
    rates = {}
    for name, found, possible in zip(DIFFERENCES, *counts, strict=True):
        expected = float(drops_text and name.endswith("_lost"))
        rates[name] = round(float((found + _PRIOR_PAIRS * expected) / (possible + _PRIOR_PAIRS)), 4)
        if parent and not possible:
            rates[name] = parent.difference_rates.get(name, rates[name])
        if name.removesuffix("_lost") in LIKE_LINKS and not possible:
            rates[name] = max(rates[name], rates["link_lost"])
    return rates


def _stand_ins(config: RunConfig, pairs: Pairs, sources_with_spans: list[str]) -> dict[str, Any]:
    if config.settings.pretrained_model:
        return {"stand_ins": NUMBERED_STAND_INS, "reads_markup": True}
    tokens = tokenized(tf.constant(sources_with_spans, tf.string))
    roles = tokens.roles(tuple(config.unprotected))
    is_word = roles == Role.WORD
    is_markup = (roles != Role.PLAIN) & (roles != Role.LAYOUT) & ~is_word
    reads_markup = bool(np.count_nonzero(tokens.total(is_markup)) >= _PAIRS_TO_LEARN)
    shown = tokens.total(is_word | (is_markup & reads_markup)).numpy()
    if np.count_nonzero(shown) < _PAIRS_TO_LEARN:
        return {"stand_ins": find_nouns(*pairs), "reads_markup": False}
    learned = np.sort(shown)[-_PAIRS_TO_LEARN // 4]
    return {"stand_ins": NUMBERED_STAND_INS[:learned], "reads_markup": reads_markup}
