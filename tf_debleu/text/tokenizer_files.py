"""What a pretrained tokenizer's files say: its tokens, their ids, and how text is cut into them.

The ids are those that `transformers` gives, for each of the ways in which it stores a tokenizer.
"""

import base64
import re
from typing import Any, NamedTuple

from sentencepiece import sentencepiece_model_pb2

from tf_debleu.runs.model_files import (
    ADDED_TOKENS_FILE,
    TOKENIZER_CONFIG_FILE,
    TOKENIZER_FILE,
    ModelFiles,
    tokenizer_steps,
)

ModelProto: Any = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
Piece = ModelProto.SentencePiece
VOCABULARY_FILE, MERGES_FILE = "vocab.json", "merges.txt"
_MODEL_FILES = ("source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model")
_CONTROL = re.compile(r"▁?<(?:pad|/?s|unk|mask|extra_id_\d+)>")
_UNMERGED_TOKENS = 256 + 16  # of a byte-level vocabulary: the bytes, and room for special tokens

# These models' files do not list their languages, whose ids follow the pieces' in this order.
_M2M100_LANGUAGES = {
    "m2m100": """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
        gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk
        ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th
        tl tn tr uk ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}
_MBART_LANGUAGES = """ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ
    ko_KR lt_LT lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN"""
_MBART50_LANGUAGES = f"""{_MBART_LANGUAGES} af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH
    mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA
    gl_ES sl_SI"""


class AddedToken(NamedTuple):
    """A token that is matched in a text before the rest is cut up, such as a user's `<hl>`."""

    content: str
    lstrip: bool = False  # whether it swallows the space before it
    rstrip: bool = False
    normalized: bool = False


class TokenizerFiles(NamedTuple):
    ids: dict[str, int]
    reserved: set[int]  # ids that are not text
    added: list[AddedToken]
    languages: list[str]  # tokens
    # SentencePiece models by their file. The first reads sources, and the last reads targets.
    models: dict[str, Any]
    merges: list[list[str]]  # of a byte-level vocabulary, best first
    free_id: int  # where new pieces go. The ids from here on then move up.


def read_tokenizer(files: ModelFiles) -> TokenizerFiles:
    described, settings = files.json(TOKENIZER_FILE), files.json(TOKENIZER_CONFIG_FILE)
    size, is_bytes = files.config["vocab_size"], files.architecture.byte_level
    models = {name: _read_model(files, name) for name in _MODEL_FILES if name in files.contents}
    ids, later = _pieces(files, described, models)
    free_id = max(ids.values()) + 1
    if files.config["model_type"] == "marian" and ids.get("<pad>") == free_id - 1:
        free_id -= 1  # CTranslate2 takes Marian's last token for its padding.
    if described and not is_bytes:
        models = {TOKENIZER_FILE: _as_model(described)}
    merges = _merges(files, described, len(ids)) if is_bytes else []
    ids |= {token: len(ids) + n for n, token in enumerate(later)}

    listed = [{"content": token, "id": i} for token, i in files.json(ADDED_TOKENS_FILE).items()]
    listed += described.get("added_tokens") or []
    listed += [x | {"id": int(i)} for i, x in settings.get("added_tokens_decoder", {}).items()]
    entries = {entry["content"]: entry for entry in listed}
    ids = {token: entry["id"] for token, entry in entries.items()} | ids
    pattern = re.compile(files.architecture.language_token or "(?!)")
    languages = [token for token, i in ids.items() if pattern.fullmatch(token) and i < size]

    controls = {p.piece for m in models.values() for p in m.pieces if p.type == Piece.CONTROL}
    controls = {*filter(_CONTROL.fullmatch, ids), *languages, *(controls - entries.keys())}
    if not files.adaptation.reads_added_tokens:
        controls |= entries.keys()
    if files.config["model_type"] == "marian":  # Its language tokens are typed into the source.
        entries |= {token: {"content": token} for token in languages}
        controls -= {*languages}
    if beyond := [token for token, i in ids.items() if i >= size and token not in controls]:
        raise ValueError(f"the model has no embedding for its token {beyond[0]!r}")
    added = [entry for token, entry in entries.items() if token not in controls]
    if any(entry.get("single_word") for entry in added):
        raise ValueError("an added token has single_word set, which is not supported")
    ids = {token: i for token, i in ids.items() if i < size}
    return TokenizerFiles(
        ids,
        {ids[token] for token in controls if token in ids},
        [AddedToken(**{key: x[key] for key in AddedToken._fields if key in x}) for x in added],
        languages,
        models,
        merges,
        free_id,
    )


def normalizer_steps(described: dict[str, Any]) -> list[dict[str, Any]]:
    """Those in a tokenizer.json that hold SentencePiece's rules."""
    return [x for x in tokenizer_steps(described["normalizer"]) if x.get("precompiled_charsmap")]


def _pieces(
    files: ModelFiles, described: dict[str, Any], models: dict[str, Any]
) -> tuple[dict[str, int], list[str]]:
    """The ids of the pieces, and the tokens that follow them though no file says so."""
    kind = files.tokenizer_class
    if described:
        vocabulary = described["model"]["vocab"]
        if isinstance(vocabulary, dict):
            return vocabulary, []
        return {piece: i for i, (piece, _) in enumerate(vocabulary)}, []
    if VOCABULARY_FILE in files.contents:
        if kind != "M2M100Tokenizer":
            return files.json(VOCABULARY_FILE), []
        codes = _M2M100_LANGUAGES[files.json(TOKENIZER_CONFIG_FILE).get("language_codes", "m2m100")]
        return files.json(VOCABULARY_FILE), [f"__{code}__" for code in codes.split()]
    (model,) = models.values()
    pieces, later = [piece.piece for piece in model.pieces], []
    if kind.startswith("MBart"):  # fairseq puts its own special tokens first.
        pieces[:3] = ["<s>", "<pad>", "</s>", "<unk>"]
        codes = _MBART50_LANGUAGES if kind == "MBart50Tokenizer" else _MBART_LANGUAGES
        later = [*codes.split(), "<mask>"]
    return {piece: i for i, piece in enumerate(pieces)}, later


def _read_model(files: ModelFiles, name: str) -> Any:
    model = ModelProto.FromString(files.contents[name])
    if model.trainer_spec.byte_fallback:
        if VOCABULARY_FILE in files.contents:
            raise ValueError("its tokenizer has byte pieces")
        # `transformers` does not spell unknown characters in bytes, though mT5's model could.
        model.trainer_spec.byte_fallback = False
        for piece in model.pieces:
            piece.type = Piece.NORMAL if piece.type == Piece.BYTE else piece.type
    return model


def _as_model(described: dict[str, Any]) -> Any:
    """A SentencePiece model from a tokenizer.json. Its pieces' places are not their ids."""
    stored, model = described["model"], ModelProto()
    if stored.get("byte_fallback"):
        raise ValueError("its tokenizer has byte pieces")
    if "merges" in stored:
        # SentencePiece merges the pair whose piece has the highest score.
        model.trainer_spec.model_type, unknown = model.trainer_spec.BPE, stored["unk_token"]
        merged = ("".join(_pair(merge)) for merge in stored["merges"])
        pieces = [unknown, *merged, *(piece for piece in stored["vocab"] if len(piece) == 1)]
        scores = [(piece, -rank) for rank, piece in enumerate(dict.fromkeys(pieces))]
    else:
        scores = stored["vocab"]
        unknown = scores[stored["unk_id"]][0]
    controls = {token["content"] for token in described["added_tokens"] or []}
    for piece, score in scores:
        kind = Piece.CONTROL if piece in controls else Piece.NORMAL
        model.pieces.add(piece=piece, score=score, type=Piece.UNKNOWN if piece == unknown else kind)
    for step in normalizer_steps(described):
        model.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
    return model


def _merges(files: ModelFiles, described: dict[str, Any], pieces: int) -> list[list[str]]:
    if described:
        return [_pair(merge) for merge in described["model"]["merges"]]
    lines = files.contents[MERGES_FILE].decode().splitlines()
    merges = [_pair(line) for line in lines if line and not line.startswith("#version")]
    if len(merges) < pieces - _UNMERGED_TOKENS:
        raise ValueError(f"{MERGES_FILE} is cut short")
    return merges


def _pair(merge: str | list[str]) -> list[str]:
    return merge.split(" ") if isinstance(merge, str) else merge
