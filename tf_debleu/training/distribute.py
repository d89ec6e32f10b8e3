"""The devices and processes that train a run together."""

import contextlib
import gc
import inspect
import os
import shutil
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.python.client import device_lib
from tensorflow.python.framework import config as op_config
from tensorflow.python.framework import ops as op_graphs

from tf_debleu.config.cluster import is_chief, read_place
from tf_debleu.errors import InputError

_INSIDE: list[None] = []  # an entry for each thread inside `released_graphs`


class Workers:
    """A tf.distribute strategy, and the means for its workers to decide alike.

    Make it before any other use of TensorFlow, which would be too late to join a cluster.
    """

    def __init__(self, name: str) -> None:
        self.is_chief, self._alone = is_chief(name), name != "multi_worker"
        self.strategy = strategy = _strategy(name)
        self._gather = tf.function(
            lambda row: strategy.gather(strategy.run(tf.identity, (row[None],)), axis=0),
            input_signature=[tf.TensorSpec([None], tf.float64)],
            autograph=False,
        )

    def describe(self) -> str:
        """A line that names the devices that train."""
        gpus, replicas = tf.config.get_visible_devices("GPU"), self.strategy.num_replicas_in_sync
        used = gpus[: 1 if replicas == 1 else None]
        line = f"Training on {', '.join(map(_gpu_name, used)) or 'the CPU'}"
        if not self._alone:
            place = read_place()
            line += f", as {place.kind} {place.number}"
        line += f", with {replicas} replicas in all." if replicas > 1 else "."
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if shutil.which("nvidia-smi") and not hidden and not tf.config.list_physical_devices("GPU"):
            line += (
                " This machine has NVIDIA's driver, but TensorFlow finds no GPU. Install "
                "tf-debleu's gpu extra, or set TF_CPP_MIN_LOG_LEVEL=0 to see why."
            )
        return line

    def gpu_memory(self) -> float:
        """The bytes of the smallest GPU that trains, or 0 if any replica is on a CPU."""
        own = []
        if tf.config.get_visible_devices("GPU"):
            own = [
                d.memory_limit for d in device_lib.list_local_devices() if d.device_type == "GPU"
            ]
        return float(self.gather([min(own, default=0)]).min())

    def gather(self, values: Sequence[float]) -> np.ndarray:
        """Every replica's `values`, the chief's first. All workers must call it together."""
        row = np.array(values, np.float64)
        return row[None] if self._alone else self._gather(row).numpy()

    def require_same(self, value: float, what: str) -> None:
        if np.ptp(self.gather([value])):
            raise InputError(
                f"The workers differ in {what}. Give each the same command and data, "
                "and a --run_dir that all of them can read."
            )


@contextlib.contextmanager
def deterministic_ops(wanted: bool) -> Iterator[None]:
    """The switch is the whole process's, and TensorFlow's public names only turn it on."""
    if not wanted or op_config.is_op_determinism_enabled():
        yield
        return
    tf.config.experimental.enable_op_determinism()
    try:
        yield
    finally:
        op_config.disable_op_determinism()


@contextlib.contextmanager
def unfused_ops() -> Iterator[None]:
    """oneDNN compiles and keeps a kernel for each shape of a fused op, which is no quicker."""
    before = tf.config.optimizer.get_experimental_options().get("remapping")
    if not tf.config.get_visible_devices("GPU"):
        tf.config.optimizer.set_experimental_options({"remapping": False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"remapping": before})


@contextlib.contextmanager
def released_graphs() -> Iterator[None]:
    """Lets the graphs that are traced inside be freed, with the weights that they hold.

    TensorFlow registers each traced custom gradient for good, and so keeps its graph alive. Our
    layers' entries are removed once no thread is inside, since one might still need its own.
    """
    _INSIDE.append(None)
    try:
        yield
    finally:
        _INSIDE.pop()
        registry = op_graphs._gradient_registry._registry
        for name, entry in [x for x in [*registry.items()] if x[0].startswith("CustomGradient-")]:
            wrapper = inspect.getclosurevars(entry["type"]).nonlocals["tape_grad_fn"]
            gradient = inspect.getclosurevars(wrapper).nonlocals["grad_fn"]
            if not _INSIDE and getattr(gradient, "__module__", "").startswith("tf_debleu.layers."):
                registry.pop(name, None)
        gc.collect()


class _TrainersOnly(tf.distribute.cluster_resolver.TFConfigClusterResolver):
    """TensorFlow would choose a leader from a job with no tasks, and wait for it."""

    def cluster_spec(self) -> tf.train.ClusterSpec:
        return tf.train.ClusterSpec(read_place().trainers)


def _gpu_name(gpu: tf.config.PhysicalDevice) -> str:
    name = gpu.name.removeprefix("/physical_device:")
    model = tf.config.experimental.get_device_details(gpu).get("device_name")
    return f"{name} ({model})" if model else name


def _strategy(name: str) -> tf.distribute.Strategy:
    if name == "multi_worker":
        return tf.distribute.MultiWorkerMirroredStrategy(_TrainersOnly())
    gpus = tf.config.list_logical_devices("GPU")
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(gpus or tf.config.list_logical_devices("CPU"))
    return tf.distribute.get_strategy()
