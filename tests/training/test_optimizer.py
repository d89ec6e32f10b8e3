import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_debleu.training.optimizer import CLIP_NORM, FusedAdam, clipped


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
