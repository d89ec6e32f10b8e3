"""The CPU time of a step under each translation objective, on the same batches and weights.

    python benchmarks/objective_speed.py --run_dir=runs/gain/smoothed/pretrained

The objectives take turns, so that a busy machine slows them alike. The run has to be a trained
one: an untrained model's samples would not have a sentence's length.
"""

import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import app, flags

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.config.phases import Phase, Update
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder

RUN_DIR = flags.DEFINE_string("run_dir", None, "A finished translation run.", required=True)
BATCHES = flags.DEFINE_integer("batches", 12, "Batches to time.", lower_bound=1)
PRESET_ONLY = flags.DEFINE_bool("preset_only", False, "Time only the presets' DEBLEU, and no XLA.")
_PUBLISHED = {"free_length": False, "finetune_dropout": False, "temperature": 1.0, "top_k": 0}
_PRESET = {"free_length": True, "finetune_dropout": True, "temperature": 0.5, "top_k": 8}
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "Cross-entropy": ("ce", {}),
    "One-pass DEBLEU": ("debleu_forced", {"temperature": 0.5}),
    "DEBLEU, the small preset's": ("debleu", _PRESET | {"feedback_gradient": False}),
    "The same, `--feedback_gradient`": ("debleu", _PRESET | {"feedback_gradient": True}),
    "DEBLEU as published": ("debleu", _PUBLISHED | {"feedback_gradient": True}),
    "REINFORCE, 4 samples, mean baseline": ("reinforce", {"samples": 4, "baseline": "mean"}),
    "REINFORCE, 1 sample, greedy baseline": ("reinforce", {"samples": 1, "baseline": "greedy"}),
}
MASKS = {", mask 2:2": {"unmasked": 2, "masked": 2}, ", mask 1:0": {"unmasked": 1, "masked": 0}}


def seconds_by_step(steps: Mapping[str, Any], batches: Sequence[Any]) -> dict[str, float]:
    seconds = dict.fromkeys(steps, 0.0)
    for batch in batches:
        for label, step in steps.items():
            # oneDNN builds kernels for each new shape, and the first to meet it would pay for all.
            step(batch)
            start = time.process_time()
            step(batch)["loss"].numpy()
            seconds[label] += time.process_time() - start
    return {label: total / len(batches) for label, total in seconds.items()}


def main(_: list[str]) -> None:
    import_tensorflow()
    import tensorflow as tf

    from tf_debleu.data.batching import Batches
    from tf_debleu.inference.loading import load_generator
    from tf_debleu.tasks.translation.task import Translation
    from tf_debleu.tasks.translation.terms import TranslationTerms
    from tf_debleu.training.distribute import unfused_ops
    from tf_debleu.training.trainer import Trainer

    tf.get_logger().setLevel("ERROR")  # It would take the contenders' traces for retracing.
    run = RunFolder(Path(RUN_DIR.value))
    config = RunConfig.read(run)
    # With any objective but cross-entropy, a batch has its sources' other references.
    settings = dataclasses.replace(config.settings, objective="debleu")
    config = dataclasses.replace(config, settings=settings)
    corpus = settings.load_corpus(settings.data, print)[1]
    model, task = load_generator(run, config).model, Translation(config, corpus)
    examples = task.examples(model)
    batches = Batches(examples, settings.finetune_batch_tokens, settings.max_length, seed=0)
    dataset = batches.dataset(0, tf.distribute.InputContext())

    def traced(term: str, changes: dict[str, Any], mask: dict[str, int], xla: bool = False) -> Any:
        # A rate of zero leaves every contender the same weights.
        updates = [Update("generator", {term: 1.0}, learning_rate=0.0)]
        phase = Phase(term, updates, 1, 1, 1, schedule_values=mask)
        terms = functools.partial(TranslationTerms, model, dataclasses.replace(settings, **changes))
        trainer = Trainer(model, terms, phase)
        trainer.begin(phase, [])
        signature = [dataset.element_spec]
        return tf.function(trainer.train_step, signature, autograph=False, jit_compile=xla)

    steps = {
        label + mask_name: traced(term, changes, mask)
        for label, (term, changes) in [*CONTENDERS.items()][: 3 if PRESET_ONLY.value else None]
        for mask_name, mask in (MASKS if term == "debleu" else {"": {}}).items()
    }
    timed = list(dataset.take(BATCHES.value))
    with unfused_ops():  # As in training.
        seconds = seconds_by_step(steps, timed)
    print("| objective | CPU ms | over cross-entropy |\n|---|---|---|")
    for label, each in seconds.items():
        print(f"| {label} | {1000 * each:.0f} | {each / seconds['Cross-entropy']:.2f}x |")
    if PRESET_ONLY.value:
        return

    # XLA at its best: one batch over and over, with no padding and one compilation.
    start, compiled = time.perf_counter(), traced("ce", {}, {}, xla=True)
    compiled(timed[0])
    compiling = time.perf_counter() - start
    print(f"\nXLA takes {compiling:.0f} s to compile one shape of cross-entropy.")
    both = {"plain": steps["Cross-entropy"], "xla": compiled}
    seconds = seconds_by_step(both, timed[:1] * BATCHES.value)
    print(f"Its step then takes {seconds['xla'] / seconds['plain']:.2f}x as long.")


if __name__ == "__main__":
    app.run(main)
