"""Times the losses, forward and backward, against cross-entropy.

    python benchmarks/loss_speed.py [--cpu_time]
    KERAS_BACKEND=jax python benchmarks/loss_speed.py
    KERAS_BACKEND=torch python benchmarks/loss_speed.py

Prints Markdown tables. The contenders take turns, so that a busy machine slows them alike, and
each figure is a ratio of medians. `--cpu_time` counts the time of the process's threads, not the
clock's. Peak memory leaves out the inputs; on a CPU it needs Linux. oneDNN's pool of freed memory
would hide the peaks, so it is off. With TF_ENABLE_ONEDNN_OPTS=1 only times are given.
"""

import functools
import os
import statistics
import sys
import time
from collections.abc import Callable

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import numpy as np
from _costs import resident_rise

from tf_debleu import DEBLEULoss
from tf_debleu.losses import SEQUENCE_LOSSES

Shape = tuple[int, int, int]

SHAPES: list[Shape] = [(64, 16, 10_000), (32, 50, 32_000), (8, 256, 8_000)]
# A base, then ten times its length, and ten times its vocabulary.
GROWTH_SHAPES: list[Shape] = [(8, 25, 8_000), (8, 250, 8_000), (8, 25, 80_000)]
SECONDS_PER_ROW = 2.0
FEWEST_ROUNDS = 9
BACKEND_SHAPE: Shape = (32, 32, 32_000)
CLOCK = time.process_time if "--cpu_time" in sys.argv else time.perf_counter


def peak_bytes(work: Callable[[], object]) -> int:
    """Returns how far memory in use rises during `work`."""
    import tensorflow as tf

    if tf.config.list_physical_devices("GPU"):
        tf.config.experimental.reset_memory_stats("GPU:0")
        before = tf.config.experimental.get_memory_info("GPU:0")["current"]
        work()
        return tf.config.experimental.get_memory_info("GPU:0")["peak"] - before
    return resident_rise(work)


def measure(
    steps: dict[str, Callable], shape: Shape, memory: bool
) -> dict[str, tuple[float, float]]:
    """Returns each step's median seconds and, with `memory`, peak bytes."""
    rng = np.random.default_rng(0)
    target_ids = keras.ops.convert_to_tensor(rng.integers(1, shape[2], shape[:2], np.int32))
    logits = keras.ops.convert_to_tensor(rng.standard_normal(shape, np.float32))

    def run(step: Callable) -> float:
        start = CLOCK()
        _, gradient = step(target_ids, logits)
        float(gradient[0, 0, 0])  # Waits for the device.
        return CLOCK() - start

    for step in steps.values():
        run(step)  # Warms up.
    peaks = {
        name: peak_bytes(functools.partial(run, step)) if memory else 0
        for name, step in steps.items()
    }

    rounds: list[dict[str, float]] = []
    deadline = time.perf_counter() + SECONDS_PER_ROW
    while len(rounds) < FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append({name: run(step) for name, step in steps.items()})
    return {name: (statistics.median(r[name] for r in rounds), peaks[name]) for name in steps}


def print_table(title: str, steps: dict[str, Callable], shapes: list[Shape], memory: bool) -> None:
    """The first of `steps` is the yardstick."""
    yardstick, *others = steps
    print(f"\n{title}\n\n| B, T, V | {' | '.join(steps)} |\n|{'---|' * (len(steps) + 1)}")
    for shape in shapes:
        results = measure(steps, shape, memory)
        seconds, peak = results[yardstick]
        cells = [f"{1e3 * seconds:.1f} ms" + (f", {peak / 1e6:.0f} MB" if memory else "")]
        for name in others:
            cells.append(f"{results[name][0] / seconds:.2f}x")
            if memory:
                cells[-1] += f", {results[name][1] / peak:.2f}x"
        print(f"| {', '.join(map(str, shape))} | {' | '.join(cells)} |", flush=True)


def on_tensorflow() -> None:
    from _on_tensorflow import dense_debleu, training_step

    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    contenders = {
        "cross-entropy": cross_entropy,
        "DEBLEULoss": DEBLEULoss(from_logits=True),
        "dense DEBLEU": dense_debleu,
    }
    steps = {name: training_step(loss) for name, loss in contenders.items()}
    memory = os.environ["TF_ENABLE_ONEDNN_OPTS"] == "0"
    print_table("Time, peak memory" if memory else "Time", steps, SHAPES, memory)
    print_table("Growth with length and vocabulary", steps, GROWTH_SHAPES, memory=False)

    del contenders["dense DEBLEU"]
    compiled = {name: training_step(loss, xla=True) for name, loss in contenders.items()}
    print_table("Time, both under XLA", compiled, SHAPES, memory=False)

    peers = {name: loss(from_logits=True) for name, loss in SEQUENCE_LOSSES.items()}
    peers["debleu"] = DEBLEULoss(from_logits=True, eos_id=2)
    steps = {"cross-entropy": steps["cross-entropy"]} | {
        name.replace("debleu", "debleu with eos_id"): training_step(loss)
        for name, loss in peers.items()
    }
    print_table("Time of the other losses", steps, SHAPES[:1], memory=False)


def on_jax() -> None:
    import jax

    def cross_entropy(ids: jax.Array, logits: jax.Array) -> jax.Array:
        """As optax has it."""
        chosen = jax.numpy.take_along_axis(logits, ids[..., None], -1)[..., 0]
        return (jax.nn.logsumexp(logits, -1) - chosen).mean()

    print_against(cross_entropy, lambda loss: jax.jit(jax.value_and_grad(loss, 1)))


def on_torch() -> None:
    import torch

    def cross_entropy(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids.flatten().long())

    def step(loss: Callable, ids: torch.Tensor, logits: torch.Tensor) -> tuple:
        value = loss(ids, logits.requires_grad_())
        return value, torch.autograd.grad(value, logits)[0]

    print_against(cross_entropy, lambda loss: functools.partial(step, loss))


def print_against(cross_entropy: Callable, training_step: Callable) -> None:
    """The yardstick is the framework's own cross-entropy."""
    losses = {"cross-entropy": cross_entropy}
    losses |= {name: loss(from_logits=True) for name, loss in SEQUENCE_LOSSES.items()}
    losses["debleu with eos_id"] = DEBLEULoss(from_logits=True, eos_id=2)
    steps = {name: training_step(loss) for name, loss in losses.items()}
    print_table("Time", steps, [BACKEND_SHAPE], memory=False)


if __name__ == "__main__":
    print(
        f"Keras {keras.__version__} on {keras.config.backend()}; forward and backward from logits"
    )
    {"tensorflow": on_tensorflow, "jax": on_jax, "torch": on_torch}[keras.config.backend()]()
