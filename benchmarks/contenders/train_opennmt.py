"""OpenNMT-tf's training loop and search, on tf-debleu's vocabulary, batches and learning rates."""

import functools
from typing import Any

import opennmt
import tensorflow as tf
from opennmt.training import Trainer
from turns import Turns, join_pieces, length_limit

BOS_ID, EOS_ID, UNK_ID = 1, 2, 3
IDS = tf.TensorSpec([None, None], tf.int64)


def build_model(settings: dict[str, Any]) -> Any:
    width, dropout = settings["embedding_size"], settings["dropout"]
    tied = opennmt.models.EmbeddingsSharingLevel.TARGET
    if settings["model"] == "transformer":
        return opennmt.models.Transformer(
            num_layers=settings["layers"],
            num_units=width,
            num_heads=4,
            ffn_inner_dim=settings["hidden_size"],
            dropout=dropout,
            attention_dropout=0.0,
            ffn_dropout=0.0,
            share_embeddings=tied,
        )
    return opennmt.models.SequenceToSequence(
        opennmt.inputters.WordEmbedder(width, dropout),
        opennmt.inputters.WordEmbedder(width, dropout),
        opennmt.encoders.LSTMEncoder(1, settings["encoder_size"], bidirectional=True, dropout=0.0),
        opennmt.decoders.AttentionalRNNDecoder(
            1, settings["hidden_size"], opennmt.layers.DenseBridge, dropout=dropout
        ),
        share_embeddings=tied,
    )


def features(ids: tf.Tensor) -> dict[str, tf.Tensor]:
    lengths = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)
    # The tokens are read only to list unknown ones.
    return {"ids": ids, "length": lengths, "tokens": tf.fill(tf.shape(ids), "")}


def example(source_ids: tf.Tensor, target_ids: tf.Tensor) -> Any:
    previous = tf.pad(target_ids, [[0, 0], [1, 0]], constant_values=BOS_ID)[:, :-1]
    return features(source_ids), features(target_ids) | {"ids": previous, "ids_out": target_ids}


class Rates(tf.keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, rates: list[float]) -> None:
        self._rates = tf.constant(rates + rates[-1:])

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self._rates[tf.cast(step, tf.int32)]


def main(turns: Turns) -> None:
    settings, files = turns.settings, {}
    tf.keras.utils.set_random_seed(settings["seed"])
    for side, pieces in zip(("source", "target"), turns.job["vocabularies"], strict=True):
        path = turns.folder / f"{side}.txt"
        # Its own unknown token comes last, so ours takes another name.
        path.write_text("\n".join(["<blank>", "<s>", "</s>", "<unused>", *pieces[4:], ""]))
        files[f"{side}_vocabulary"] = str(path)
    source_ids = {piece: index for index, piece in enumerate(turns.job["vocabularies"][0])}
    model = build_model(settings)
    params = {"label_smoothing": settings["label_smoothing"], "average_loss_in_time": True}
    model.initialize(files, params | {"length_penalty": settings["length_penalty"]})

    @functools.cache
    def searcher(beam: int) -> Any:
        @tf.function(input_signature=[IDS, tf.TensorSpec([], tf.int32)])
        def search(ids: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
            model.params.update(beam_width=beam, maximum_decoding_length=limit)
            found = model(features(ids))[1]
            del model.params["maximum_decoding_length"]
            return tf.RaggedTensor.from_tensor(found["tokens"][:, 0], found["length"][:, 0])

        return search

    def translate(sources: list[list[str]], beam: int) -> list[str]:
        width = max(map(len, sources)) + 1
        rows = [[*(source_ids.get(piece, UNK_ID) for piece in row), EOS_ID] for row in sources]
        padded = tf.constant([row + [0] * (width - len(row)) for row in rows], tf.int64)
        outputs = searcher(beam)(padded, length_limit(sources)).to_list()
        return [join_pieces([piece.decode() for piece in output]) for output in outputs]

    def export() -> None:
        if settings["model"] == "transformer":
            model.export(str(turns.folder / "ctranslate2"), opennmt.utils.CTranslate2Exporter())

    class TakingTurns(Trainer):
        def _evaluate(self, *arguments: Any, **options: Any) -> None:
            print("Parameters:", model.count_params())
            turns.wait(translate, export)

    steps = tf.data.Dataset.from_generator(
        lambda: map(tuple, turns.batches()), output_signature=(IDS, IDS)
    )
    adam = tf.keras.optimizers.legacy.Adam(Rates(turns.job["rates"]), 0.9, 0.98, global_clipnorm=5)
    turns.begin_training()
    TakingTurns(model, adam)(
        steps.map(example).prefetch(2), eval_steps=settings["pretrain_eval_every"]
    )


if __name__ == "__main__":
    main(Turns())
