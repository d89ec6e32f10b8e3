"""Taking out of a SentencePiece normaliser the rules that would change what a text says."""

import functools
import unicodedata
from collections.abc import Collection

import sentencepiece

from tf_debleu.text.tokenizer_files import ModelProto

# Unicode's kinds of decomposition that lose meaning, as from 10⁶ to 106, or from ① to 1.
_MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>", "<font>")
# Invisible, but part of the spelling of Persian and Hindi words, and of emoji.
_JOINERS = "\u200c\u200d"


def faithful_rules(rules: bytes, target_characters: Collection[str]) -> bytes:
    """The compiled `rules`, less those that lose meaning or that rewrite a target's character.

    So full-width marks stay as they are if the targets have them. Spaces are still normalised.
    """
    if not rules:
        return rules
    rewritten = {source for source, _ in _decompiled(rules) if len(source) == 1}
    kept = {c for c in rewritten if unicodedata.decomposition(c).startswith(_MEANINGFUL)}
    written = rewritten.intersection(target_characters) - {"▁", "\ufffd"}
    kept |= {c for c in written if c in _JOINERS or unicodedata.category(c)[0] not in "CZ"}
    return _without(rules, frozenset(kept)) if kept else rules


@functools.lru_cache(1)
def _decompiled(rules: bytes) -> list[tuple[str, str]]:
    sentencepiece.set_min_log_level(2)
    spec = ModelProto().normalizer_spec
    spec.precompiled_charsmap = rules
    return sentencepiece.SentencePieceNormalizer(normalizer_spec=spec).Decompile()


@functools.lru_cache(2)
def _without(rules: bytes, kept: frozenset[str]) -> bytes:
    if not (remaining := [rule for rule in _decompiled(rules) if kept.isdisjoint(rule[0])]):
        return b""
    compiled = sentencepiece.SentencePieceNormalizer(norm_map=remaining)
    spec = ModelProto().normalizer_spec.FromString(compiled.serialized_normalizer_spec())
    return spec.precompiled_charsmap
