"""Fine-tuning someone else's decoder under teacher masks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.decoding import feeds
from tf_debleu.decoding.unroll import unroll
from tf_debleu.errors import InputError
from tf_debleu.layers.embedding import embed_tokens
from tf_debleu.settings.common import parse_masks

Start = Callable[[Any, tf.Tensor], tuple[tf.Tensor, Any]]
Step = Callable[[tf.Tensor, tf.Tensor, Any], tuple[tf.Tensor, Any]]


class TeacherMaskTuner(keras.Model):
    """Trains `model` on its own soft decode. Compile it with a loss that takes probabilities.

    `fit(inputs, target_ids)` decodes as many steps as `target_ids` `[B, T]` has, and scores the
    probabilities `[B, T, V]` that were fed back. `evaluate` does the same with no mask.

    Args:
        model: holds the weights to train. They change in place, so save `model` afterwards.
        embedding: the `keras.layers.Embedding` through which the decoder reads tokens.
        start: `(inputs, steps) -> (first_ids [B], state)`. `state` is any nest of tensors.
        step: `(embeddings [B, E], t, state) -> (logits [B, V], state)`. `state` keeps its shapes.
        mask: `"unmasked:masked"`. It can be set again between calls of `fit`, or by a callback.
        temperature: of the softmax that makes each soft token.
        seed: of the mask's random shifts.
    """

    def __init__(
        self,
        model: keras.Layer,
        embedding: keras.layers.Embedding,
        start: Start,
        step: Step,
        *,
        mask: str = "2:2",
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if not model.built:
            raise InputError("The model has no weights yet. Train it, or call it once, first.")
        if not temperature > 0:
            raise InputError(f"temperature is {temperature}. Give more than 0.")
        self.model = model
        self._decoder = _OwnDecoder(embedding, start, step)
        self._temperature = temperature
        self._seeds = keras.random.SeedGenerator(seed)
        # A variable, because `fit` would not notice a change to a Python number.
        self._pattern = self.add_weight((2,), "zeros", "int32", trainable=False, name="pattern")
        self.mask = mask
        self.built = True

    @property
    def mask(self) -> str:
        return ":".join(map(str, self._pattern.numpy()))

    @mask.setter
    def mask(self, mask: str) -> None:
        first, *others = parse_masks(mask)
        if others:
            raise InputError(f"mask is {mask!r}. Give one mask, and set the next after `fit`.")
        self._pattern.assign(list(first))

    def call(self, batch: tuple[Any, tf.Tensor], training: bool = False) -> tf.Tensor:
        inputs, target_ids = batch[0], tf.cast(batch[1], tf.int32)
        feed = feeds.softmax(self._temperature)
        if training:
            unmasked, masked = tf.unstack(tf.convert_to_tensor(self._pattern))
            seed = tf.cast(self._seeds.next(), tf.int64)
            use_gold = feeds.teacher_mask(unmasked, masked, tf.shape(target_ids), seed)
            feed = feeds.with_gold(feed, target_ids, use_gold)
        steps = tf.shape(target_ids)[1]
        first_ids, state = self._decoder.begin(inputs, steps)
        return unroll(
            self._decoder, state, feed, steps, first_ids=tf.cast(first_ids, tf.int32)
        ).tokens

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().train_step(_with_targets_as_input(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().test_step(_with_targets_as_input(data))


def _with_targets_as_input(data: Any) -> Any:
    inputs, target_ids, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
    return keras.utils.pack_x_y_sample_weight((inputs, target_ids), target_ids, sample_weight)


class _OwnHead(NamedTuple):
    """The user's step gives logits already."""

    vocabulary_size: int

    def logits(self, features: tf.Tensor) -> tf.Tensor:
        return tf.cast(features, tf.float32)


class _OwnDecoder:
    """The user's two functions, as much of a `contracts.Decoder` as `unroll` needs."""

    def __init__(self, embedding: keras.layers.Embedding, start: Start, step: Step) -> None:
        self._embedding, self.begin, self._step = embedding, start, step
        self.head = _OwnHead(embedding.input_dim)

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        table = tf.cast(self._embedding.embeddings, self._embedding.compute_dtype)
        return embed_tokens(table, tokens)

    def start(self, state: Any, max_steps: tf.Tensor) -> tuple[None, Any]:
        return None, state

    def stepper(self, *, training: bool) -> Any:
        return self._take_step

    def _take_step(
        self, inputs: tf.Tensor, t: tf.Tensor, memory: None, state: Any
    ) -> tuple[tf.Tensor, Any, tf.Tensor]:
        logits, next_state = self._step(inputs, t, state)
        # Keras cells take a tuple and return a list.
        next_state = tf.nest.pack_sequence_as(state, tf.nest.flatten(next_state))
        no_attention = tf.zeros([tf.shape(inputs)[0], 1])
        return logits, next_state, no_attention
