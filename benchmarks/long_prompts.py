"""What masked steps cost `DEBLEULoss`, forward and backward, beside cross-entropy.

    KERAS_BACKEND=torch python benchmarks/long_prompts.py [--words=8000] [--rounds=3]
    KERAS_BACKEND=jax python benchmarks/long_prompts.py
    python benchmarks/long_prompts.py [--xla]

Eight rows of 2,048 steps have 32 labels each. In "long prompts" those come last. In "mixed prompts"
they start anywhere and padding follows, into which a hypothesis with `eos_id` may run on. Memory
leaves out the logits. For JAX on a GPU it is what XLA reserves; TensorFlow is measured on a CPU.
"""

import argparse
import functools
import os
from collections.abc import Callable

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its pool of freed memory would hide peaks.

import keras
import numpy as np
from _costs import cuda_rise, print_costs, resident_rise

from tf_debleu import DEBLEULoss

ROWS, STEPS, LABELS, EOS = 8, 2048, 32, 1
# Cross-entropy; what makes a step of a loss; whether it is on a GPU; what measures its memory.
Framework = tuple[Callable, Callable, bool, Callable]


def on_torch(_: bool) -> Framework:
    import torch

    def cross_entropy(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids.flatten().long())

    def step_of(loss: Callable) -> Callable:
        return lambda ids, x: torch.autograd.grad(loss(ids, x.requires_grad_()), x)[0]

    on_gpu = torch.cuda.is_available()
    return cross_entropy, step_of, on_gpu, cuda_rise if on_gpu else resident_rise


def on_jax(_: bool) -> Framework:
    import jax

    def cross_entropy(ids: jax.Array, logits: jax.Array) -> jax.Array:
        chosen = jax.numpy.take_along_axis(logits, jax.numpy.maximum(ids, 0)[..., None], -1)
        return (jax.nn.logsumexp(logits, -1) - chosen[..., 0]).mean(where=ids >= 0)

    def reserved(work: functools.partial) -> int:
        step, *batch = work.args
        sizes = step.lower(*batch).compile().memory_analysis()
        return sizes.temp_size_in_bytes + sizes.output_size_in_bytes

    on_gpu = jax.default_backend() != "cpu"
    memory = reserved if on_gpu else resident_rise
    return cross_entropy, lambda loss: jax.jit(jax.grad(loss, 1)), on_gpu, memory


def on_tensorflow(xla: bool) -> Framework:
    import tensorflow as tf
    from _on_tensorflow import training_step

    tf.config.set_visible_devices([], "GPU")

    def step_of(loss: Callable) -> Callable:
        step = training_step(loss, xla=xla)
        return lambda *batch: step(*batch)[1]

    plain = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-100)
    return plain, step_of, False, resident_rise


def run(step: Callable, ids: object, logits: object) -> float:
    return float(step(ids, logits)[0, 0, 0])  # Waits for the device.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=8000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--xla", action="store_true")
    flags = parser.parse_args()
    cross_entropy, step_of, on_gpu, memory = globals()[f"on_{keras.config.backend()}"](flags.xla)

    rng = np.random.default_rng(0)
    logits = rng.standard_normal((ROWS, STEPS, flags.words), np.float32)
    logits = keras.ops.convert_to_tensor(logits)
    answers = np.pad(rng.integers(2, flags.words, (ROWS, LABELS - 1)), [(0, 0), (0, 1)])
    answers[:, -1] = EOS
    long = np.pad(answers, [(0, 0), (STEPS - LABELS, 0)], constant_values=-100)
    mixed = np.stack([np.roll(row, -b * STEPS // ROWS) for b, row in enumerate(long)])
    long, mixed = (keras.ops.convert_to_tensor(ids, "int32") for ids in (long, mixed))
    ours = step_of(
        DEBLEULoss(from_logits=True, eos_id=EOS, temperature=0.5, cross_entropy_weight=0.3)
    )
    works = {
        "cross-entropy": functools.partial(run, step_of(cross_entropy), long, logits),
        "long prompts": functools.partial(run, ours, long, logits),
        "mixed prompts": functools.partial(run, ours, mixed, logits),
    }
    print_costs(keras.config.backend() + ", XLA" * flags.xla, works, flags.rounds, on_gpu, memory)


if __name__ == "__main__":
    main()
