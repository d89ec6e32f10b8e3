"""What each tuned layer saves of a whole training step, against Keras's or TensorFlow's own.

    python benchmarks/layers.py --data=multi30k

The steps take turns on the same batches, in an order that rotates: the first to meet a shape pays
for oneDNN's kernels.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
from _runs import new_task
from absl import app, flags

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.config.phases import Phase, Update
from tf_debleu.corpora import load_parallel
from tf_debleu.reports.tables import Table
from tf_debleu.tasks.translation.settings import TranslationSettings

DATA = flags.DEFINE_string("data", "multi30k", "A corpus with German and English.")
BATCHES = flags.DEFINE_integer("batches", 40, "Batches to time.", lower_bound=2)
# A step's settings, and the layers to take out of it.
STEPS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "transformer": (
        {"model": "transformer"},
        ["tied_cross_entropy", "batch_product", "LayerNorm", "ByteDropout", "FusedAdam"],
    ),
    "debleu": ({"objective": "debleu"}, ["top_k"]),
    "debleu_16000_words": ({"objective": "debleu", "vocabulary_size": 16_000}, ["top_k"]),
}
CHOSEN = flags.DEFINE_multi_enum("step", None, [*STEPS], "Left out: all.")


def plain_forms() -> dict[str, dict[str, Any]]:
    """For each tuned layer, what to put in place of which names of the package."""
    import keras
    import tensorflow as tf

    def cross_entropy(head: Any, features: Any, ids: Any, weights: Any, smoothing: float) -> Any:
        labels, logits = tf.one_hot(ids, head.vocabulary_size), head.logits(features)
        each = keras.losses.categorical_crossentropy(labels, logits, True, smoothing)
        return tf.reduce_sum(weights * each)

    def layer_norm(x: Any, gamma: Any, beta: Any, epsilon: float) -> Any:
        return keras.ops.layer_normalization(x, gamma, beta, epsilon=epsilon)

    return {
        "tied_cross_entropy": {"layers.head.TableHead.cross_entropy": cross_entropy},
        "batch_product": {"models.stack.batch_product": tf.matmul},
        "LayerNorm": {"models.stack.layer_norm": layer_norm},
        "ByteDropout": {"layers.dropout.ByteDropout.call": keras.layers.Dropout.call},
        "FusedAdam": {
            "training.optimizer.FusedAdam.update_step": keras.optimizers.Adam.update_step
        },
        "top_k": {"layers.head.top_k": tf.math.top_k},
    }


def rows_for(name: str) -> Iterator[list[str]]:
    import tensorflow as tf

    from tf_debleu.data.batching import Batches
    from tf_debleu.models.building import build_model
    from tf_debleu.models.text_model import Assets
    from tf_debleu.tasks.translation.task import Translation
    from tf_debleu.training.trainer import Trainer

    given, layers = STEPS[name]
    settings = TranslationSettings.resolve(data=DATA.value, **{"objective": "ce"} | given)
    objective = settings.objective
    task = new_task(Translation, settings, load_parallel(DATA.value, "de", "en"))
    model = build_model(task.config, Assets(task.learn_vocabularies()))
    examples = task.examples(model)
    batches = Batches(examples, settings.batch_tokens, settings.max_length, settings.seed)
    dataset = batches.dataset(0, tf.distribute.InputContext())
    first, *timed = dataset.take(1 + BATCHES.value)
    update = Update("generator", {objective: 1.0}, learning_rate=0.0)
    phase = Phase(objective, [update], 1, 1, 1, schedule_values={"unmasked": 1, "masked": 0})

    def traced(replacements: dict[str, Any]) -> Any:
        with contextlib.ExitStack() as patches:
            for target, plain in replacements.items():
                patches.enter_context(mock.patch(f"tf_debleu.{target}", plain))
            trainer = Trainer(model, task.objective(model, examples), phase)
            trainer.begin(phase, [])
            step = tf.function(trainer.train_step, [dataset.element_spec], autograph=False)
            step(first)
        return step

    steps = [traced({}), *(traced(plain_forms()[layer]) for layer in layers)]
    seconds = np.zeros([len(steps), len(timed)])
    for turn, batch in enumerate(timed):
        for index in np.roll(range(len(steps)), turn):
            start = time.perf_counter()
            steps[index](batch)["loss"].numpy()
            seconds[index, turn] = time.perf_counter() - start
    for layer, extra in zip(layers, (seconds[1:] - seconds[0]) / seconds[0].mean(), strict=True):
        error = extra.std(ddof=1) / np.sqrt(len(extra))
        yield [layer, name, f"{extra.mean():+.1%} ± {error:.1%}"]


def main(_: list[str]) -> None:
    import_tensorflow()
    import tensorflow as tf

    from tf_debleu.training.distribute import unfused_ops

    tf.get_logger().setLevel("ERROR")  # It would take the steps' traces for retracing.
    with unfused_ops():
        rows = [row for name in CHOSEN.value or STEPS for row in rows_for(name)]
    print(Table(["without", "step", "time (standard error)"], rows).markdown())


if __name__ == "__main__":
    app.run(main)
