"""Writing a rewrite the way its source was written: unknown words, capitals and spacing."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_text as tf_text

from tf_debleu.text.vocabulary import EOS_ID, PAD_ID, UNK_ID
from tf_debleu.text.words import CLITIC, SPACE

_ATTACHED = rf"{CLITIC}|[.,!?;:%)]+"
_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{3000}-\x{303f}\x{ff00}-\x{ff65}]"


def restore_surface(
    spell: Callable[[tf.Tensor], tf.Tensor],
    source_words: tf.Tensor,
    source_ids: tf.Tensor,
    output_ids: tf.Tensor,
) -> tf.Tensor:
    """Turns output ids into text, taking from the source whatever the ids do not hold.

    The output's unknown tokens stand for the source's, in order: one for one if there are equally
    many, and otherwise run for run. A run such as "Luigi" "'s", with no space, is never parted.
    Words that the model left out are put back, and those that it made up are dropped.

    Args:
        spell: gives the words of ids.
        source_words: string `[B, S]`, as written, each with its leading space; padded with "".
        source_ids: `[B, S]`.
        output_ids: `[B, T]`, padded after EOS.

    Returns:
        string `[B]`.
    """
    by_word = _one_for_one(source_words, source_ids, output_ids)
    source_runs, in_source_run = _numbered(source_ids, by_word)
    output_runs, in_output_run = _numbered(output_ids, by_word)
    real = tf.not_equal(output_ids, PAD_ID) & tf.not_equal(output_ids, EOS_ID)
    same_run = tf.equal(output_runs[:, :, None], source_runs[:, None]) & real[..., None]
    same = same_run & tf.equal(in_output_run[:, :, None], in_source_run[:, None])  # [B, T, S]
    kept = tf.reduce_any(same, axis=2)
    origins = _origins(same)  # [B, T]
    follows = tf.pad(origins, [[0, 0], [1, 0]], constant_values=-1)[:, :-1]
    replaced = tf.minimum(follows + 1, tf.shape(source_ids)[1] - 1)

    written = tf.gather(source_words, tf.where(kept, origins, replaced), batch_dims=1)
    bare = tf.strings.regex_replace(written, SPACE, "")
    words = tf.where(kept, bare, _with_case_of(bare, spell(output_ids)))
    # The source's spacing holds between two tokens of the kinds that stood there: word or mark.
    like_source = tf.equal(_is_word(words), _is_word(bare)) & tf.not_equal(bare, "")
    in_place = like_source & tf.roll(like_source, 1, axis=1) & tf.equal(origins, follows + 1)
    # An unknown word is never replaced, so it has no spacing to hand on.
    in_place &= (origins > 0) & (kept | (tf.gather(source_ids, replaced, batch_dims=1) != UNK_ID))
    spaces = tf.where(in_place, _space_of(written), _usual_space(words, source_words))
    words = tf.where(kept | (output_ids > UNK_ID), spaces + words, "")

    lost = tf.equal(source_ids, UNK_ID) & ~tf.reduce_any(same, axis=1)  # [B, S]
    # A lost word goes after the rest of its run, or else after the words that come from before it.
    earlier = origins[:, :, None] < (tf.range(tf.shape(source_ids)[1]) - in_source_run)[:, None]
    last_unknown = tf.cumsum(tf.cast(tf.equal(output_ids, UNK_ID), tf.int32), 1, reverse=True) > 0
    lost_places = tf.reduce_sum(tf.cast(earlier | last_unknown[..., None], tf.int32), axis=1)
    places = tf.broadcast_to(tf.range(tf.shape(output_ids)[1]), tf.shape(output_ids))
    run_ends = tf.reduce_max(tf.where(same_run, places[..., None] + 1, 0), axis=1)
    lost_places = tf.where(run_ends > 0, run_ends, lost_places)
    # One that comes back beside its old neighbour, as "45" after "$", keeps the space it had.
    neighbours = tf.pad(tf.where(kept, origins + 1, -1), [[0, 0], [1, 0]], constant_values=-1)
    after_kept = tf.gather(neighbours, lost_places, batch_dims=1) == tf.range(tf.shape(lost)[1])
    after_lost = tf.pad(lost, [[0, 0], [1, 0]])[:, :-1]
    spaced = " " + tf.strings.regex_replace(source_words, SPACE, "")
    lost_words = tf.where(lost, tf.where(after_kept | after_lost, source_words, spaced), "")
    order = tf.argsort(tf.concat([lost_places, places], axis=1), stable=True)
    ordered = tf.gather(tf.concat([lost_words, words], axis=1), order, batch_dims=1)
    text = tf.strings.regex_replace(tf.strings.reduce_join(ordered, axis=1), f"^{SPACE}+", "")
    return _space_of(source_words[:, 0]) + text


def _is_word(tokens: tf.Tensor) -> tf.Tensor:
    starts_like_one = tf.strings.regex_full_match(tokens, r"[\pL\pN_].*")
    return starts_like_one & ~tf.strings.regex_full_match(tokens, CLITIC)


def _space_of(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(words, r"[^\s\pZ]+", "")


def _one_for_one(
    source_words: tf.Tensor, source_ids: tf.Tensor, output_ids: tf.Tensor
) -> tf.Tensor:
    """`[B, 1]`: whether each unknown word can be matched on its own."""
    unknown = tf.equal(source_ids, UNK_ID)
    joined = unknown[:, 1:] & unknown[:, :-1] & tf.equal(_space_of(source_words[:, 1:]), "")
    given, written = (
        tf.math.count_nonzero(tf.equal(ids, UNK_ID), axis=1) for ids in (source_ids, output_ids)
    )
    return (tf.equal(given, written) & ~tf.reduce_any(joined, axis=1))[:, None]


def _numbered(ids: tf.Tensor, by_word: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`ids` with -k for the k-th run of unknowns, and each token's place in its run."""
    unknown, steps = tf.equal(ids, UNK_ID), tf.range(tf.shape(ids)[1])
    begins = unknown & (by_word | ~tf.pad(unknown, [[0, 0], [1, 0]])[:, :-1])
    runs = tf.where(unknown, -tf.cumsum(tf.cast(begins, tf.int32), axis=1), ids)
    earlier = tf.equal(runs[:, :, None], runs[:, None]) & (steps < steps[:, None])
    return runs, tf.reduce_sum(tf.cast(earlier & unknown[..., None], tf.int32), axis=2)


