"""Reranking the VAE's beams with its classifier and its language model."""

import tensorflow as tf

from tf_debleu.decoding.beam import Hypotheses
from tf_debleu.inference.generator import StyleRequest
from tf_debleu.tasks.style_vae.model import StyleVAE
from tf_debleu.tensors.graphs import repeat_rows


def style_log_probs(model: StyleVAE, ids: tf.Tensor) -> tf.Tensor:
    return tf.nn.log_softmax(model.by_style(model.classify(ids)))


def reranked(
    model: StyleVAE,
    found: Hypotheses,
    request: StyleRequest,
    style_weight: float,
    fluency_weight: float,
) -> Hypotheses:
    rows, beams, steps = tf.unstack(tf.shape(found.ids), 3)
    ids = tf.reshape(found.ids, [rows * beams, steps])
    longest = tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))
    ids = ids[:, : tf.maximum(longest, 1)]
    labels, strengths = repeat_rows(request, beams)
    style = tf.gather(style_log_probs(model, ids), labels, batch_dims=1)
    bonuses = style_weight * strengths * style
    if lm := model.language_model:
        log_probs = lm.log_probs(lm(ids, model.traits(labels)), ids[..., None])
        real = tf.cast(model.target.special.token_mask(ids), tf.float32)
        fluency = tf.reduce_sum(real * log_probs[..., 0], 1) / tf.reduce_sum(real, 1)
        bonuses += fluency_weight * fluency
    scores = found.scores + tf.reshape(bonuses, [rows, beams])
    return found._replace(scores=scores).best(beams)[0]
