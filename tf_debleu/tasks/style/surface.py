"""Writing a rewrite the way its source was written: unknown words, capitals, spacing and ending."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_debleu.tasks.style.alignment import aligned, with_unknown_words
from tf_debleu.tasks.style.clitics import spelled_out
from tf_debleu.tasks.style.words import Spelling
from tf_debleu.text.casing import Casing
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
from tf_debleu.text.rows import following, previous
from tf_debleu.text.sentences import CLOSER, TERMINAL
from tf_debleu.text.spaces import NO_BREAK_SPACES
from tf_debleu.text.vocabulary import EOS_ID, PAD_ID, UNK_ID

# What raw text writes with no space before it.
_ATTACHED = rf"(?:{CLITIC}|(?:{TERMINAL}|[,;:%)،؛])+)"
_ENDING = f"(?:{SPACE}*{TERMINAL})+"
# Kinds of token: punctuation or a clitic, a word between spaces, and one such as Chinese or Thai.
_MARK, _SPACED_WORD, _UNSPACED_WORD = range(3)


class _Words(NamedTuple):
    """A rewrite's words, aligned to its source. Each field is `[B, T]`."""

    text: tf.Tensor
    origins: tf.Tensor  # the word's position in the source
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
        spelling: the run's casing, and whether it keeps endings.
        spell: maps ids to lower-case words.
        source_words: string `[B, S]`, as written, each with its leading space; padded with "".
        source_ids: `[B, S]`.
        output_ids: `[B, T]`, padded after EOS.

    Returns:
        string `[B]`.
    """
    others = tf.cast(~matches(source_words, f"(?:{_ENDING})?"), tf.int32)
    closing = (tf.cumsum(others, axis=1, reverse=True) == 0) & (source_words != "")
    numbered, ids = with_unknown_words(source_ids, output_ids, closing)
    origins, support = aligned(numbered, ids)

    is_word = (ids != PAD_ID) & (ids != EOS_ID)
    forms = tf.where(is_word, spell(tf.where(ids < 0, UNK_ID, ids)), "")
    is_raw = _is_raw(source_words)
    whole = tf.where(is_raw, spelled_out(forms, spell(source_ids)), forms)
    words = _Words(whole, origins, is_word & (support > 0) & (whole == forms))
    words = words._replace(text=_with_capitals(words, source_words, spelling.casing))
    text = tf.where(is_word, _spaces(words, source_words, is_raw) + words.text, "")
    text = space_before(source_words[:, 0]) + stripped(tf.strings.reduce_join(text, axis=1))
    return _with_ending(text, source_words, source_ids == UNK_ID, closing, spelling.keeps_endings)


def _with_ending(
    text: tf.Tensor, source_words: tf.Tensor, unknown: tf.Tensor, closing: tf.Tensor, keep: bool
) -> tf.Tensor:
    """`text` with its source's final punctuation, marked by `closing`, where that must stay."""
    # A model may swap one closing mark for another that it knows, but not in "Yahoo!" or "$45!".
    attached = closing & (space_before(source_words) == "")
    replaced = tf.reduce_any(closing & unknown | attached & previous(unknown), axis=1)
    bare = tf.strings.regex_replace(text, f"{_ENDING}$", "")
    if keep:
        source, ended = tf.strings.reduce_join(source_words, 1), f".*{TERMINAL}(?: |{CLOSER})*"
        added = ~matches(source, ended) | matches(bare, ended)
        replaced |= tf.where(
            tf.reduce_any(closing, 1), tf.reduce_any(attached, 1) & (bare == text), added
        )
    ending = tf.strings.reduce_join(tf.where(closing, source_words, ""), axis=1)
    return tf.where(replaced, bare + ending, text)


def _with_capitals(words: _Words, source_words: tf.Tensor, casing: Casing) -> tf.Tensor:
    """A kept word is written as it was, and a new one like the word that it replaces."""
    originals = stripped(_at(source_words, words.origins))
    all_caps = matches(originals, r"\P{Ll}*\p{Lu}\P{Ll}*\p{Lu}\P{Ll}*")
    # A word inserted before a kept name must not take the name's capital.
    stays = words.kept[:, None] & (words.origins[..., None] == words.origins[:, None])
    replaces = ~tf.reduce_any(stays, axis=2) | (words.origins == 0)
    capitalised = replaces & matches(originals, r"[\p{Lu}\p{Lt}].*") & ~matches(words.text, CLITIC)
    new = tf.where(capitalised, casing.capitalised(words.text), words.text)
    return tf.where(words.kept, originals, tf.where(all_caps, casing.upper(words.text), new))


def _spaces(words: _Words, source_words: tf.Tensor, is_raw: tf.Tensor) -> tf.Tensor:
    """The space before each word: the source's where that still fits, or else the usual one."""
    text, origins, kept = words
    written = _at(source_words, origins)
    own, kind = space_before(written), _kind(text)
    fits = kept | ((kind == _kind(stripped(written))) & (kind != _MARK))
    follows = (origins == previous(origins, -2) + 1) & (written != "")
    in_place = follows & fits & previous(fits) & (kept | previous(kept))
    # Kept punctuation keeps its spacing after any word, and so does the start of a Thai phrase.
    leads, wordless = following(in_place & kept), is_wordless(text)
    is_mark = (wordless | matches(text, f"{COMMA}.*")) & ~previous(wordless)
    in_place |= kept & (origins > 0) & (is_mark | (leads & (kind == _UNSPACED_WORD) & (own != "")))

    unspaced = matches(text, f"{UNSPACED}.*")
    # Whether the source puts spaces between its Chinese or Thai words, as tokenised corpora do.
    spaced = _count(source_words, f"{SPACE}+{UNSPACED}.*")
    segmented = (spaced > 0) & (spaced >= _count(source_words[:, 1:], f"{UNSPACED}.*"))
    touches = is_raw & matches(text, _ATTACHED) | unspaced & previous(unspaced) & ~segmented
    return tf.where(in_place, own, tf.where(touches, "", " "))


def _kind(words: tf.Tensor) -> tf.Tensor:
    is_word = matches(words, r"[\pL\pN_].*") & ~matches(words, CLITIC)
    kind = tf.where(matches(words, f"{UNSPACED}.*"), _UNSPACED_WORD, _SPACED_WORD)
    return tf.where(is_word, kind, _MARK)


def _is_raw(source_words: tf.Tensor) -> tf.Tensor:
    """`[B, 1]`: whether the source is raw text, as opposed to tokenised text."""
    has_capital = _count(source_words, rf"{SPACE}*\p{{Lu}}.*") > 0
    attached = _count(source_words[:, 1:], f"[{NO_BREAK_SPACES}]?{_ATTACHED}")
    return attached + tf.cast(has_capital, tf.int32) > _count(source_words, f" +{_ATTACHED}")


def _count(words: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(matches(words, pattern), tf.int32), axis=1, keepdims=True)


def _at(source_words: tf.Tensor, origins: tf.Tensor) -> tf.Tensor:
    return tf.gather(source_words, tf.minimum(origins, tf.shape(source_words)[1] - 1), batch_dims=1)
