"""Restoring a source's capitals and spacing in its rewrite, and checking what the rewrite kept."""

import functools

import tensorflow as tf

from tf_debleu.tasks.style.surface import restore_surface
from tf_debleu.tasks.style.words import KEPT_WHOLE, WordTokenizer
from tf_debleu.text.patterns import CLITIC, SPACE, contains, is_wordless, matches_in
from tf_debleu.text.rows import padded, paired
from tf_debleu.text.vocabulary import LEARNED_IDS, SPECIAL_TOKENS, UNK_ID

_CAPITALISED = rf"{SPACE}*\p{{Lu}}\p{{Ll}}+"


def keeps_names(
    words: WordTokenizer, sources: tf.RaggedTensor, outputs: tf.RaggedTensor
) -> tf.Tensor:
    """`[B]`: whether the output keeps every number, and every unknown word with a capital."""
    written = sources.to_tensor("")
    unknown = tf.equal(words.ids(sources).to_tensor(), UNK_ID)
    is_name = unknown & tf.strings.regex_full_match(written, r".*\p{Lu}.*")
    wanted = is_name | tf.strings.regex_full_match(written, r".*\pN.*")
    before, after = (words.spelling.lookup_form(side).to_tensor("") for side in (sources, outputs))
    return tf.reduce_all(~wanted | tf.reduce_any(before[..., None] == after[:, None], 2), 1)


def respelled(
    words: WordTokenizer, sources: tf.RaggedTensor, outputs: tf.RaggedTensor, detached_clitics: bool
) -> tf.Tensor:
    """The text `[B]` of `outputs`, with the capitals and spacing of `sources`.

    `detached_clitics` says whether the corpus writes "was n't". It settles how to write a
    contraction when the source is tokenised and has none to go by.
    """
    # Moses writes "don 't", which splits into other words than the rewrite's "don't".
    typed, apart = tf.strings.reduce_join(sources, axis=1), r"(?i)(\pLn) (['’]t)\b"
    text = _respelled(words, words.split(tf.strings.regex_replace(typed, apart, r"\1\2")), outputs)
    like_moses = tf.strings.regex_replace(text, r"(?i)(\pL) ?(n)(['’]t)\b", r"\1\2 \3")
    text = tf.where(contains(typed, apart), like_moses, text)
    detached = rf"(\pL){SPACE}+({CLITIC})"
    if detached_clitics:
        return text
    return tf.where(
        contains(typed, detached), text, tf.strings.regex_replace(text, detached, r"\1\2")
    )


def _respelled(
    words: WordTokenizer, sources: tf.RaggedTensor, outputs: tf.RaggedTensor
) -> tf.Tensor:
    # `restore_surface` compares ids, so number the words of this batch. None is then unknown.
    sides = [words.spelling.lookup_form(side) for side in (sources, outputs)]
    forms, numbers = tf.unique(tf.concat([side.values for side in sides], axis=0))
    numbers = tf.split(numbers + len(SPECIAL_TOKENS), [tf.size(s.values) for s in sides], num=2)
    ids = [LEARNED_IDS.as_sentences(s.with_values(n)) for s, n in zip(sides, numbers, strict=True)]
    spell = functools.partial(tf.gather, tf.concat([SPECIAL_TOKENS, forms], axis=0))

    # The first capital belongs to the sentence, and must not move with its word.
    written = padded(sources)
    known = words.ids(sources).to_tensor(shape=[None, 1]) != UNK_ID
    opens = known & tf.strings.regex_full_match(written[:, :1], _CAPITALISED)
    spelling, source = words.spelling, tf.strings.reduce_join(written, axis=1)
    lower = spelling.casing.lower(written[:, :1])
    opens &= spelling.casing.capitalised(lower) == written[:, :1]
    first = tf.where(opens, lower, written[:, :1])
    text = restore_surface(spelling, spell, tf.concat([first, written[:, 1:]], axis=1), *ids)
    text = tf.where(
        contains(source, rf"^{SPACE}*\p{{Lu}}"), spelling.casing.capitalised(text), text
    )

    capital_i = contains(source, r"\p{Lu}") & ~contains(source, r"\bi\b")
    return tf.where(capital_i, tf.strings.regex_replace(text, r" i( |['’]|$)", r" I\1"), text)


def keeps_verbatim(sources: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    """`[B]`: whether each span and price is kept. A wordless line must not change."""
    spans, rows = matches_in(sources, KEPT_WHOLE)
    lost = tf.cast(paired(spans, rows, *matches_in(outputs, KEPT_WHOLE)) < 0, tf.int32)
    keeps_all = tf.math.unsorted_segment_sum(lost, rows, tf.size(sources)) == 0
    return tf.where(is_wordless(sources), sources == outputs, keeps_all)
