import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.config.phases import Update
from tf_debleu.training.optimizer import CLIP_NORM, FusedAdam, WarmupCosine, clipped


def test_fused_adam_moves_as_keras_own_does():
    def descend(kind):
        weight, optimizer = keras.Variable([1.0, -2.0]), kind(0.1, beta_2=0.98, global_clipnorm=3.0)
        for _ in range(20):
            optimizer.apply([tf.convert_to_tensor(weight) ** 3], [weight])
        return weight.numpy()

    np.testing.assert_allclose(descend(FusedAdam), descend(keras.optimizers.Adam), atol=1e-5)


@pytest.mark.parametrize("scale", [0.0, 0.1, 10.0])
def test_clipping_equals_tensorflows_own(scale):
    gradients = [scale * tf.constant([1.0, -2.0]), scale * tf.constant([[3.0]])]
    expected, norm = tf.clip_by_global_norm(gradients, CLIP_NORM)
    for found, wanted in zip(clipped(gradients, norm), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize(("warmup", "steps"), [(0, 9), (4, 30), (50, 21)])
def test_the_rate_is_keras_cosine_decay_with_warm_up(warmup, steps):
    ours, warmup = WarmupCosine(Update("", {}, 0.3, warmup, 0.1), steps), min(warmup, steps // 2)
    theirs = keras.optimizers.schedules.CosineDecay(
        0.3 / (warmup + 1), steps - warmup, 0.1, warmup_target=0.3, warmup_steps=warmup
    )
    for step in range(steps + 2):
        assert float(ours(step)) == pytest.approx(float(theirs(step)), rel=1e-5)
