"""Repairing English contractions when a rewrite separates "n't" or "'re" from its word."""

import tensorflow as tf

from tf_debleu.text.patterns import matches
from tf_debleu.text.rows import following, previous

_PRONOUNS = "i|you|he|she|it|we|they|that|there|who|what"
_VERBS = "do|does|did|is|are|was|were|has|have|had|could|should|would|must|might|need|ought"
# "can't" is split into "ca" and "n't". Each such stem, and its full word.
_STEMS = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
# Each clitic's full word, and the words that it can attach to.
_CLITICS = {
    "n't": ("not", "|".join([_VERBS, *_STEMS])),
    "'m": ("am", "i"),
    "'re": ("are", "you|we|they|who|what|there"),
    "'ve": ("have", "i|you|we|they|who|could|should|would|must|might"),
    "'ll": ("will", _PRONOUNS),
    "'d": ("would", f"{_PRONOUNS}|how|where|why"),
    "'s": ("is", r"[\pL\pN][^']*"),
}


def spelled_out(words: tf.Tensor, source_words: tf.Tensor) -> tf.Tensor:
    """Lower-case `words` `[B, T]`, with "to" "'re" as "to" "are", and a lone "ca" as "can"."""
    after = following(words, "")
    pairs, source_pairs = (previous(side, "") + " " + side for side in (words, source_words))
    is_fine = tf.reduce_any(pairs[..., None] == source_pairs[:, None], axis=2)
    is_fine |= matches(pairs, "|".join(f"(?:{on}) {c}" for c, (_, on) in _CLITICS.items()))
    # "AI" and "ca" are words too, so only one that the source had before "n't" is a stem.
    was_stem = tf.reduce_any((words + " n't")[..., None] == source_pairs[:, None], axis=2)
    wrong = tf.where(matches(words, "|".join(_STEMS)), was_stem & (after != "n't"), ~is_fine)

    whole = _STEMS | {clitic: word for clitic, (word, _) in _CLITICS.items()}
    found = wrong[..., None] & (words[..., None] == tf.constant([*whole]))
    replacements = tf.gather(tf.constant([*whole.values()]), tf.argmax(found, axis=2))
    return tf.where(tf.reduce_any(found, axis=2), replacements, words)
