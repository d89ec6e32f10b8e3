"""Differentiable losses on whole sentences. `docs/loss.md` derives them."""

from tf_debleu.losses.bag_of_ngrams import BagOfNgramsLoss
from tf_debleu.losses.base import SequenceLoss
from tf_debleu.losses.bleu import BLEULowerBoundLoss, DEBLEULoss, SoftBLEULoss
from tf_debleu.losses.eisl import EISLLoss
from tf_debleu.losses.lcs import LCSLoss

SEQUENCE_LOSSES: dict[str, type[SequenceLoss]] = {
    "debleu": DEBLEULoss,
    "lower_bound": BLEULowerBoundLoss,
    "soft_bleu": SoftBLEULoss,
    "lcs": LCSLoss,
    "eisl": EISLLoss,
    "bag_of_ngrams": BagOfNgramsLoss,
}
