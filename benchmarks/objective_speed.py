"""Seconds per epoch of each translation objective, on the same batches and weights.

    python benchmarks/objective_speed.py --run_dir=runs/table/de-en-lstm/pretrained

The objectives take turns, so that a busy machine slows them alike. The run has to be a trained
one: an untrained model's samples would not have a sentence's length.
"""

import dataclasses
import functools
import time
from pathlib import Path

from absl import flags

from tf_debleu.corpora import load_parallel
from tf_debleu.run_folder import RunFolder
from tf_debleu.settings.phases import Phase, Update
from tf_debleu.settings.translation import TranslationSettings
from trainers import _command

RUN_DIR = flags.DEFINE_string("run_dir", None, "A finished translation run.", required=True)
BATCHES = flags.DEFINE_integer("batches", 15, "Batches to time.", lower_bound=1)
CONTENDERS = {
    "DEBLEU, mask 2:2": ("debleu", {}),
    "cross-entropy": ("ce", {}),
    "REINFORCE, 4 samples, mean baseline": ("reinforce", {"samples": 4, "baseline": "mean"}),
    "REINFORCE, 1 sample, greedy baseline": ("reinforce", {"samples": 1, "baseline": "greedy"}),
}


def main(_: list[str]) -> None:
    _command.import_tensorflow()
    import tensorflow as tf

    from tf_debleu.data.batching import Batches
    from tf_debleu.inference.loading import load_generator, read_vocabularies
    from tf_debleu.objectives.translation import TranslationTerms
    from tf_debleu.tasks.translation import Translation
    from tf_debleu.training.trainer import Trainer

    run = RunFolder(Path(RUN_DIR.value))
    settings = TranslationSettings.from_json(run.config()["settings"])
    corpus = load_parallel(settings.data, settings.source, settings.target)
    examples = Translation(settings, corpus).examples(read_vocabularies(run))
    batches = Batches(examples, settings.finetune_batch_tokens, settings.max_length, seed=0)
    dataset = batches.dataset(0, tf.distribute.InputContext())
    model = load_generator(run).model

    steps = {}
    for label, (term, changes) in CONTENDERS.items():
        # A rate of zero leaves every contender the same weights.
        updates = [Update("generator", {term: 1.0}, learning_rate=0.0)]
        phase = Phase(label, updates, 1, 1, 1, knobs={"unmasked": 2, "masked": 2})
        terms = functools.partial(TranslationTerms, model, dataclasses.replace(settings, **changes))
        trainer = Trainer(model, terms, phase)
        trainer.begin(phase, [])
        steps[label] = tf.function(trainer.train_step, input_signature=[dataset.element_spec])

    seconds = dict.fromkeys(steps, 0.0)
    for index, batch in enumerate(dataset.take(1 + BATCHES.value)):
        for label, step in steps.items():
            start = time.perf_counter()
            step(batch)["loss"].numpy()
            seconds[label] += time.perf_counter() - start if index else 0  # The first one traces.

    print("| objective | seconds per epoch | over DEBLEU |\n|---|---|---|")
    for label, total in seconds.items():
        per_epoch = total / BATCHES.value * batches.steps_per_epoch
        print(f"| {label} | {per_epoch:.0f} | {total / next(iter(seconds.values())):.2f}x |")


if __name__ == "__main__":
    _command.run(main)
