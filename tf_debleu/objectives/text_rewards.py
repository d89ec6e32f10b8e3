"""Rewards that read text: chrF and ROUGE-L inside the graph, and a user's own function."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from tf_debleu import registry
from tf_debleu.errors import InputError
from tf_debleu.text.tokenizer import Tokenizer

RewardFunction = Callable[[list[str], list[list[str]]], Any]

_CHARACTER_ORDERS = 6
_RECALL_WEIGHT = 2.0
_CODE_POINTS = 0x110000


@dataclasses.dataclass(frozen=True)
class TextReward:
    """`score` maps outputs `[B]` and their references `[B, None]` to `[B]`."""

    score: Callable[[tf.Tensor, tf.RaggedTensor], tf.Tensor]

    def __call__(self, ids: tf.Tensor, reference_ids: tf.Tensor, tokenizer: Tokenizer) -> tf.Tensor:
        special = tokenizer.special
        outputs, references = (
            tf.strings.strip(tokenizer.decode(special.cut_at_end(x))) for x in (ids, reference_ids)
        )
        is_reference = tf.reduce_any(tf.equal(reference_ids, special.end), axis=2)
        return self.score(outputs, tf.ragged.boolean_mask(references, is_reference))

    def of_lines(self, outputs: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
        return self.score(tf.constant(outputs), tf.ragged.constant(references)).numpy()


def _best_reference(score: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> TextReward:
    def best(outputs: tf.Tensor, references: tf.RaggedTensor) -> tf.Tensor:
        rows = references.value_rowids()
        scores = score(tf.gather(outputs, rows), references.values)
        return tf.math.unsorted_segment_max(scores, rows, tf.size(outputs))

    return TextReward(best)


@_best_reference
def chrf(outputs: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """sacrebleu's sentence chrF (Popović 2015), from 0 to 1."""
    count = tf.size(outputs, tf.int64)
    unspaced = tf.strings.regex_replace(tf.concat([outputs, references], 0), r"[\s\pZ]", "")
    text = tf.strings.unicode_decode(unspaced, "UTF-8")
    sides, pairs = text.value_rowids() // count, text.value_rowids() % count
    characters = tf.cast(text.values, tf.int64)
    left = tf.gather(text.row_limits(), text.value_rowids()) - tf.range(tf.size(pairs, tf.int64))

    # An n-gram's number comes from its (n-1)-gram's and its last character, so the work is linear.
    numbers, orders = pairs, []
    for shift in range(_CHARACTER_ORDERS):
        last = tf.pad(characters, [[0, shift]])[shift:]
        kinds, numbers = tf.unique(numbers * _CODE_POINTS + last, tf.int64)
        on_side = tf.one_hot(tf.where(left > shift, sides, -1), 2)
        counts = tf.math.unsorted_segment_sum(on_side, numbers, tf.size(kinds))
        shares = tf.math.divide_no_nan(tf.reduce_min(counts, 1, keepdims=True), counts)
        matched = on_side * tf.gather(shares, numbers)
        orders.append(tf.math.unsorted_segment_sum(tf.stack([matched, on_side], 1), pairs, count))
    matches, totals = tf.unstack(tf.stack(orders), 2, axis=2)  # [orders, B, sides]
    used = tf.reduce_sum(tf.sign(tf.reduce_min(totals, 2, keepdims=True)), 0)
    means = tf.math.divide_no_nan(tf.reduce_sum(tf.math.divide_no_nan(matches, totals), 0), used)
    (precision, recall), weight = tf.unstack(means, 2, axis=1), _RECALL_WEIGHT**2
    return tf.math.divide_no_nan((1 + weight) * precision * recall, weight * precision + recall)


@_best_reference
def rouge_l(outputs: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """The F-measure of rouge-score (Lin 2004), with no stemming, on the letters of any script."""

    def words(text: tf.Tensor) -> tf.RaggedTensor:
        lower = tf.strings.lower(text, "utf-8")
        return tf.strings.split(tf.strings.regex_replace(lower, r"[^\pL\pM\pN]+", " "))

    scores = tf_text.metrics.rouge_l(words(outputs), words(references)).f_measure
    return tf.where(tf.math.is_finite(scores), scores, 0.0)


class OwnReward:
    """A user's function of `outputs` and `references`: the only call from a graph into Python."""

    def __init__(self, function: RewardFunction) -> None:
        self._function = function
        self._failure: Exception | None = None
        self.reward = TextReward(self._in_graph)

    def checked(self, outputs: list[str], references: list[list[str]]) -> np.ndarray:
        given = self._function(outputs, references)
        with contextlib.suppress(TypeError, ValueError):
            scores = np.asarray(given, np.float32)
            if scores.shape == (len(outputs),) and np.isfinite(scores).all():
                return scores
        raise InputError(
            f"The reward gave {given!r:.60} for {len(outputs)} outputs. "
            "Return a list with one finite number for each."
        )

    @contextlib.contextmanager
    def own_errors(self) -> Iterator[None]:
        """Raises what the function raised, rather than TensorFlow's wrapper of it."""
        try:
            yield
        except tf.errors.OpError:
            if self._failure:
                raise self._failure from None
            raise

    def _in_graph(self, outputs: tf.Tensor, references: tf.RaggedTensor) -> tf.Tensor:
        parts = [outputs, references.values, references.row_splits]
        return tf.reshape(tf.numpy_function(self._on_bytes, parts, tf.float32), tf.shape(outputs))

    def _on_bytes(self, outputs: Any, references: Any, splits: Any) -> np.ndarray:
        # A sample of byte pairs may stop inside a character.
        texts, flat = ([x.decode(errors="replace") for x in side] for side in (outputs, references))
        try:
            nested = [flat[start:end] for start, end in itertools.pairwise(splits)]
            return self.checked(texts, nested) if texts else np.zeros(0, np.float32)
        except Exception as error:
            self._failure = error
            raise


def find_reward(reward: str | RewardFunction) -> tuple[Any, Callable[[], Any]]:
    """Returns the reward, and a context to train in that re-raises a user's function's errors."""
    if callable(reward):
        own = OwnReward(reward)
        return own.reward, own.own_errors
    code = registry.look_up(registry.REWARDS, reward, "reward")
    return registry.imported(code), contextlib.nullcontext
