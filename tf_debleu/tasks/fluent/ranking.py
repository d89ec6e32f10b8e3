"""What the candidate rewrites of a sentence are ranked by."""

from collections.abc import Mapping

import tensorflow as tf

from tf_debleu.tasks.fluent.model import FluentModel
from tf_debleu.tasks.style.words import Spelling

# Fitted to model-labelled rewrites of Yelp's dev sentences. A run stores the ones it began with.
WEIGHTS = {
    "search": 1.0,  # the beam's score, which includes the n-gram guide's penalty
    "guidance": -0.6,  # That penalty finds good candidates but ranks them poorly.
    "style_odds": 2.0,  # the critic's log-odds of the wanted style, averaged over tokens
    "unchanged": -20.0,  # for a copy, how much likelier another style is
    "dropped": -3.5,  # the source's tokens that are `lost`, beyond what a shorter style must lose
    "repeats": -7.0,  # as in "rude and rude"
}
MEASURES = ("style", "style_odds", "unchanged", "fluency", "lost", "dropped", "added", "content")
_OF_STYLE = ("style", "style_odds", "unchanged")
# The log-odds that a rewrite is acceptable are a line in its total under these weights.
_OF_CONFIDENCE, _SLOPE, _INTERCEPT = WEIGHTS | {"dropped": 0.0, "lost": -1.0}, 0.29, 0.75
_SHORTEST_REPEAT = 4  # in characters, since words like "the" may well come twice


def totals(
    features: Mapping[str, tf.Tensor], weights: Mapping[str, float], style_scale: tf.Tensor | float
) -> tf.Tensor:
    return tf.add_n(
        [
            weights.get(name, 0.0) * value * (style_scale if name in _OF_STYLE else 1.0)
            for name, value in features.items()
        ]
    )


def confidences(features: Mapping[str, tf.Tensor]) -> tf.Tensor:
    return tf.sigmoid(_INTERCEPT + _SLOPE * totals(features, _OF_CONFIDENCE, 1.0))


def measures(
    model: FluentModel, source_ids: tf.Tensor, ids: tf.Tensor, labels: tf.Tensor, is_copy: tf.Tensor
) -> dict[str, tf.Tensor]:
    """The `MEASURES` `[B]` of one rewrite `[B, T]` of each source."""
    special = model.source.special
    ids = ids[:, : tf.maximum(tf.reduce_max(special.token_count(ids)), 1)]
    verdict = model.criticise(model.encode(ids, training=False))
    styles = verdict.styles()
    style, odds = (tf.gather(x, labels, batch_dims=1) for x in (styles, verdict.style_odds()))
    likeliest = tf.reduce_max(styles, axis=1)
    # As in BERTScore, each token is matched to its most similar one in the other sentence.
    similarity = tf.matmul(*map(model.token_vectors, (source_ids, ids)), transpose_b=True)
    source_mask, mask = special.token_mask(source_ids), special.token_mask(ids)
    similarity = tf.where(source_mask[..., None] & mask[:, None], tf.nn.relu(similarity), 0.0)
    before, after = (tf.cast(special.token_count(x), tf.float32) for x in (source_ids, ids))
    kept, matched = (tf.reduce_sum(tf.reduce_max(similarity, axis), 1) for axis in (2, 1))
    return {
        "style": style,
        "style_odds": odds,
        "unchanged": tf.where(is_copy, tf.exp(likeliest) - tf.exp(style), 0.0),
        "fluency": tf.math.log_sigmoid(verdict.naturalness),
        "lost": before - kept,  # a soft count
        "dropped": tf.nn.relu(before * (1 - model.ngrams.shortening(model.traits(labels))) - kept),
        "added": after - matched,
        "content": (kept + matched) / (before + after),
    }


def new_repeats(
    spelling: Spelling, sources: tf.RaggedTensor, outputs: tf.RaggedTensor
) -> tf.Tensor:
    """`[B]`: how many more words each output repeats than its source does."""

    def repeats(words: tf.RaggedTensor) -> tf.Tensor:
        forms = spelling.lookup_form(words).to_tensor("")
        places = tf.range(tf.shape(forms)[1])
        seen = tf.reduce_any((forms[..., None] == forms[:, None]) & (places < places[:, None]), 2)
        is_long = tf.strings.length(forms, "UTF8_CHAR") >= _SHORTEST_REPEAT
        return tf.reduce_sum(tf.cast(seen & is_long, tf.float32), axis=1)

    return tf.nn.relu(repeats(outputs) - repeats(sources))
