"""A plain Keras seq2seq that learns to reverse sentences: first with `compile`, then soft-decoded.

python examples/keras_seq2seq.py
"""

import keras
import numpy as np
from absl import app, flags

from tf_debleu import CorpusBLEU, DEBLEULoss, TeacherMaskTuner

SENTENCES = flags.DEFINE_integer("sentences", 4000, "Training sentences.")
EPOCHS = flags.DEFINE_integer("epochs", 6, "Epochs of teacher forcing.")
VOCABULARY, LENGTH, WIDTH, START_ID = 12, 6, 64, 1


def reversed_sentences(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    source_ids = np.random.default_rng(seed).integers(2, VOCABULARY, (count, LENGTH))
    return source_ids, source_ids[:, ::-1]


def main(_: list[str]) -> None:
    keras.utils.set_random_seed(0)
    train, dev = reversed_sentences(SENTENCES.value, seed=0), reversed_sentences(300, seed=1)

    embedding = keras.layers.Embedding(VOCABULARY, WIDTH)
    encoder = keras.layers.GRU(WIDTH)
    decoder = keras.layers.GRU(WIDTH, return_sequences=True)
    project = keras.layers.Dense(VOCABULARY)
    source, previous = (keras.Input((None,), dtype="int32") for _ in range(2))
    outputs = decoder(embedding(previous), initial_state=encoder(embedding(source)))
    model = keras.Model([source, previous], project(outputs))

    # 1. Teacher forcing: the loss is all that differs from the usual recipe.
    loss = DEBLEULoss(from_logits=True, cross_entropy_weight=1.0)
    model.compile(keras.optimizers.Adam(5e-3), loss, metrics=[CorpusBLEU()])
    previous_ids = np.pad(train[1], [(0, 0), (1, 0)], constant_values=START_ID)[:, :-1]
    model.fit([train[0], previous_ids], train[1], epochs=EPOCHS.value, verbose=2)

    # 2. The soft decode: say how decoding starts, and how it takes one step.
    def start(source_ids, steps):
        return keras.ops.full_like(source_ids[:, 0], START_ID), [encoder(embedding(source_ids))]

    def step(embeddings, t, state):
        output, state = decoder.cell(embeddings, state)
        return project(output), state

    tuner = TeacherMaskTuner(model, embedding, start, step)
    tuner.compile(keras.optimizers.Adam(1e-3), DEBLEULoss(), metrics=[CorpusBLEU()])
    before = tuner.evaluate(*dev, return_dict=True, verbose=0)["bleu"]
    for mask in ("2:2", "4:2", "1:0"):
        tuner.mask = mask
        tuner.fit(*train, verbose=2)
    after = tuner.evaluate(*dev, return_dict=True, verbose=0)["bleu"]
    print(f"Dev BLEU of the soft decode: {before:.2f} before, {after:.2f} after")


if __name__ == "__main__":
    app.run(main)
