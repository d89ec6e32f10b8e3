"""The one job that `toolkits.py` gives every toolkit."""

import dataclasses
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _runs import new_task

from tf_debleu.corpora import Pairs, load_parallel
from tf_debleu.tasks.translation.settings import TranslationSettings

# The peers can tie the output layer to the embeddings only if they are as wide as the decoder.
LSTM_SIZES = {"embedding_size": 192, "encoder_size": 96, "hidden_size": 192}


class Split(NamedTuple):
    """Sorted by length, as text for tf-debleu and as its pieces for the peers."""

    sources: Sequence[str]
    pieces: Sequence[list[str]]
    references: Sequence[str]


def prepare(data: str, model: str, turn: int, folder: Path) -> tuple[Split, Split, np.ndarray]:
    """Writes the job. Returns dev, test, and the target tokens and least flops of each turn."""
    import tensorflow as tf

    from tf_debleu.data.batching import Batches
    from tf_debleu.models.building import build_model
    from tf_debleu.models.text_model import Assets
    from tf_debleu.tasks.translation.task import Translation
    from tf_debleu.text.pieces import PieceTokenizer
    from tf_debleu.training.optimizer import WarmupCosine

    settings = TranslationSettings.resolve(
        data=data, source="de", target="en", model=model, objective="ce", length_penalty=1.0
    )
    changes = {"pretrain_eval_every": turn} | (LSTM_SIZES if model == "lstm" else {})
    settings = dataclasses.replace(settings, **changes)
    task = new_task(Translation, settings, load_parallel(settings.data, "de", "en"))
    vocabularies = task.learn_vocabularies()
    batches = Batches(
        task.examples(build_model(task.config, Assets(vocabularies))),
        settings.batch_tokens,
        settings.max_length,
        settings.seed,
    )
    phase = task.phases(lambda _: batches.steps_per_epoch)[0]
    rate = WarmupCosine(phase.updates[0], phase.steps)
    job = {
        "settings": dataclasses.asdict(settings),
        "vocabularies": [vocabularies["source"], vocabularies["target"]],
        "rates": [*map(float, tf.data.Dataset.range(phase.steps).map(rate).as_numpy_iterator())],
        "threads": len(os.sched_getaffinity(0)),
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "job.json").write_text(json.dumps(job))
    tokens = []
    with (folder / "batches.jsonl").open("w") as file:
        for batch in batches.dataset(0, tf.distribute.InputContext()).take(phase.steps):
            sides = [batch.source_ids.numpy(), batch.target_ids.numpy()]
            print(json.dumps([side.tolist() for side in sides]), file=file)
            tokens.append([np.count_nonzero(side) for side in sides])
    flops = 6 * np.array(tokens) @ weights_used(settings, len(vocabularies["target"]))

    def split(pairs: Pairs) -> Split:
        pieces = PieceTokenizer(vocabularies["source"]).split(tf.constant(list(pairs.sources)))
        rows = zip(pairs.sources, pieces.to_list(), pairs.targets, strict=True)
        sources, pieces, references = zip(*sorted(rows, key=lambda row: len(row[1])), strict=True)
        return Split(sources, [[piece.decode() for piece in row] for row in pieces], references)

    work = np.column_stack([np.array(tokens)[:, 1], flops])
    work = work[: len(work) // turn * turn].reshape(-1, turn, 2).sum(axis=1)
    return split(task.corpus.dev), split(task.corpus.test), work


def weights_used(s: TranslationSettings, vocabulary: int) -> tuple[int, int]:
    """The matrix entries that tf-debleu's model multiplies a source and a target token by.

    Each costs two operations forward and four backward. Padding and attention are not counted.
    """
    width, encoder, hidden = s.embedding_size, s.encoder_size, s.hidden_size
    if s.model == "transformer":
        block = 6 * width**2 + 2 * width * hidden  # Cross-attention's keys go with the source.
        return s.layers * block, s.layers * block + width * vocabulary
    source = 8 * encoder * (width + encoder) + 2 * hidden * (2 * encoder + width)
    return source, 4 * hidden * (width + 2 * hidden) + hidden * (
        hidden + width
    ) + width * vocabulary
