"""What the tuners share: a user's decoder, trained through Keras's own `fit`."""

import math
from typing import Any

import keras
import tensorflow as tf

from tf_debleu.decoding.contracts import Prompted
from tf_debleu.decoding.feeds import derive_seed
from tf_debleu.errors import InputError
from tf_debleu.layers.dropout import ByteDropout
from tf_debleu.losses.targets import IGNORED_ID
from tf_debleu.models.own_decoder import OwnDecoder, Start, Step
from tf_debleu.tensors.special_ids import SpecialIds


class Tuner(keras.Model):
    """A model whose `call` gets `(inputs, target_ids)`. See `TeacherMaskTuner` for arguments."""

    def __init__(
        self,
        model: keras.Layer,
        embedding: keras.layers.Embedding | None,
        start: Start | None,
        step: Step | None,
        temperature: float,
        seed: int | None,
    ) -> None:
        super().__init__()
        if not model.built:
            raise InputError("The model has no weights yet. Train it, or call it once, first.")
        if not 0 < temperature < math.inf:
            raise InputError(f"temperature is {temperature}. Give a finite number above 0.")
        self.model = model
        self._seeds = keras.random.SeedGenerator(seed)
        if embedding is not None and start and step:

            def begin(inputs: Any, steps: tf.Tensor, special: SpecialIds, training: bool) -> Any:
                first_ids, state = start(inputs, steps)
                prompted = Prompted(tf.cast(first_ids, tf.int32), state)
                return OwnDecoder(embedding, step, special), prompted

        elif embedding is not None or start or step:
            raise InputError("embedding, start and step go together. Give all three, or none.")
        else:
            from tf_debleu.models import hub  # It imports keras-hub, which takes seconds.

            backbone = hub.backbone_of(model)
            self._dropout = ByteDropout(backbone.dropout, seed=seed, dtype=backbone.dtype_policy)

            def begin(inputs: Any, steps: tf.Tensor, special: SpecialIds, training: bool) -> Any:
                return hub.begin_decode(backbone, inputs, special, self._dropout, training=training)

        self._begin = begin

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().train_step(self._with_targets_as_input(data))

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return super().test_step(self._with_targets_as_input(data))

    def _consumes_weights(self, mark_padding: bool) -> bool:
        """Whether `sample_weight` becomes padding in the targets, and is kept from the loss."""
        raise NotImplementedError

    def _with_targets_as_input(self, data: Any) -> Any:
        inputs, target_ids, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        if target_ids is None or len(target_ids.shape) not in (2, 3):
            raise InputError("A tuner needs targets. Give ids [B, T], or [B, R, T] for R each.")
        if sample_weight is not None:
            mark_padding = len(sample_weight.shape) == 2 and sample_weight.shape[1] != 1
            if self._consumes_weights(mark_padding):
                mask, sample_weight = tf.cast(sample_weight, tf.bool), None
                mask = mask if len(target_ids.shape) == 2 else mask[:, None]
                target_ids = tf.where(mask, tf.cast(target_ids, tf.int32), IGNORED_ID)
        return keras.utils.pack_x_y_sample_weight((inputs, target_ids), target_ids, sample_weight)

    def _next_seed(self) -> tf.Tensor:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        return derive_seed(tf.cast(self._seeds.next(), tf.int64), replica)

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """Builds only the optimizer. Under a strategy Keras would call the model on mean ids."""
        if self.optimizer is not None and not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_weights)
