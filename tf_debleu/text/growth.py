"""Growing a pretrained tokenizer until it can spell a corpus.

The model's own files are rewritten, so the run and `transformers` later read the same tokenizer.
"""

import base64
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sentencepiece

from tf_debleu.runs import model_files
from tf_debleu.runs.model_files import TOKENIZER_FILE, ModelFiles
from tf_debleu.text.normalizer import faithful_rules
from tf_debleu.text.tokenizer_files import (
    VOCABULARY_FILE,
    Piece,
    TokenizerFiles,
    normalizer_steps,
    read_tokenizer,
)

_CHUNK_WORDS = 10_000
# A letter that is in this share of the words is in nearly every batch.
_FREQUENT_SHARE = 0.01
# A model that has read a new character less often than this is apt to write another for it.
_READINGS_TO_LEARN = 100


def grown(files: ModelFiles, sources: Iterable[str], targets: Iterable[str]) -> ModelFiles:
    """With a token for each character that the tokenizer lacks, and a faithful normaliser."""
    files = files.adapted(spells_targets=True)
    if files.architecture.byte_level:
        return files
    tokenizer = read_tokenizer(files)
    source_words, target_words = (_words_of(lines, tokenizer) for lines in (sources, targets))
    models, written = [*tokenizer.models.values()], set[str]().union(*target_words)
    for model in models:
        spec, kept = model.normalizer_spec, written if model is models[-1] else ()
        spec.precompiled_charsmap = faithful_rules(spec.precompiled_charsmap, kept)
    needed = _pieces_of([*source_words], models[0]) | _pieces_of([*target_words], models[-1])
    needed |= _similar_capitals(needed - tokenizer.ids.keys(), written, tokenizer.ids)
    new = sorted(needed - tokenizer.ids.keys())
    for model in models:
        _add_characters(model, {piece for piece in needed if len(piece) == 1})

    old = files.adaptation
    capitals = {*old.paces, *(token for token in new if is_capital_of_known(token, tokenizer.ids))}
    return files.changed(_rewritten(files, tokenizer, new)).adapted(
        new_tokens=[*old.new_tokens, *new],
        first_new_id=old.first_new_id if old.new_tokens else tokenizer.free_id,
        paces=_paces(capitals, source_words + target_words),
        copied_characters=_copied({*old.copied_characters, *new}, source_words, target_words),
    )


def _copied(new: set[str], source_words: Counter[str], target_words: Counter[str]) -> str:
    """The rare ones among `new`, except those whose words the targets mostly translate."""
    written = {word.strip(string.punctuation) for word in target_words}
    copied = {w: n for w, n in source_words.items() if w.strip(string.punctuation) in written}
    read, kept = _words_with(new, source_words), _words_with(new, copied)
    rare = (c for c in new if len(c) == 1 and read[c] < _READINGS_TO_LEARN)
    return "".join(sorted(c for c in rare if 2 * kept[c] >= read[c]))


def is_capital_of_known(token: str, known: Collection[str]) -> bool:
    return len(token) == 1 and token != token.lower() and token.lower() in known


def _paces(capitals: set[str], words: Counter[str]) -> dict[str, float]:
    """These start from good rows, and a rare one should stay near its row.

    In each batch that lacks a token, Adam takes a full step towards never writing it.
    """
    counts = _words_with(capitals, words)
    frequent = max(_FREQUENT_SHARE * words.total(), 1)
    return {capital: min(counts[capital] / frequent, 1.0) for capital in sorted(capitals)}


def _words_with(characters: set[str], words: Mapping[str, int]) -> Counter[str]:
    """For each character, how many of the counted `words` hold it."""
    counts = Counter[str]()
    for word, count in words.items():
        counts.update(dict.fromkeys(characters.intersection(word), count))
    return counts


