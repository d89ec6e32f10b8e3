"""The README's `compile` line in a plain Keras translator, beside Keras's own cross-entropy.

    python benchmarks/keras_recipe.py --data=multi30k

Each loss trains the same model from scratch for the same time. The model then decodes dev freely.
"""

import collections
import time
from typing import Any

import numpy as np
import sacrebleu
from absl import app, flags

from tf_debleu.api.environment import import_tensorflow
from tf_debleu.corpora import load_parallel

PAD, START, END, UNKNOWN = range(4)
WORDS, WIDTH, STEPS, LONGEST_OUTPUT = 3000, 128, 24, 50
LOSSES: dict[str, dict[str, float] | None] = {
    "cross-entropy": None,
    "recipe": {"temperature": 0.5, "cross_entropy_weight": 1.0},
    "less cross-entropy": {"temperature": 0.5, "cross_entropy_weight": 0.3},
    "no temperature": {"cross_entropy_weight": 1.0},
}


def vocabulary(lines: Any) -> list[str]:
    counts = collections.Counter(word for line in lines for word in line.split())
    return ["", "", "", "<unk>", *(word for word, _ in counts.most_common(WORDS - 4))]


def encoded(lines: Any, words: list[str]) -> np.ndarray:
    index = {word: number for number, word in enumerate(words)}
    rows = ([*(index.get(word, UNKNOWN) for word in line.split()), END] for line in lines)
    return np.array([(row + [PAD] * STEPS)[:STEPS] for row in rows], "int32")


def translator(keras: Any) -> Any:
    layers = keras.layers
    sources, inputs = (keras.Input((None,), dtype="int32") for _ in range(2))
    read, written = (layers.Embedding(WORDS, WIDTH, mask_zero=True)(x) for x in (sources, inputs))
    memory = layers.Bidirectional(layers.GRU(WIDTH // 2, return_sequences=True))(read)
    states = layers.GRU(WIDTH, return_sequences=True)(written)
    context = layers.Attention()([states, memory])
    features = layers.Dense(WIDTH)(layers.Concatenate()([states, context]))
    features = layers.LayerNormalization()(features)
    return keras.Model([sources, inputs], layers.Dense(WORDS)(layers.Dropout(0.2)(features)))


def greedy(model: Any, sources: np.ndarray) -> list[list[int]]:
    """A row that has not ended by `LONGEST_OUTPUT` has no END."""
    outputs = [[START] for _ in sources]
    for _ in range(LONGEST_OUTPUT):
        if going := [row for row, ids in enumerate(outputs) if ids[-1] != END]:
            inputs = np.array([outputs[row] for row in going])
            logits = model.predict_on_batch([sources[going], inputs])[:, -1]
            for row, token in zip(going, logits[:, END:].argmax(axis=1) + END, strict=True):
                outputs[row].append(int(token))
    return outputs


def main(_: list[str]) -> None:
    import_tensorflow()
    import keras

    from tf_debleu import DEBLEULoss

    corpus = load_parallel(flags.FLAGS.data, "de", "en")
    source_words, words = map(vocabulary, corpus.train)
    sources, targets = map(encoded, corpus.train, (source_words, words))
    inputs = np.pad(targets, [(0, 0), (1, 0)], constant_values=START)[:, :-1] * (targets != PAD)
    print("| loss | steps | BLEU | chrF | length | never end |\n|---|---|---|---|---|---|")
    for name in flags.FLAGS.losses:
        keras.utils.set_random_seed(flags.FLAGS.seed)
        model, loss = translator(keras), keras.losses.SparseCategoricalCrossentropy(True)
        if options := LOSSES[name]:
            loss = DEBLEULoss(from_logits=True, **options)
        model.compile(keras.optimizers.Adam(3e-3), loss)
        random, steps, end = np.random.default_rng(flags.FLAGS.seed), 0, np.inf
        while time.process_time() < end:
            rows = random.integers(len(sources), size=64)
            model.train_on_batch([sources[rows], inputs[rows]], targets[rows])
            # The clock starts after the first step, which traces.
            steps, end = steps + 1, min(end, time.process_time() + flags.FLAGS.seconds)
        outputs = greedy(model, encoded(corpus.dev.sources, source_words))
        texts, references = (
            [" ".join(words[i] for i in ids).strip() for ids in outputs],
            [corpus.dev.targets],
        )
        bleu = sacrebleu.corpus_bleu(texts, references, tokenize="none", force=True)
        chrf, endless = (
            sacrebleu.corpus_chrf(texts, references),
            np.mean([x[-1] != END for x in outputs]),
        )
        figures = f"{bleu.score:.1f} | {chrf.score:.1f} | {bleu.ratio:.2f} | {endless:.1%}"
        print(f"| {name} | {steps} | {figures} |", flush=True)


if __name__ == "__main__":
    flags.DEFINE_string("data", "multi30k", "Tokenised parallel text in de and en.")
    flags.DEFINE_list("losses", [*LOSSES], "Which to train with.")
    flags.DEFINE_integer("seconds", 90, "CPU seconds of training for each.")
    flags.DEFINE_integer("seed", 0, "Of the weights and the batches.")
    app.run(main)
