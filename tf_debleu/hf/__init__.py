"""BLEU training for `transformers` models. This folder is plain PyTorch, and never imports Keras.

Keras has one backend for a whole process, set before it is imported. Without it, the trainer
works whatever that is, and leaves it alone for the rest of the package.
"""

from tf_debleu.hf.loss import LinearDEBLEULoss
from tf_debleu.hf.reward import bleu_reward
from tf_debleu.hf.trainer import DEBLEUTrainer

__all__ = ["DEBLEUTrainer", "LinearDEBLEULoss", "bleu_reward"]
