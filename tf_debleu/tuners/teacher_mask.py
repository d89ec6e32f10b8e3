"""Fine-tuning a user's decoder on its soft decode."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.config.soft_decode import SoftDecodeConfig, parse_masks
from tf_debleu.errors import InputError
from tf_debleu.losses.backends.on_tensorflow import known_probabilities
from tf_debleu.losses.soft_decode import EXTRA_STEPS
from tf_debleu.losses.targets import IGNORED_ID
from tf_debleu.models.own_decoder import Start, Step
from tf_debleu.objectives.soft_decode import soft_decode
from tf_debleu.tensors.shortlist import Shortlist
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.tuners.base import Tuner


@dataclasses.dataclass(frozen=True, kw_only=True)
class _TunerConfig(SoftDecodeConfig):
    top_k: int = 0  # Unlike the flag, it has no upper limit.


class TeacherMaskTuner(Tuner):
    """Trains `model` on its own soft decode. Compile it with a loss that takes probabilities.

    `fit(inputs, target_ids)` decodes as many steps as `target_ids` `[B, T]` has, and scores the
    probabilities `[B, T, V]` that were fed back. `evaluate` does the same with no mask. Of several
    references `[B, R, T]`, all are scored and the first is the teacher.

    Args:
        model: holds the weights to train. They change in place, so save `model` afterwards.
            A keras-hub T5, BART or GPT-2 needs none of the next three.
        embedding: the `keras.layers.Embedding` through which the decoder reads tokens.
        start: `(inputs, steps) -> (first_ids [B], state)`. `state` is any nest of tensors.
        step: `(embeddings [B, E], t, state) -> (logits [B, V], state)`. `state` keeps its shapes.
        mask: `"unmasked:masked"`. It can be set again between calls of `fit`, or by a callback.
        temperature: of the softmax that makes each soft token.
        seed: of the mask's random shifts.
        top_k: cuts each soft token to this many entries, the teacher's among them. 0 keeps all.
        feedback_gradient: whether the gradient passes through the tokens that are fed back.
        free_length: decodes a few extra steps, and leaves it to the model where to end. The loss
            needs an `eos_id`.
    """

    def __init__(
        self,
        model: keras.Layer,
        embedding: keras.layers.Embedding | None = None,
        start: Start | None = None,
        step: Step | None = None,
        *,
        mask: str = "2:2",
        temperature: float = 1.0,
        seed: int | None = None,
        top_k: int = 0,
        feedback_gradient: bool = True,
        free_length: bool = False,
    ) -> None:
        super().__init__(model, embedding, start, step, temperature, seed)
        if top_k < 0 or top_k == 1 or top_k % 1:
            raise InputError(f"top_k is {top_k}. Give a whole number of 2 or more, or 0 for all.")
        self._config = _TunerConfig(
            temperature=temperature,
            top_k=int(top_k),
            feedback_gradient=feedback_gradient,
            free_length=bool(free_length),
        )
        # A variable, so that a traced `fit` sees a new mask. It is float32 because TensorFlow
        # keeps int32 variables on the CPU, where XLA for a GPU cannot read them.
        self._pattern = self.add_weight(
            (2,), "zeros", "float32", trainable=False, autocast=False, name="pattern"
        )
        self.mask = mask
        self.built = True

    @property
    def mask(self) -> str:
        return ":".join(str(int(steps)) for steps in self._pattern.numpy())

    @mask.setter
    def mask(self, mask: str) -> None:
        first, *others = parse_masks(mask)
        if others:
            raise InputError(f"mask is {mask!r}. Give one mask, and set the next after `fit`.")
        self._pattern.assign(list(map(float, first)))

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        if self._config.free_length and self._id_of_loss("eos_id") is None:
            raise InputError("free_length needs the end token. Give the loss an eos_id.")

    def call(self, batch: tuple[Any, tf.Tensor], training: bool = False) -> tf.Tensor:
        gold_ids, special = self._teacher(tf.cast(batch[1], tf.int32))
        steps = tf.shape(gold_ids)[1] + EXTRA_STEPS * self._config.free_length
        decoder, encoded = self._begin(batch[0], steps, special, training)
        mask, seed = {}, tf.zeros([2], tf.int64)
        if training:
            unmasked, masked = tf.unstack(tf.convert_to_tensor(self._pattern))
            mask, seed = {"unmasked": unmasked, "masked": masked}, self._next_seed()
        tokens = soft_decode(
            decoder, encoded, gold_ids, mask, self._config, seed, training=training
        )
        if isinstance(tokens, Shortlist):
            tokens = _dense_probs(tokens, decoder.head.vocabulary_size)
        return known_probabilities(tokens)

    def _teacher(self, target_ids: tf.Tensor) -> tuple[tf.Tensor, SpecialIds]:
        """The teacher's ids, and special ids whose `pad` marks the steps that it leaves out."""
        pad_id, eos_id = self._id_of_loss("pad_id"), self._id_of_loss("eos_id")
        special = SpecialIds(IGNORED_ID, IGNORED_ID, eos_id or 0, IGNORED_ID)
        if len(target_ids.shape) == 3:
            target_ids = target_ids[:, 0]
        elif not (self._config.top_k or self._config.free_length):
            return target_ids, special
        # A shortlist looks up the teacher's padding too, so it must be an id in the vocabulary.
        filler = special.end if self._config.free_length else max(pad_id or 0, 0)
        is_padding = (target_ids < 0) | (pad_id is not None and target_ids == pad_id)
        return tf.where(is_padding, filler, target_ids), special._replace(pad=filler)

    def _id_of_loss(self, name: str) -> int | None:
        return getattr(getattr(self, "loss", None), name, None)

    def _consumes_weights(self, mark_padding: bool) -> bool:
        # A loss reads zeros in `sample_weight` as steps that the output lacks. With `free_length`
        # they mark only the targets' padding, since the output may be longer than the target.
        return mark_padding and self._config.free_length


def _dense_probs(tokens: Shortlist, vocabulary_size: int) -> tf.Tensor:
    """Expands shortlists to `[B, T, V]`, which any loss and metric can read."""
    rows, steps, _ = tf.unstack(tf.shape(tokens.ids, tf.int64), 3)
    row_starts = tf.reshape(tf.range(rows * steps) * vocabulary_size, [rows, steps, 1])
    places = (row_starts + tf.cast(tokens.ids, tf.int64))[..., None]
    flat = tf.scatter_nd(places, tokens.values, [rows * steps * vocabulary_size])
    return tf.reshape(flat, [rows, steps, vocabulary_size])