def _origins(same: tf.Tensor) -> tf.Tensor:
    """The source position of each output word; a new word continues from the word before it.

    Of several equal source words, the one with the same neighbours wins, and then the nearest.
    """
    steps, positions = tf.range(tf.shape(same)[1]), tf.range(tf.shape(same)[2])
    padded = tf.pad(tf.cast(same, tf.float32), [[0, 0], [1, 1], [1, 1]])
    distance = tf.cast(tf.abs(steps[:, None] - positions), tf.float32)
    fit = padded[:, :-2, :-2] + padded[:, 2:, 2:] + 1 / (2 + distance)
    best = tf.argmax(tf.where(same, fit, 0.0), axis=2, output_type=tf.int32)
    kept_steps = tf.where(tf.reduce_any(same, axis=2), steps, -1)
    latest = tf.reduce_max(tf.where(steps <= steps[:, None], kept_steps[:, None], -1), axis=2)
    anchors = tf.where(latest < 0, -1, tf.gather(best, tf.maximum(latest, 0), batch_dims=1))
    return anchors + steps - latest


def _with_case_of(models: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    shape = tf_text.WordShape
    upper = tf.strings.upper(words, "utf-8")
    title = tf.strings.regex_replace(upper, r"^(.).*", r"\1") + tf.strings.regex_replace(
        words, r"^.", "", replace_global=False
    )
    several_letters = tf.strings.length(models, "UTF8_CHAR") > 1
    shouted = tf_text.wordshape(models, shape.IS_UPPERCASE) & several_letters
    capitalised = tf_text.wordshape(models, shape.HAS_TITLE_CASE)
    return tf.where(shouted, upper, tf.where(capitalised, title, words))


def _usual_space(words: tf.Tensor, source_words: tf.Tensor) -> tf.Tensor:
    """The space before a word that has no place in the source, by the source's own habit."""

    def source_has(pattern: str) -> tf.Tensor:
        return tf.reduce_any(tf.strings.regex_full_match(source_words, pattern), 1, keepdims=True)

    raw = source_has(rf"{_ATTACHED}|{SPACE}*\p{{Lu}}.*")
    tokenised = source_has(rf"{SPACE}+(?:{_ATTACHED})")
    attached = tf.strings.regex_full_match(words, _ATTACHED) & raw & ~tokenised
    spaced_script = source_has(rf"{SPACE}+{_UNSPACED_SCRIPT}")
    unspaced = tf.strings.regex_full_match(words, _UNSPACED_SCRIPT) & ~spaced_script
    return tf.where(attached | unspaced, "", " ")
