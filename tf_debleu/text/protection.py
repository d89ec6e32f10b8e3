"""Protected spans: a model reads and writes a stand-in for each, and the span itself is restored.

`Protector.masked_pairs` prepares training pairs. `readings` and `restored` surround a search.
"""

from typing import NamedTuple

import tensorflow as tf

from tf_debleu.config.text import NUMBERED_STAND_INS
from tf_debleu.runs.config import RunConfig
from tf_debleu.text.numbers import as_percentages
from tf_debleu.text.patterns import (
    CUT,
    LETTER,
    UNSPACED,
    contains,
    is_wordless,
    matches,
    space_before,
    stripped,
)
from tf_debleu.text.rows import (
    ascending_order,
    count_before,
    following,
    paired,
    previous,
    selected,
)
from tf_debleu.text.spans import CLOSED, OPENED, Role, Tokens, tokenized

# Markers inside texts that are being put together. No token holds them.
_HIDDEN, _SPACE_IF_NEEDED, _NO_SPACE = OPENED, CLOSED, CUT
# A place in an output is one number: its row, the words before it, and the other tokens since the
# last word, as digits of this base.
_BASE = 2**20


class Readings(NamedTuple):
    """Two ways to show N sentences to a model. The second way's rows follow the first's."""

    texts: tf.Tensor  # [2 N]; blank where there is nothing to translate, or nothing new to try
    tokens: Tokens  # of the sentences, twice
    roles: tf.Tensor  # of each token
    expected: tf.Tensor  # what the model should write for each token, if it is a span
    optional: tf.Tensor  # whether a span stays out if the model leaves it out
    in_use: tf.Tensor  # [2 N, stand-ins], whether the sentence has such a word of its own


class Restored(NamedTuple):
    """Each field is `[2 N, K]`."""

    texts: tf.Tensor
    miscopied: tf.Tensor  # whether the model dropped or repeated something that it was shown
    guessed: tf.Tensor  # whether a span that stands for a word had to be placed without the model


