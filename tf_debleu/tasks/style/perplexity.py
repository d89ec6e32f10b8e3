"""A trigram language model, whose perplexity measures the fluency of rewrites."""

import numpy as np
import tensorflow as tf

from tf_debleu.text.vocabulary import BOS_ID, EOS_ID

_ORDER = 3
_DISCOUNT = 0.75


class TrigramModel:
    """Interpolated Kneser-Ney (Chen and Goodman 1999), over sentences of ids without EOS."""

    def __init__(self, sentences: tf.RaggedTensor, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        # Sorted n-grams with their running counts, from the highest order down. A lower order
        # counts the distinct words that come before an n-gram.
        self._levels = []
        ngrams = self._trigrams(sentences)
        for order in range(_ORDER, 0, -1):
            ngrams, counts = np.unique(ngrams % vocabulary_size**order, return_counts=True)
            self._levels.append((ngrams, np.concatenate([[0], counts.cumsum()])))

    def probabilities(self, sentences: tf.RaggedTensor) -> np.ndarray:
        """The probability of each word and of each sentence's end, in one flat array."""
        trigrams = self._trigrams(sentences)
        probs = np.full(len(trigrams), 1 / self._size)
        for order, (known, running) in enumerate(reversed(self._levels), start=1):
            ngrams = trigrams % self._size**order
            context = ngrams - ngrams % self._size
            first, last, start, end = np.searchsorted(
                known, [context, context + self._size, ngrams, ngrams + 1]
            )
            total, count = running[last] - running[first], running[end] - running[start]
            mass = np.maximum(count - _DISCOUNT, 0) + _DISCOUNT * (last - first) * probs
            probs = np.where(total > 0, mass / np.maximum(total, 1), probs)
        return probs

    def perplexity(self, sentences: tf.RaggedTensor) -> float:
        return float(np.exp(-np.log(self.probabilities(sentences)).mean()))

    def _trigrams(self, sentences: tf.RaggedTensor) -> np.ndarray:
        """Each trigram as one number, whose digits in base V are its ids."""
        ids, splits = sentences.values.numpy().astype(np.int64), sentences.row_splits.numpy()
        between = np.tile([EOS_ID, BOS_ID, BOS_ID], len(splits))
        text = np.insert(ids, np.repeat(splits, 3), between)[1:]
        trigrams = (text[:-2] * self._size + text[1:-1]) * self._size + text[2:]
        return trigrams[text[2:] != BOS_ID]
