"""Checking an output against its source. A difference is a fault unless training pairs show it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.config.text import ADDRESSES, CODE, MARKUP, PLACEHOLDERS, SPAN_KINDS
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.numbers import numbers_in, surplus, with_amounts_as_words
from tf_debleu.text.patterns import contains, is_wordless, matches, stripped
from tf_debleu.text.rows import count_before, numbered, previous, selected
from tf_debleu.text.spans import KINDS, POSITIONAL, Role, Tokens, tokenized

# Whole numbers up to 99, which translators often spell out; others of up to four digits; the rest.
NUMBERS = ("small_number", "number", "long_number")
_ITEMS = (*SPAN_KINDS, *NUMBERS)
DIFFERENCES = (
    *(f"{item}_{way}" for item in _ITEMS for way in ("lost", "added")),
    "loop",
    "untranslated",
    "empty",
)
# The reason for which a line is marked, and the items or differences that give it.
_REASONS = {
    "placeholders": PLACEHOLDERS,
    "tags": MARKUP,
    "addresses": ADDRESSES,
    "code": CODE,
    "emoji": ("emoji",),
    "digits": NUMBERS,
    "loop": ("loop",),
    "untranslated": ("untranslated",),
    "empty": ("empty",),
}
# The last two come from the search: a span was placed by a guess, or the source was not all read.
REASONS = (*_REASONS, "guessed", "truncated")

# A difference is normal if more than this share of the pairs that could have it do. The share is
# lower for addresses, since to put back one that should have been removed is a leak.
_NORMAL_RATE, _NORMAL_RATE_OF_ADDRESSES = 0.25, 0.1
# A fault costs a candidate this many nats if no pair has it, and fewer the more pairs do.
_FULL_COST, _RATE_AT_FULL_COST = 100.0, 0.002
# A loop is one word three times in a row, or several words twice. For each size of the repeated
# part, how many words in a row must equal the word that many places on.
_LOOP_SIZES = np.arange(1, 17)[:, None]
_LOOP_MATCHES = np.maximum(_LOOP_SIZES, 2)
_BATCH_PAIRS = 500


class Differences(NamedTuple):
    """Each field is `[B, len(DIFFERENCES)]`."""

    found: tf.Tensor
    possible: tf.Tensor  # a source without a link cannot lose one


def is_normal(difference: str, rates: Mapping[str, float]) -> bool:
    of_address = difference.rsplit("_", 1)[0] in ADDRESSES
    return rates.get(difference, 0) > (_NORMAL_RATE_OF_ADDRESSES if of_address else _NORMAL_RATE)


class Checker:
    """Without the rates of training pairs it still marks lines, but gives faults no cost."""

    def __init__(self, config: RunConfig) -> None:
        self._words, rates = config.common_words, config.difference_rates
        self._reasons = np.zeros([len(DIFFERENCES), len(REASONS)], np.float32)
        self._costs = np.zeros([len(DIFFERENCES)], np.float32)
        for row, name in enumerate(DIFFERENCES):
            # A task is known to translate only if its two sides have different common words.
            if is_normal(name, rates) or (name == "untranslated" and not self._words):
                continue
            for column, causes in enumerate(_REASONS.values()):
                self._reasons[row, column] = name.rsplit("_", 1)[0] in causes
            if name in rates and self._reasons[row].any():
                rate = max(rates[name], _RATE_AT_FULL_COST)
                self._costs[row] = _FULL_COST * _RATE_AT_FULL_COST / rate

    def __call__(self, sources: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For sources `[B]` and outputs `[B, K]`, flags `[B, K, len(REASONS)]` and costs."""
        shape = tf.shape(outputs)
        sources = tf.reshape(tf.broadcast_to(sources[:, None], shape), [-1])
        found = differences(sources, tf.reshape(outputs, [-1]), self._words).found
        found = tf.cast(found, tf.float32)
        flags = tf.reshape(found @ self._reasons > 0, [shape[0], shape[1], len(REASONS)])
        return flags, tf.reshape(tf.reduce_sum(found * self._costs, 1), shape)

    def reasons(self, sources: Sequence[str], outputs: Sequence[str]) -> list[tuple[str, ...]]:
        """For each output, the reasons for which it is marked."""
        found = []
        for start in range(0, len(sources), _BATCH_PAIRS):
            source, output = (
                tf.constant(x[start : start + _BATCH_PAIRS]) for x in (sources, outputs)
            )
            flags = self(source, output[:, None])[0].numpy()[:, 0]
            found += [tuple(itertools.compress(REASONS, row)) for row in flags]
        return found

    def percent_marked(self, sources: Sequence[str], outputs: Sequence[str]) -> float:
        return 100 * sum(map(bool, self.reasons(sources, outputs))) / max(len(sources), 1)


