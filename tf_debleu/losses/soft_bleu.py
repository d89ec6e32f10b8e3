"""BLEU with probabilities in the place of counts."""

import keras
import tensorflow as tf

from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.bleu import log_bleu
from tf_debleu.losses.ngrams import Comparison, log_clipped_counts
from tf_debleu.losses.pooling import Pooling


@keras.saving.register_keras_serializable("tf_debleu")
class SoftBLEULoss(SequenceLoss):
    """`DEBLEULoss`, with its arguments, but with matches `O_n = sum_g min(sum_t q_t(g), C(g))`.

    Clipping the expected count overrates the expected clipped count: a word spread thinly over
    many steps earns a full match.

    The idea is that of Casas et al. (2018). The formula is ours, not theirs.
    """

    def score(self, comparison: Comparison, pooling: Pooling) -> tf.Tensor:
        return -log_bleu(comparison, pooling, log_clipped_counts, self.weights, self.epsilon)
