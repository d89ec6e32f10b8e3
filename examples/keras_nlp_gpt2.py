"""Fine-tunes a keras-nlp GPT-2 to finish sentences: first with `compile`, then soft-decoded.

    python examples/keras_nlp_gpt2.py --train=train.txt --test=test.txt

Each file has one sentence on a line. The model sees a sentence's first tokens and writes the rest.
"""

from pathlib import Path

import keras
import keras_nlp
import numpy as np
import sacrebleu
from absl import app, flags

from tf_debleu import DEBLEULoss, TeacherMaskTuner

PRESET = flags.DEFINE_string("preset", "hf://distilbert/distilgpt2", "A GPT-2 preset or folder.")
TRAIN = flags.DEFINE_string("train", None, "Sentences to train on.", required=True)
TEST = flags.DEFINE_string("test", None, "Sentences to score on.", required=True)
STEPS = flags.DEFINE_integer("steps", 40, "Steps of teacher forcing; half as many are soft.")
TEST_SIZE = flags.DEFINE_integer("test_size", 200, "Sentences to score.")
BATCH, PROMPT, LENGTH, PAD_ID = 16, 4, 12, -1


def read_ids(path: str, tokenizer: keras_nlp.tokenizers.Tokenizer, count: int) -> np.ndarray:
    """The first `count` sentences that are longer than a prompt and, with their end, fit."""
    rows = tokenizer(Path(path).read_text(encoding="utf-8-sig").splitlines()[: 10 * count])
    rows = [[*row, tokenizer.end_token_id] for row in rows if PROMPT < len(row) < LENGTH]
    return np.array([row + [PAD_ID] * (LENGTH - len(row)) for row in rows[:count]], "int32")


def bleu(model: keras_nlp.models.CausalLM, tokenizer, ids: np.ndarray) -> str:
    end_id, in_prompt = (
        tokenizer.end_token_id,
        np.broadcast_to(np.arange(LENGTH) < PROMPT, ids.shape),
    )
    prompts = {"token_ids": ids * in_prompt, "padding_mask": in_prompt}
    outputs = model.generate(prompts, stop_token_ids=[end_id])["token_ids"]

    def endings(rows: np.ndarray) -> list[str]:
        rows = [[*row[PROMPT:], end_id] for row in rows.tolist()]
        texts = tokenizer.detokenize([row[: row.index(end_id) + 1] for row in rows])
        return [" ".join(text.replace(tokenizer.end_token, "").split()) for text in texts]

    metric = sacrebleu.BLEU(force=True)
    score = metric.corpus_score(endings(outputs), [endings(ids)]).score
    return f"{score:.2f} {metric.get_signature()}"


def main(_: list[str]) -> None:
    keras.utils.set_random_seed(0)
    tokenizer = keras_nlp.models.GPT2Tokenizer.from_preset(PRESET.value)
    backbone = keras_nlp.models.GPT2Backbone.from_preset(PRESET.value)
    model = keras_nlp.models.GPT2CausalLM(backbone, preprocessor=None)
    # Training the last block alone keeps this within a few minutes on a CPU.
    for layer in backbone.layers:
        layer.trainable = layer is backbone.transformer_layers[-1]
    ids = read_ids(TRAIN.value, tokenizer, BATCH * STEPS.value)
    test_ids = read_ids(TEST.value, tokenizer, TEST_SIZE.value)

    # 1. Teacher forcing. GPT-2's id 0 is a word, so padding gets an id of its own.
    loss = DEBLEULoss(from_logits=True, pad_id=PAD_ID, cross_entropy_weight=1.0)
    optimizer = keras.optimizers.Adam(3e-4)
    model.compile(optimizer, loss, weighted_metrics=None, sampler="greedy", jit_compile=False)
    print("BLEU as pretrained:", bleu(model, tokenizer, test_ids))
    inputs = {"token_ids": np.maximum(ids[:, :-1], 0), "padding_mask": ids[:, :-1] != PAD_ID}
    model.fit(inputs, ids[:, 1:], batch_size=BATCH, verbose=2)
    print("BLEU after teacher forcing:", bleu(model, tokenizer, test_ids))

    # 2. The soft decode, by the trainers' recipe.
    recipe = {"mask": "1:0", "temperature": 0.5, "feedback_gradient": False, "free_length": True}
    tuner = TeacherMaskTuner(model, top_k=8, **recipe)
    loss = DEBLEULoss(pad_id=PAD_ID, eos_id=tokenizer.end_token_id)
    tuner.compile(keras.optimizers.Adam(1e-4), loss)
    ids = ids[: len(ids) // 2]
    tuner.fit(ids[:, :PROMPT], ids[:, PROMPT:], batch_size=BATCH, verbose=2)
    print("BLEU after the soft decode:", bleu(model, tokenizer, test_ids))


if __name__ == "__main__":
    app.run(main)