def as_reason(flags: tf.Tensor, reason: str) -> tf.Tensor:
    """Flags `[...]` as flags `[..., len(REASONS)]`."""
    return flags[..., None] & tf.constant([name == reason for name in REASONS])


def reasons_text(flags: tf.Tensor) -> tf.Tensor:
    """Flags `[..., len(REASONS)]` as their names, between commas."""
    names = tf.strings.reduce_join(tf.where(flags, [f",{name}" for name in REASONS], ""), -1)
    return tf.strings.regex_replace(names, "^,", "")


def differences(
    sources: tf.Tensor, outputs: tf.Tensor, common_words: Mapping[str, Sequence[str]]
) -> Differences:
    """How outputs `[B]` differ from their sources."""
    source_words, target_words = (
        tf.constant(list(common_words.get(side, ())), tf.string) for side in ("source", "target")
    )
    return _differences(sources, outputs, source_words, target_words)


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 4, autograph=False)
def _differences(
    sources: tf.Tensor, outputs: tf.Tensor, source_words: tf.Tensor, target_words: tf.Tensor
) -> Differences:
    # Each distinct text is tokenised once. The outputs' rows follow the sources'.
    texts, numbers = tf.unique(tf.concat([sources, outputs], 0), tf.int64)
    tokens, _ = tokenized(texts).taken(numbers)
    count = tf.size(sources, tf.int64)
    tokens = with_amounts_as_words(tokens, count)
    roles = tokens.roles()

    keys, rows, items = _items(tokens, roles)
    pairs, is_added = rows % count, rows // count
    signs, balance = 2 * is_added - 1, surplus(keys, rows, count)
    cells = 2 * (pairs * len(_ITEMS) + items) + is_added
    amounts = tf.stack([tf.cast(signs * balance > 0, tf.int64), tf.ones_like(signs)], 1)
    amounts = tf.math.unsorted_segment_sum(amounts, cells, count * 2 * len(_ITEMS))
    found, possible = tf.unstack(tf.reshape(amounts > 0, [count, 2 * len(_ITEMS), 2]), axis=2)

    is_word = (roles == Role.PLAIN) & contains(tokens.values, r"\pL")
    values, kinds, rows = selected(is_word, tokens.values, tokens.kinds, tokens.rows)
    words = Tokens(values, kinds, rows, tokens.count)
    source_loops, output_loops = tf.split(_loops(words), 2)
    source_size, output_size = tf.split(tokens.total(~is_wordless(tokens.values)), 2)
    untranslated = _untranslated(words, source_words, target_words)
    is_empty = (source_size > 0) & (output_size == 0)
    others = tf.stack([output_loops & ~source_loops, untranslated, is_empty], 1)
    return Differences(
        tf.concat([found, others], 1), tf.concat([possible, tf.ones_like(others)], 1)
    )