class Protector:
    """A stand-in is a number such as %1, or for a model that never saw those, a common noun."""

    def __init__(self, config: RunConfig) -> None:
        self._unprotected = tuple(config.unprotected)
        self._reads_raw, self._reads_markup = config.reads_raw_spans, config.reads_markup
        self._strips_layout = config.by_sentence
        self._are_numbered = tuple(config.stand_ins[:1]) == NUMBERED_STAND_INS[:1]
        self._opening, self._written = ([x[side] for x in config.stand_ins] for side in (0, 1))
        # A noun has its article only where it begins a sentence. Elsewhere the source may have one.
        self._read = [phrase.rpartition(" ")[2] for phrase in self._opening]

    def roles(self, tokens: Tokens) -> tf.Tensor:
        return tokens.roles(self._unprotected)

    def masked_pairs(self, sources: tf.Tensor, targets: tf.Tensor) -> list[tf.Tensor]:
        """Pairs `[B]` as a model trains on them: with stand-ins for the spans on both sides."""
        source, target = tokenized(sources), tokenized(targets)
        roles, target_roles = self.roles(source), self.roles(target)
        keys, target_keys = stripped(source.values), stripped(target.values)
        partners = paired(target_keys, target.rows, keys, source.rows)
        partners = tf.where(target_roles != Role.PLAIN, partners, -1)
        shared = _is_partner(partners, keys) & (roles != Role.PLAIN)
        # Layout goes only if all of it matches. Polish has more plural forms than English, and half
        # of their syntax would be worse than all of it.
        odd = source.total((roles == Role.LAYOUT) & ~shared)
        odd += target.total((target_roles == Role.LAYOUT) & (partners < 0))
        strips = tf.gather(odd == 0, source.rows) & self._strips_layout
        masked = shared & ((roles != Role.LAYOUT) | strips)
        visible = masked & self._is_visible(roles)
        read, written = self._stand_ins(source, visible, self._in_use(source, masked))
        target_masked, written = _at(masked, partners, False), _at(written, partners, "")
        return [
            stripped(_shown(source, roles, masked, read)),
            stripped(_shown(target, target_roles, target_masked, written)),
        ]

    def readings(
        self, tokens: Tokens, roles: tf.Tensor, optional: tf.Tensor | bool = False
    ) -> Readings:
        """The first shows the model all that it may copy, and the second shows it less."""
        count, optional = tokens.count, tf.broadcast_to(optional, tf.shape(roles))
        tokens, places = tokens.taken(tf.tile(tf.range(count), [2]))
        roles, is_first = tf.gather(roles, places), tokens.rows < count
        masked = (roles != Role.PLAIN) & ~(is_first & self._reads_raw)
        fewer = (roles == Role.WORD) & self._are_numbered
        visible = masked & tf.where(is_first, self._is_visible(roles), fewer)
        in_use = self._in_use(tokens, masked)
        read, written = self._stand_ins(tokens, visible, in_use)
        first, second = tf.split(_shown(tokens, roles, masked, read), 2)
        texts = tf.concat([first, tf.where(first == second, "", second)], 0)
        expected = tf.where(masked, written, tokens.values)
        return Readings(texts, tokens, roles, expected, tf.gather(optional, places), in_use)

    def restored(self, readings: Readings, outputs: tf.Tensor) -> Restored:
        """`outputs` `[2 N, K]` with each span once: at its stand-in, or else at a likely place."""
        shape = tf.shape(outputs, tf.int64)
        outputs, owners = tf.reshape(outputs, [-1]), tf.range(shape[0] * shape[1]) // shape[1]
        has_spans = tf.gather(readings.tokens.total(readings.roles != Role.PLAIN) > 0, owners)
        # A model that was trained on stand-ins may write one where its source has none.
        concerned = has_spans
        if self._are_numbered and not self._reads_raw:
            concerned |= contains(outputs, r"\B%\d") & ("printf" not in self._unprotected)
        concerned &= tf.gather(readings.texts != "", owners)
        output = tokenized(tf.where(concerned, outputs, ""))
        source, places = readings.tokens.taken(tf.where(concerned, owners, -1))
        roles, expected = (tf.gather(x, places) for x in (readings.roles, readings.expected))
        is_span, keys = roles != Role.PLAIN, output.keys()
        wanted = tf.where(is_span, source._replace(values=expected).keys(), _HIDDEN)
        partners = paired(keys, output.rows, wanted, source.rows)
        missing = is_span & ~_is_partner(partners, roles) & ~tf.gather(readings.optional, places)
        in_use = tf.gather(readings.in_use, tf.gather(owners, output.rows))
        stray = (partners < 0) & tf.reduce_any(_equal(keys, self._written) & ~in_use, 1)
        # Turkish writes "5 percent" as "%5".
        stray &= paired(keys, output.rows, as_percentages(source), source.rows) < 0

        spans = _with_spacing(source, roles)
        values = tf.where(
            partners < 0, output.values, space_before(output.values) + _at(spans, partners, "")
        )
        output = output._replace(values=tf.where(stray, "", values))
        is_word = (partners < 0) & ~is_wordless(output.values)
        texts = _inserted(output, is_word, spans, source, roles, missing)
        restored = Restored(
            tf.where(concerned, texts, outputs),
            source.total(missing & (expected != _HIDDEN)) + output.total(stray) > 0,
            source.total(missing & (roles == Role.WORD)) > 0,
        )
        return Restored(*(tf.reshape(field, shape) for field in restored))

    def _is_visible(self, roles: tf.Tensor) -> tf.Tensor:
        is_markup = (roles != Role.PLAIN) & (roles != Role.LAYOUT)
        return is_markup if self._reads_markup else roles == Role.WORD

    def _in_use(self, tokens: Tokens, masked: tf.Tensor) -> tf.Tensor:
        """`[B, stand-ins]`: whether a text has a stand-in as a word, so that it cannot serve."""
        keys = tokens.keys()
        # A translation may write "1%" as "%1".
        has_sign = matches(keys, r"\d.*%") | following(matches(keys, "[%％]") & ~tokens.begin_row())
        percentages = as_percentages(tokens)
        keys = tf.where(masked, "", tf.where(has_sign & (percentages != ""), percentages, keys))
        return tokens.total(_equal(keys, self._read) | _equal(keys, self._written)) > 0

    def _stand_ins(self, tokens: Tokens, visible: tf.Tensor, in_use: tf.Tensor) -> list[tf.Tensor]:
        """What the model reads and writes for each token. Visible ones take free ones in turn.

        Nouns are listed by their usual place in a sentence, so a span in the second half of its
        sentence takes one from the end of the list.
        """
        rows, is_free = tokens.rows, tf.cast(~in_use, tf.int64)
        free, turns = tf.gather(tf.reduce_sum(is_free, 1), rows), count_before(visible, rows)
        visible &= turns < free
        if not self._are_numbered:
            every = tf.ones_like(rows)
            is_late = 2 * count_before(every, rows) >= tf.gather(tokens.total(every), rows) - 1
            turns = tf.where(is_late, free - 1 - count_before(visible & is_late, rows), turns)
        passed = tf.gather(tf.cumsum(is_free, axis=1), rows) <= turns[:, None]
        numbers = tf.where(visible, tf.reduce_sum(tf.cast(passed, tf.int32), 1), len(self._read))
        sides = (self._opening, self._read, self._written)
        opening, read, written = (tf.gather([*side, _HIDDEN], numbers) for side in sides)
        return [tf.where(tokens.begin_row(), opening, read), written]


