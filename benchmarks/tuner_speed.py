"""Times a step of `TeacherMaskTuner` against one of cross-entropy, on a T5 of t5-small's size.

    python benchmarks/tuner_speed.py

The weights are random, which changes no step's work. Times are those of the process's threads.
"""

import statistics
import time

import keras
import numpy as np
from keras_nlp import models

from tf_debleu import DEBLEULoss, TeacherMaskTuner

BATCH, LENGTH, WORDS, END, ROUNDS = 16, 24, 32_128, 1, 3
RECIPE = {"mask": "1:0", "temperature": 0.5, "feedback_gradient": False, "free_length": True}


def main() -> None:
    keras.utils.set_random_seed(0)
    backbone = models.T5Backbone(WORDS, 6, 8, 512, 2048, use_gated_activation=False)
    model = models.T5Seq2SeqLM(backbone)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(1e-5), cross_entropy, weighted_metrics=None)
    tuner = TeacherMaskTuner(model, top_k=8, **RECIPE)
    tuner.compile(keras.optimizers.Adam(1e-5), DEBLEULoss(eos_id=END))

    source_ids, target_ids = np.random.default_rng(0).integers(2, WORDS, (2, BATCH, LENGTH))
    target_ids[:, -1] = END
    inputs = {"encoder_token_ids": source_ids, "decoder_token_ids": np.roll(target_ids, 1, 1)}
    inputs |= {f"{side}_padding_mask": source_ids > 0 for side in ("encoder", "decoder")}

    def seconds(trained: keras.Model) -> float:
        start = time.process_time()
        trained.train_on_batch(inputs, target_ids)
        return time.process_time() - start

    _, *rounds = [(seconds(model), seconds(tuner)) for _ in range(ROUNDS + 1)]
    forced, soft = map(statistics.median, zip(*rounds, strict=True))
    print(f"Cross-entropy {forced:.2f} s, the tuner {soft:.2f} s: {soft / forced:.2f}x")


if __name__ == "__main__":
    main()