def _items(tokens: Tokens, roles: tf.Tensor) -> list[tf.Tensor]:
    """The spans and numbers: what each is compared by, its row, and its index in `_ITEMS`."""
    table = [_ITEMS.index(kind.name) if kind.name in _ITEMS else -1 for kind in KINDS]
    items = tf.gather(tf.constant(table, tf.int64), tokens.kinds)
    opens, closes = roles == Role.OPENER, roles == Role.CLOSER
    values, rows, span_items, opens, closes, is_empty = selected(
        items >= 0, tokens.values, tokens.rows, items, opens, closes, closes & previous(opens)
    )
    # A tag must keep its depth and hold something, and a placeholder such as %s its turn.
    values = stripped(values)
    depths = count_before(tf.cast(opens, tf.int64) - tf.cast(closes, tf.int64), rows)
    is_positional = matches(values, POSITIONAL)
    places = (2 * depths + tf.cast(is_empty, tf.int64)) * tf.cast(opens | closes, tf.int64)
    places += count_before(is_positional, rows) * tf.cast(is_positional, tf.int64)

    # German's "3. Mai" looks like a list's numbering, so that counts as a number too.
    has_numbers = (items < 0) | (items == _ITEMS.index("numbering"))
    numbers, number_rows = numbers_in(tokens.joined(tf.where(has_numbers, tokens.values, " x ")))
    digits = tf.strings.regex_replace(numbers, r"\PN", "")
    sizes = (tf.cast(tf.strings.length(digits, unit="UTF8_CHAR"), tf.int64) - 1) // 2
    sizes = tf.maximum(sizes, tf.cast(digits != numbers, tf.int64))
    number_items = len(SPAN_KINDS) + tf.minimum(sizes, len(NUMBERS) - 1)
    spans = values + " " + tf.strings.as_string(places)
    both = zip((spans, rows, span_items), (numbers, number_rows, number_items), strict=True)
    return [tf.concat(parts, 0) for parts in both]


def _loops(words: Tokens) -> tf.Tensor:
    ids = numbered(words.keys(), words.rows)
    places = tf.range(tf.size(ids, tf.int64))
    later = tf.gather(
        tf.pad(ids, [[0, len(_LOOP_SIZES)]], constant_values=-1), places + _LOOP_SIZES
    )
    repeats = tf.pad(tf.cast(ids == later, tf.int32), [[0, 0], [0, _LOOP_MATCHES.max()]])
    sums = tf.cumsum(repeats, axis=1, exclusive=True)  # [sizes, words and padding]
    in_a_row = tf.gather(sums, places + _LOOP_MATCHES, batch_dims=1) - sums[:, : tf.size(ids)]
    return words.total(tf.reduce_any(in_a_row == _LOOP_MATCHES, 0)) > 0


def _untranslated(words: Tokens, source_words: tf.Tensor, target_words: tf.Tensor) -> tf.Tensor:
    """Whether an output mostly copies its source's words, or is in its source's language."""
    count, keys = words.count // 2, words.keys()
    groups, of_source = numbered(keys, words.rows % count), tf.cast(words.rows < count, tf.int32)
    copied = tf.gather(tf.math.unsorted_segment_sum(of_source, groups, tf.size(keys)), groups) > 0
    # `tf.unique` numbers texts in order of first occurrence, so the lists' words get the lowest.
    ranks = tf.unique(tf.concat([source_words, target_words, keys], 0)).idx
    listed = tf.size(source_words) + tf.size(target_words)
    foreign = ranks[listed:] < tf.size(source_words)
    native = (ranks[listed:] < listed) & ~foreign
    # A line of names is rightly copied.
    telling = copied & (foreign | matches(words.values, r"\PL*\p{Ll}.*"))
    flags = tf.stack([tf.ones_like(copied), copied, telling, foreign, native], 1)
    total, copied, telling, foreign, native = tf.unstack(words.total(flags)[count:], 5, axis=1)
    is_copy = (total > 1) & (4 * copied >= 3 * total) & (telling > 0)
    return is_copy | ((foreign > 1) & (foreign > 2 * native))