def _equal(keys: tf.Tensor, words: list[str]) -> tf.Tensor:
    return tf.equal(keys[:, None], tf.constant([word.lower() for word in words], tf.string))


def _at(values: tf.Tensor, places: tf.Tensor, otherwise: object) -> tf.Tensor:
    """`values` at `places`, of which -1 gives `otherwise`."""
    return tf.gather(tf.concat([[otherwise], values], 0), places + 1)


def _is_partner(partners: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """For each of `others`, whether its index is among `partners`."""
    return tf.math.unsorted_segment_sum(tf.ones_like(partners), partners, tf.size(others)) > 0


def _would_merge(tokens: Tokens, roles: tf.Tensor, masked: tf.Tensor) -> tf.Tensor:
    """Whether a token and the one before it would read as one, once spans have stand-ins."""
    is_markup = masked & (roles != Role.WORD)
    is_word = masked | contains(tokens.values, LETTER)
    merges = (is_markup | previous(is_markup)) & is_word & previous(is_word)
    merges |= previous(masked) & ~masked & matches(tokens.values, r"[\w$@].*")
    return merges & (space_before(tokens.values) == "") & ~tokens.begin_row()


def _shown(tokens: Tokens, roles: tf.Tensor, masked: tf.Tensor, stand_ins: tf.Tensor) -> tf.Tensor:
    """The texts with `stand_ins` in place of the `masked` tokens."""
    hidden = masked & (stand_ins == _HIDDEN)
    stand_ins = tf.where(roles == Role.LAYOUT, f" {_HIDDEN} ", stand_ins)
    values = tf.where(masked, space_before(tokens.values) + stand_ins, tokens.values)
    apart = _would_merge(tokens, roles, masked) & ~(hidden & previous(hidden))
    texts = tokens.joined(tf.where(apart, " " + values, values))
    # A hidden span takes its space with it, unless a word follows that needs one.
    texts = tf.strings.regex_replace(texts, rf"(?: *{_HIDDEN})+(?:( )+|([.,;:!?)]|$))", r"\1\2")
    return tf.strings.regex_replace(texts, _HIDDEN, "")


def _with_spacing(tokens: Tokens, roles: tf.Tensor) -> tf.Tensor:
    """Each token, with `_NO_SPACE` on a side where it must touch its neighbour in an output too."""
    touches = (space_before(tokens.values) == "") & ~tokens.begin_row()
    # As in "H<sub>2</sub>O" and "%dpx". In Korean, what follows a span is a word of its own.
    is_ascii = matches(tokens.values, r"[\x00-\x7f]*") | (roles != Role.PLAIN)
    fused = _would_merge(tokens, roles, roles != Role.PLAIN) & is_ascii & previous(is_ascii)
    left = fused | (touches & ((roles == Role.CLOSER) | (roles == Role.SIGN)))
    right = following(fused) | (following(touches) & (roles == Role.OPENER))
    return tf.where(left, _NO_SPACE, "") + stripped(tokens.values) + tf.where(right, _NO_SPACE, "")


def _inserted(
    output: Tokens,
    is_word: tf.Tensor,
    spans: tf.Tensor,
    source: Tokens,
    roles: tf.Tensor,
    missing: tf.Tensor,
) -> tf.Tensor:
    """The outputs, with the `missing` spans of their sources.

    A span that followed a third of the source's words goes after a third of the output's. If it
    also followed a comma there, it goes after the punctuation here.
    """
    output_places = _position(output, is_word, output.values != "")
    source_is_word = (roles == Role.PLAIN) & ~is_wordless(source.values)
    source_words, since = _position(source, source_is_word, ~missing)
    total, output_total = (
        tf.gather(x, source.rows) for x in (source.total(source_is_word), output.total(is_word))
    )
    # Rounded outwards for a pair of tags, so that there is a word between them.
    divisor = tf.maximum(total, 1)
    rounding = tf.where(roles == Role.CLOSER, divisor - 1, divisor // 2)
    rounding *= tf.cast(roles != Role.OPENER, tf.int64)
    words = (source_words * output_total + rounding) // divisor
    # After the last word, a span leaves as much punctuation after it as it did in the source.
    remaining = tf.gather(source.total(~missing), source.rows) - count_before(~missing, source.rows)
    is_ending = output_places[0] == tf.gather(output.total(is_word), output.rows)
    ending = tf.gather(output.total(is_ending & ~is_word & (output.values != "")), source.rows)
    since = tf.where(
        source_words == total, tf.minimum(since, tf.maximum(ending - remaining, 0)), since
    )
    goes_last = (remaining == 0) & (roles != Role.WORD)
    goes_last |= (roles == Role.OPENER) & following(source_is_word)
    since = tf.where(goes_last, tf.constant(_BASE - 1, tf.int64), since)
    spaces = space_before(source.values)
    values = tf.where(spaces == "", _SPACE_IF_NEEDED, spaces) + spans
    values, rows, places = selected(
        missing, values, source.rows, (source.rows * _BASE + words) * _BASE + since
    )
    # Sorted, so that rounding cannot change the order of the spans.
    places = tf.gather(places, ascending_order(places))

    words, since = output_places
    order = ascending_order(tf.concat([(output.rows * _BASE + words) * _BASE + since, places], 0))
    values, rows = (
        tf.gather(tf.concat(both, 0), order)
        for both in ([output.values, values], [output.rows, rows])
    )
    texts = tf.strings.unsorted_segment_join(values, rows, output.count)
    needs_none = rf"([\p{{Ps}}\p{{Pi}}\"'/=:-]|{UNSPACED}){_SPACE_IF_NEEDED}"
    texts = tf.strings.regex_replace(texts, needs_none, r"\1")
    texts = tf.strings.regex_replace(texts, _SPACE_IF_NEEDED, " ")
    return tf.strings.regex_replace(texts, f" *{_NO_SPACE}[ {_NO_SPACE}]*", "")


def _position(tokens: Tokens, is_word: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The words of each token's text up to it, and the tokens that `counts` since the last word."""
    words = count_before(is_word, tokens.rows) + tf.cast(is_word, tf.int64)
    others = counts & ~is_word
    return words, count_before(others, tokens.rows * _BASE + words) + tf.cast(others, tf.int64)
