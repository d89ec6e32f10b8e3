"""Gradients as a user of each backend takes them."""

import keras
import numpy as np

BACKEND = keras.config.backend()


def differentiated(loss):
    """A function from the arguments of `loss` to its value, and its gradient for `y_pred`."""
    step = globals()[f"_on_{BACKEND}"](loss)

    def run(y_true, y_pred, sample_weight=None):
        results = step(y_true, keras.ops.convert_to_tensor(y_pred), sample_weight)
        return [keras.ops.convert_to_numpy(result) for result in results]

    return run


def value_and_gradient(loss, *arguments):
    return differentiated(loss)(*arguments)


def value_of(loss, y_true, y_pred, sample_weight=None):
    if BACKEND == "jax":  # Or each operation is compiled by itself.
        import jax

        loss = jax.jit(loss)
    return float(loss(np.asarray(y_true), y_pred, sample_weight))


def _on_tensorflow(loss):
    from tests.losses.graphs import taped

    return lambda *arguments: taped(loss, *arguments)


def _on_jax(loss):
    import jax

    step = jax.jit(jax.value_and_grad(loss, 1))
    return lambda y_true, *others: step(jax.numpy.asarray(y_true), *others)


def _on_torch(loss):
    def step(y_true, y_pred, sample_weight):
        y_pred = y_pred.clone().requires_grad_()
        value = loss(y_true, y_pred, sample_weight)
        value.backward()
        return value, y_pred.grad

    return step
