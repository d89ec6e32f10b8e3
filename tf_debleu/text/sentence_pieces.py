"""T5's tokenizer: a SentencePiece unigram model, run by tensorflow-text."""

import base64
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text
from sentencepiece import sentencepiece_model_pb2

from tf_debleu.runs.model_files import TOKENIZER_FILE, read_model_json
from tf_debleu.tensors.special_ids import SpecialIds
from tf_debleu.text.patterns import WORD_START
from tf_debleu.text.pretrained import PretrainedTokenizer, one_line

ModelProto: Any = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
_Piece = ModelProto.SentencePiece


class SentencePieceTokenizer(PretrainedTokenizer):
    """`size` is that of the model's embedding table, which has spare ids past the last piece."""

    def __init__(self, folder: Path, size: int, *, pad: int, start: int, end: int) -> None:
        if (folder / TOKENIZER_FILE).exists():
            proto = _as_proto(read_model_json(folder / TOKENIZER_FILE))
        else:
            proto = ModelProto.FromString((folder / "spiece.model").read_bytes())
        kinds = [piece.type for piece in proto.pieces]
        if _Piece.BYTE in kinds or len(kinds) > size:
            raise ValueError("its tokenizer has byte pieces, or more pieces than the model has ids")
        super().__init__(
            [piece.piece.encode() for piece in proto.pieces] + [b""] * (size - len(kinds)),
            SpecialIds(pad, start, end, kinds.index(_Piece.UNKNOWN)),
            {i for i, kind in enumerate(kinds) if kind in (_Piece.UNKNOWN, _Piece.CONTROL)},
        )
        # Pieces come as strings and not ids, so that an unknown piece keeps its text.
        self._splitter = tf_text.SentencepieceTokenizer(proto.SerializeToString(), tf.string)

    def split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._splitter.tokenize(one_line(text))

    def join(self, tokens: tf.Tensor) -> tf.Tensor:
        text = tf.strings.reduce_join(tokens, axis=-1)
        return " " + one_line(tf.strings.regex_replace(text, WORD_START, " "))


def _as_proto(described: dict[str, Any]) -> Any:
    """A SentencePiece model from a tokenizer.json, since `transformers` saves no spiece.model."""
    model, normalizer = described["model"], described["normalizer"] or {}
    if model.get("byte_fallback"):
        raise ValueError("its tokenizer has byte pieces")
    controls = {token["id"] for token in described["added_tokens"] or []}
    proto = ModelProto()
    for index, (text, score) in enumerate(model["vocab"]):
        kind = _Piece.CONTROL if index in controls else _Piece.NORMAL
        proto.pieces.add(
            piece=text, score=score, type=_Piece.UNKNOWN if index == model["unk_id"] else kind
        )
    for step in normalizer.get("normalizers", [normalizer]):
        if rules := step.get("precompiled_charsmap"):
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
    return proto
