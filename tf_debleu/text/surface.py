"""Writing a rewrite the way its source was written: unknown words, capitals, spacing and ending."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_debleu.text.alignment import aligned, places_by_context, places_by_count, with_unknown_words
from tf_debleu.text.casing import Casing
from tf_debleu.text.clitics import spelled_out
from tf_debleu.text.patterns import (
    CLITIC,
    COMMA,
    SPACE,
    UNSPACED,
    is_wordless,
    matches,
    space_before,
    stripped,
)
from tf_debleu.text.sentences import CLOSER, TERMINAL
from tf_debleu.text.spaces import NO_BREAK_SPACES
from tf_debleu.text.vocabulary import EOS_ID, PAD_ID, UNK_ID
from tf_debleu.text.words import Spelling

_ATTACHED = rf"(?:{CLITIC}|(?:{TERMINAL}|[,;:%)،؛])+)"
_ENDING = f"(?:{SPACE}*{TERMINAL})+"


class _Words(NamedTuple):
    """A rewrite beside its source. Each is `[B, T]`."""

    text: tf.Tensor
    origins: tf.Tensor  # where in the source it stands
    kept: tf.Tensor  # whether the source has this very word there


def restore_surface(
    spelling: Spelling,
    spell: Callable[[tf.Tensor], tf.Tensor],
    source_words: tf.Tensor,
    source_ids: tf.Tensor,
    output_ids: tf.Tensor,
) -> tf.Tensor:
    """Turns output ids into text, taking from the source whatever the ids do not hold.

    Args:
        spelling: the run's.
        spell: gives the words of ids.
        source_words: string `[B, S]`, as written, each with its leading space; padded with "".
        source_ids: `[B, S]`.
        output_ids: `[B, T]`, padded after EOS.

    Returns:
        string `[B]`.
    """
    unknown, spaces = source_ids == UNK_ID, space_before(source_words)
    others = tf.cast(~matches(source_words, f"(?:{_ENDING})?"), tf.int32)
    closing = (tf.cumsum(others, axis=1, reverse=True) == 0) & (source_words != "")
    places = (places_by_count if spelling.rules == 1 else places_by_context)(source_ids, output_ids)
    numbered, ids = with_unknown_words(
        source_ids, output_ids, tf.where(closing, tf.int32.max, places)
    )
    origins, support = aligned(numbered, ids)

    is_word = (ids != PAD_ID) & (ids != EOS_ID)
    forms = tf.where(is_word, spell(tf.where(ids < 0, UNK_ID, ids)), "")
    is_raw = _is_raw(source_words)
    whole = tf.where(is_raw, spelled_out(forms, spell(source_ids)), forms)
    words = _Words(whole, origins, is_word & (support > 0) & (whole == forms))
    words = words._replace(text=_with_capitals(words, source_words, spelling.casing))
    text = tf.where(is_word, _spaces(words, source_words, is_raw) + words.text, "")
    text = spaces[:, 0] + stripped(tf.strings.reduce_join(text, axis=1))

    # A model may swap one closing mark for another that it knows, but not in "Yahoo!" or "$45!".
    attached = closing & (spaces == "")
    replaced = tf.reduce_any(closing & unknown | attached & _previous(unknown, False), axis=1)
    bare = tf.strings.regex_replace(text, f"{_ENDING}$", "")
    if spelling.keeps_endings:
        source, ended = tf.strings.reduce_join(source_words, 1), f".*{TERMINAL}(?: |{CLOSER})*"
        added = ~matches(source, ended) | matches(bare, ended)
        replaced |= tf.where(
            tf.reduce_any(closing, 1), tf.reduce_any(attached, 1) & (bare == text), added
        )
    ending = tf.strings.reduce_join(tf.where(closing, source_words, ""), axis=1)
    return tf.where(replaced, bare + ending, text)


def _with_capitals(words: _Words, source_words: tf.Tensor, casing: Casing) -> tf.Tensor:
    """A kept word is written as it was, and a new one like the word that it replaces."""
    models = stripped(_at(source_words, words.origins))
    shouted = matches(models, r"\P{Ll}*\p{Lu}\P{Ll}*\p{Lu}\P{Ll}*")
    # A word that is put in before a name replaces nothing.
    stays = words.kept[:, None] & (words.origins[..., None] == words.origins[:, None])
    replaces = ~tf.reduce_any(stays, axis=2) | (words.origins == 0)
    capitalised = replaces & matches(models, r"[\p{Lu}\p{Lt}].*") & ~matches(words.text, CLITIC)
    new = tf.where(capitalised, casing.capitalised(words.text), words.text)
    return tf.where(words.kept, models, tf.where(shouted, casing.upper(words.text), new))


def _spaces(words: _Words, source_words: tf.Tensor, is_raw: tf.Tensor) -> tf.Tensor:
    """The space before each word: the source's where that still fits, or else the usual one."""
    text, origins, kept = words
    written = _at(source_words, origins)
    own, kind = space_before(written), _kind(text)
    fits = kept | ((kind == _kind(stripped(written))) & (kind > 0))
    follows = (origins == _previous(origins, -2) + 1) & (written != "")
    in_place = follows & fits & _previous(fits, False) & (kept | _previous(kept, False))
    # A mark clings to whatever comes before it, and a phrase of Thai keeps the space before it.
    leads = tf.pad(in_place & kept, [[0, 0], [0, 1]])[:, 1:]
    is_mark = (is_wordless(text) | matches(text, f"{COMMA}.*")) & ~_previous(
        is_wordless(text), False
    )
    in_place |= kept & (origins > 0) & (is_mark | (leads & (kind == 2) & (own != "")))

    unspaced = matches(text, f"{UNSPACED}.*")
    segmented = _count(source_words, f"{SPACE}+{UNSPACED}.*") >= _count(
        source_words[:, 1:], f"{UNSPACED}.*"
    )
    segmented &= _count(source_words, f"{SPACE}+{UNSPACED}.*") > 0
    touches = is_raw & matches(text, _ATTACHED) | unspaced & _previous(unspaced, False) & ~segmented
    return tf.where(in_place, own, tf.where(touches, "", " "))


def _kind(words: tf.Tensor) -> tf.Tensor:
    """0 for a mark or a clitic, 1 for a word between spaces, and 2 for one that needs none."""
    is_word = matches(words, r"[\pL\pN_].*") & ~matches(words, CLITIC)
    return tf.where(is_word, tf.where(matches(words, f"{UNSPACED}.*"), 2, 1), 0)


def _is_raw(source_words: tf.Tensor) -> tf.Tensor:
    """`[B, 1]`: whether the source was written as people write, and not tokenised."""
    has_capital = _count(source_words, rf"{SPACE}*\p{{Lu}}.*") > 0
    attached = _count(source_words[:, 1:], f"[{NO_BREAK_SPACES}]?{_ATTACHED}")
    return attached + tf.cast(has_capital, tf.int32) > _count(source_words, f" +{_ATTACHED}")


def _count(words: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(matches(words, pattern), tf.int32), axis=1, keepdims=True)


def _at(source_words: tf.Tensor, origins: tf.Tensor) -> tf.Tensor:
    return tf.gather(source_words, tf.minimum(origins, tf.shape(source_words)[1] - 1), batch_dims=1)


def _previous(values: tf.Tensor, first: int | bool) -> tf.Tensor:
    return tf.pad(values, [[0, 0], [1, 0]], constant_values=first)[:, :-1]
