"""DEBLEU from one teacher-forced pass, which costs about as much as cross-entropy."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_debleu.decoding.contracts import Batch, Decoder
from tf_debleu.decoding.unroll import forced_features
from tf_debleu.losses import ngrams
from tf_debleu.losses.bleu import debleu
from tf_debleu.losses.pooling import replica_share
from tf_debleu.losses.soft_decode import fixed_length_targets
from tf_debleu.objectives.shares import share_of_mean
from tf_debleu.tensors.special_ids import SpecialIds


def all_references(batch: Batch, special: SpecialIds) -> tf.Tensor:
    """`[B, R, J]`: each row's own target, then the other references of its source."""
    parts = [batch.target_ids[:, None], batch.other_target_ids]
    if parts[1].shape[1] == 0:
        return parts[0]
    width = tf.maximum(*(tf.shape(part)[2] for part in parts))
    return tf.concat([special.widened(part, width) for part in parts], axis=1)


def forced_debleu(
    decoder: Decoder,
    encoded: Any,
    batch: Batch,
    *,
    temperature: float,
    order_weights: Sequence[float],
    cross_entropy_weight: float,
    smoothing: float = 0.0,
) -> tf.Tensor:
    """This replica's share of DEBLEU and cross-entropy, from the same logits, with dropout.

        L = -sum_n w_n log p_n(softmax(logits / temperature)) + cross_entropy_weight * CE(logits)

    The output has the target's length, so the end token counts as a word and there is no brevity
    penalty. The precisions `p_n` are pooled over the global batch, against all references.
    """
    special, mask = decoder.special, decoder.special.token_mask(batch.target_ids)
    features = forced_features(decoder, encoded, batch.target_ids, training=True)
    references = all_references(batch, special)
    targets = fixed_length_targets(references, features, special.pad, special.end)
    ids = ngrams.ids_to_score(targets, None)  # [B, R J], beginning with the target.
    log_probs = decoder.head.log_probs_at(features, ids, mask, temperature)
    loss = debleu(ngrams.compare(targets, log_probs.sharpened, None), order_weights)
    costs = -tf.linalg.diag_part(log_probs.plain)  # [B, T]
    if smoothing:
        costs = (1 - smoothing) * costs - smoothing * log_probs.mean
    return replica_share(loss) + cross_entropy_weight * share_of_mean(costs, mask)
