"""The paper's perturbation study: how BLEU and each loss react to a spoiled reference.

An autoencoder's predictions for a sentence stay fixed, while k words of the reference are replaced
by the unknown word or deleted.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.data.encoding import encode_lines
from tf_debleu.decoding.unroll import teacher_force
from tf_debleu.errors import InputError
from tf_debleu.inference.loading import load_generator, read_assets
from tf_debleu.losses import SEQUENCE_LOSSES
from tf_debleu.metrics.scores import Scorer, one_each
from tf_debleu.models.building import build_model
from tf_debleu.objectives.shares import share_of_mean
from tf_debleu.runs.config import RunConfig
from tf_debleu.runs.folder import RunFolder
from tf_debleu.text.vocabulary import EOS_ID, LEARNED_IDS, PAD_ID, UNK_ID

MOST_CHANGES = 5
# All sentences are scored as one batch, whose logits are held whole.
_MOST_WORDS, _MOST_SENTENCES = 20, 500


def perturb(ids: Sequence[int], kind: str, places: Sequence[int]) -> list[int]:
    if kind == "delete":
        return [token for place, token in enumerate(ids) if place not in places]
    return [UNK_ID if place in places else token for place, token in enumerate(ids)]


def study(
    run: RunFolder, config: RunConfig, lines_by_style: Sequence[Sequence[str]], seed: int
) -> dict[str, Any]:
    """Each measure for k from 0 to `MOST_CHANGES`, and for an untrained model at k = 0."""
    trained = load_generator(run, config, run.pretrained_file).model
    settings = dataclasses.replace(config.settings, seed=seed)
    untrained = build_model(
        dataclasses.replace(config, settings=settings), read_assets(run, config)
    )
    rng = np.random.default_rng(seed)
    sentences, labels = _sentences(trained, lines_by_style, rng)
    # One order for each sentence, so that k + 1 changes hold the first k.
    orders = [rng.permutation(len(ids)).tolist() for ids in sentences]
    scorer, logits = Scorer("none"), _predictions(trained, sentences, labels)
    results: dict[str, Any] = {"sentences": len(sentences)}
    for kind in ("replace", "delete"):
        results[kind] = [
            _measures(
                scorer,
                logits,
                [
                    perturb(ids, kind, order[:k])
                    for ids, order in zip(sentences, orders, strict=True)
                ],
            )
            for k in range(MOST_CHANGES + 1)
        ]
    results["untrained"] = _measures(scorer, _predictions(untrained, sentences, labels), sentences)
    return results | {"signatures": scorer.signatures}


def _sentences(
    model: Any, lines_by_style: Sequence[Sequence[str]], rng: np.random.Generator
) -> tuple[list[list[int]], list[int]]:
    """Those long enough to lose `MOST_CHANGES` words, with no unknown word to begin with."""
    found = [
        (ids, label)
        for label, lines in enumerate(lines_by_style)
        if lines
        for ids in encode_lines(model.source, lines).to_list()
        if MOST_CHANGES + 3 <= len(ids) <= _MOST_WORDS and UNK_ID not in ids
    ]
    if not found:
        raise InputError(
            f"No test sentence has {MOST_CHANGES + 3} to {_MOST_WORDS} words that are all in the "
            "vocabulary. Use other data."
        )
    chosen = [found[row] for row in rng.permutation(len(found))[:_MOST_SENTENCES]]
    return [ids for ids, _ in chosen], [label for _, label in chosen]


def _predictions(model: Any, sentences: list[list[int]], labels: list[int]) -> tf.Tensor:
    ids = LEARNED_IDS.as_sentences(tf.ragged.constant(sentences))
    return teacher_force(model.decoder, model.encode(ids, tf.constant(labels)), ids)


def _measures(scorer: Scorer, logits: tf.Tensor, references: list[list[int]]) -> dict[str, float]:
    reference_ids = LEARNED_IDS.as_sentences(tf.ragged.constant(references))
    aligned = logits[:, : reference_ids.shape[1]]
    output_ids = tf.argmax(logits, axis=2, output_type=tf.int32)
    is_word = LEARNED_IDS.token_mask(output_ids) & tf.not_equal(output_ids, EOS_ID)
    outputs, texts = (
        [" ".join(map(str, ids)) for ids in rows]
        for rows in (tf.ragged.boolean_mask(output_ids, is_word).to_list(), references)
    )
    measures = scorer.bleu("bleu", outputs, one_each(texts))
    surprisals = tf.nn.sparse_softmax_cross_entropy_with_logits(reference_ids, aligned)
    measures["cross_entropy"] = float(
        share_of_mean(surprisals, LEARNED_IDS.token_mask(reference_ids))
    )
    for name, loss in SEQUENCE_LOSSES.items():
        measures[name] = float(loss(from_logits=True, pad_id=PAD_ID)(reference_ids, aligned))
    return measures
