"""Keras's LSTM and GRU cells, with less work inside the loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_debleu.layers.dense import on_rows

CellState = tuple[tf.Tensor, ...]  # the hidden state first


class Gates(NamedTuple):
    """A built cell's weights, in its compute dtype.

    The kernels are transposed. With rows of 1,024 floats, as 256 units have, all of a column falls
    into one set of the CPU's cache, and a product takes 1.7 times as long.
    """

    input_kernel: tf.Tensor
    hidden_kernel: tf.Tensor
    input_bias: tf.Tensor
    hidden_bias: tf.Tensor | None  # A GRU's only: its reset gate acts after this is added.

    @classmethod
    def of(cls, cell: keras.layers.Layer) -> "Gates":
        *kernels, bias = (
            tf.cast(weight, cell.compute_dtype)
            for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
        )
        biases = tf.unstack(bias) if bias.shape.rank == 2 else (bias, None)
        return cls(*map(tf.transpose, kernels), *biases)

    def from_inputs(self, inputs: tf.Tensor) -> tf.Tensor:
        def project(rows: tf.Tensor) -> tf.Tensor:
            return tf.nn.bias_add(
                tf.matmul(rows, self.input_kernel, transpose_b=True), self.input_bias
            )

        return on_rows(project, inputs, self.input_kernel.shape[0])

    def update(self, state: CellState, from_input: tf.Tensor) -> CellState:
        from_hidden = tf.matmul(state[0], self.hidden_kernel, transpose_b=True)
        if self.hidden_bias is None:
            input_gate, forget, candidate, output = tf.split(from_input + from_hidden, 4, axis=1)
            memory = tf.sigmoid(forget) * state[1] + tf.sigmoid(input_gate) * tf.tanh(candidate)
            return tf.sigmoid(output) * tf.tanh(memory), memory
        from_hidden = tf.nn.bias_add(from_hidden, self.hidden_bias)
        (update, reset, candidate), (hidden_update, hidden_reset, hidden_candidate) = (
            tf.split(gates, 3, axis=1) for gates in (from_input, from_hidden)
        )
        candidate = tf.tanh(candidate + tf.sigmoid(reset + hidden_reset) * hidden_candidate)
        return (candidate + tf.sigmoid(update + hidden_update) * (state[0] - candidate),)


def time_major(x: tf.Tensor) -> tf.Tensor:
    """Swaps `[B, T, D]` and `[T, B, D]`."""
    return tf.transpose(x, [1, 0, 2])


def scan(update: Callable[[Any, tf.Tensor], Any], inputs: tf.Tensor, state: Any) -> tf.Tensor:
    """`tf.scan(update, inputs, state)[0]`, without storing the rest of each state."""
    steps, first = tf.shape(inputs)[0], state[0]
    unread = tf.TensorArray(inputs.dtype, steps).unstack(inputs)

    def body(t: tf.Tensor, state: Any, outputs: tf.TensorArray) -> Any:
        state = update(state, unread.read(t))
        return t + 1, state, outputs.write(t, state[0])

    start = (0, state, tf.TensorArray(first.dtype, steps, element_shape=first.shape))
    return tf.while_loop(lambda *_: True, body, start, maximum_iterations=steps)[-1].stack()


def read_sequence(rnn: keras.layers.Layer, inputs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """As `rnn(inputs, mask=mask)` on the real steps, which all come before the padding.

    It needs no masking in the loop, and no cuDNN op that would tie an export to a GPU.
    """
    if not rnn.built:
        return rnn(inputs, mask=mask)
    if isinstance(rnn, keras.layers.Bidirectional):
        lengths = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1, keepdims=True)
        places = tf.range(tf.shape(mask)[1])
        mirror = tf.where(mask, lengths - 1 - places, places)
        backward = read_sequence(rnn.backward_layer, _reordered(inputs, mirror), mask)
        forward = read_sequence(rnn.forward_layer, inputs, mask)
        return tf.concat([forward, _reordered(backward, mirror)], axis=2)
    gates = Gates.of(rnn.cell)

    zeros = tf.zeros([tf.shape(inputs)[0], rnn.cell.units], inputs.dtype)
    start = tuple(zeros for _ in tf.nest.flatten(rnn.cell.state_size))
    return time_major(scan(gates.update, gates.from_inputs(time_major(inputs)), start))


def _reordered(x: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`x[b, places[b, t]]`. A batched gather has a far slower gradient than this flat one."""
    rows, steps = tf.unstack(tf.shape(places), 2)
    return tf.gather(tf.reshape(x, [-1, x.shape[2]]), places + steps * tf.range(rows)[:, None])
