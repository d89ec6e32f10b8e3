"""Times the losses, forward and backward, against Keras's sparse cross-entropy.

    python benchmarks/loss_speed.py

Prints Markdown tables. The contenders take turns, so that a busy machine slows them alike, and
each figure is a ratio of medians. Peak memory leaves out the inputs; on a CPU it needs Linux.
"""

import ctypes
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tf_debleu import DEBLEULoss
from tf_debleu.losses import SEQUENCE_LOSSES

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
Shape = tuple[int, int, int]

SHAPES: list[Shape] = [(64, 16, 10_000), (32, 50, 32_000), (8, 256, 8_000)]
# A base, then ten times its length, and ten times its vocabulary.
GROWTH_SHAPES: list[Shape] = [(8, 25, 8_000), (8, 250, 8_000), (8, 25, 80_000)]
SECONDS_PER_ROW = 2.0
FEWEST_ROUNDS = 5
DEVICE = "GPU:0" if tf.config.list_physical_devices("GPU") else "CPU:0"


def dense_debleu(target_ids: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The formulation of Wang et al.: a full softmax, a gather, and products of probabilities."""
    mask = tf.cast(target_ids != 0, tf.float32)
    pair_mask = mask[:, :, None] * mask[:, None]
    word_probs = tf.gather(tf.nn.softmax(logits), target_ids, axis=2, batch_dims=1) * pair_mask
    same_word = tf.cast(target_ids[:, :, None] == target_ids[:, None], tf.float32) * pair_mask
    probs, same, loss = word_probs, same_word, 0.0
    for shift in range(4):
        if shift:
            probs = probs[:, :-1, :-1] * word_probs[:, shift:, shift:]
            same = same[:, :-1, :-1] * same_word[:, shift:, shift:]
        counts = tf.maximum(tf.reduce_sum(same, 1, keepdims=True), 1.0)
        others = tf.reduce_sum(probs, 1, keepdims=True) - probs
        matches = tf.reduce_sum(probs / counts * tf.minimum(1.0, counts / (1 + others)))
        total = tf.reduce_sum(tf.maximum(tf.reduce_sum(mask, 1) - shift, 1.0))
        loss -= 0.25 * tf.math.log(matches / total + 1e-9)
    return loss


def training_step(loss: Loss, *, xla: bool = False) -> Callable:
    """Batch size and length are unknown to the graph, as they are in training."""

    @tf.function(jit_compile=xla, autograph=False)
    def step(target_ids: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss(target_ids, logits)
        return value, tape.gradient(value, logits)

    return step.get_concrete_function(
        tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None, None])
    )


def peak_bytes(work: Callable[[], object]) -> int:
    """Returns how far memory in use rises during `work`."""
    if DEVICE == "GPU:0":
        tf.config.experimental.reset_memory_stats(DEVICE)
        before = tf.config.experimental.get_memory_info(DEVICE)["current"]
        work()
        return tf.config.experimental.get_memory_info(DEVICE)["peak"] - before

    def resident_peak() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    ctypes.CDLL("libc.so.6").malloc_trim(0)  # Or `work` would reuse freed pages unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
    before = resident_peak()
    work()
    return resident_peak() - before


def measure(
    steps: dict[str, Callable], shape: Shape, memory: bool
) -> dict[str, tuple[float, float]]:
    """Returns each step's median seconds and, with `memory`, peak bytes."""
    rng = np.random.default_rng(0)
    target_ids = tf.constant(rng.integers(1, shape[2], shape[:2], np.int32))
    logits = tf.constant(rng.standard_normal(shape, np.float32))

    def run(step: Callable) -> float:
        start = time.perf_counter()
        step(target_ids, logits)
        tf.test.experimental.sync_devices()
        return time.perf_counter() - start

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


def main() -> None:
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    contenders = {
        "cross-entropy": cross_entropy,
        "DEBLEULoss": DEBLEULoss(from_logits=True),
        "dense DEBLEU": dense_debleu,
    }
    steps = {name: training_step(loss) for name, loss in contenders.items()}
    print(f"TensorFlow {tf.__version__} on {DEVICE}; forward and backward from logits")
    print_table("Time, peak memory", steps, SHAPES, memory=True)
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


if __name__ == "__main__":
    main()
