import keras
import numpy as np
import tensorflow as tf

from tf_debleu.training.optimizer import FusedAdam


def test_fused_adam_moves_as_keras_own_does():
    def descend(kind):
        weight, optimizer = keras.Variable([1.0, -2.0]), kind(0.1, beta_2=0.98, global_clipnorm=3.0)
        for _ in range(20):
            optimizer.apply([tf.convert_to_tensor(weight) ** 3], [weight])
        return weight.numpy()

    np.testing.assert_allclose(descend(FusedAdam), descend(keras.optimizers.Adam), atol=1e-5)