def _words_of(lines: Iterable[str], tokenizer: TokenizerFiles) -> Counter[str]:
    """The words, without the tokens that were added to the tokenizer whole."""
    added = sorted((token.content for token in tokenizer.added), key=len, reverse=True)
    ignored = re.compile("|".join([*map(re.escape, added), "\0"]))
    return Counter(word for line in lines for word in ignored.sub(" ", line).split())


def _pieces_of(words: Sequence[str], model: Any) -> set[str]:
    """The pieces that the words are cut into, with each unknown character as one."""
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    found = set[str]()
    for start in range(0, len(words), _CHUNK_WORDS):
        found.update(*processor.encode(words[start : start + _CHUNK_WORDS], out_type=str))
    known = {piece.piece for piece in model.pieces if piece.type != Piece.UNKNOWN}
    return (found & known).union(*(found - known))


def _add_characters(model: Any, characters: set[str]) -> None:
    """Gives the lowest score to those that `model` lacks, so that other text is cut as before."""
    lowest = min(piece.score for piece in model.pieces)
    for piece in sorted(characters - {piece.piece for piece in model.pieces}):
        model.pieces.add(piece=piece, score=lowest)


def _similar_capitals(new: set[str], written: set[str], known: Collection[str]) -> set[str]:
    """The missing capitals that the model could mistake a new one for.

    T5 learned to write `<unk>` for both Ä and Ö. If it were given only Ö, it would write "Örzte".
    """

    def accents(letter: str) -> str:
        return unicodedata.normalize("NFD", letter)[1:]

    used = {accents(c) for c in new if is_capital_of_known(c, known)}
    letters = (c for c in known if len(c) == 1 and accents(c) and used)
    capitals = {c.upper() for c in letters if c in written or accents(c) in used}
    return {c for c in capitals if len(c) == 1 and c not in known}


def _rewritten(files: ModelFiles, tokenizer: TokenizerFiles, new: Sequence[str]) -> dict[str, Any]:
    """The files that change when `new` take the ids from `tokenizer.free_id` on."""
    first = tokenizer.free_id
    new_ids = {token: first + n for n, token in enumerate(new)}

    def moved(ids: Any) -> Any:
        if isinstance(ids, list):
            return [*map(moved, ids)]
        return ids + len(new) if isinstance(ids, int) and ids >= first else ids

    found = {name: files.json(name) for name in files.contents if name.endswith(".json")}
    config = found[model_files.CONFIG_FILE]
    for settings in (config, found.get(model_files.GENERATION_FILE, {})):
        for key in settings:
            if key.endswith("_token_id") or key in model_files.BANNING_KEYS:
                settings[key] = moved(settings[key])
    for key in ("vocab_size", "decoder_vocab_size"):
        if config.get(key):
            config[key] += len(new)
    if entries := found.get(model_files.TOKENIZER_CONFIG_FILE, {}).get("added_tokens_decoder"):
        entries = {str(moved(int(i))): entry for i, entry in entries.items()}
        found[model_files.TOKENIZER_CONFIG_FILE]["added_tokens_decoder"] = entries
    for name, more in ((model_files.ADDED_TOKENS_FILE, {}), (VOCABULARY_FILE, new_ids)):
        if name in found:
            found[name] = {token: moved(i) for token, i in found[name].items()} | more

    if not (described := found.get(TOKENIZER_FILE)):
        return found | {name: m.SerializeToString() for name, m in tokenizer.models.items()}
    model, vocabulary = tokenizer.models[TOKENIZER_FILE], described["model"]["vocab"]
    if isinstance(vocabulary, dict):
        vocabulary |= new_ids
    else:
        lowest = min(score for _, score in vocabulary)
        vocabulary += [[token, lowest] for token in new]
    for token in described["added_tokens"] or []:
        token["id"] = moved(token["id"])
    for token in (described.get("post_processor") or {}).get("special_tokens", {}).values():
        token["ids"] = moved(token["ids"])
    for step in normalizer_steps(described):
        rules = model.normalizer_spec.precompiled_charsmap
        step["precompiled_charsmap"] = base64.b64encode(rules).decode()
    return found
