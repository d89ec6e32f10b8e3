"""The scores that `evaluate --metrics` adds to BLEU and chrF."""

import functools
import types
from collections.abc import Iterable, Sequence
from importlib.metadata import version

import numpy as np
import regex
import sacrebleu
from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

from tf_debleu.errors import InputError
from tf_debleu.metrics import edits
from tf_debleu.metrics.scores import References, Scorer, sample

NAMES = ("bleu", "chrf", "ter", "rouge", "sari", "gleu")
NEED_SOURCES = ("sari", "gleu")
_ROUGES = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_l": "rougeL"}
_UNSPACED = ("zh", "char")  # sacrebleu's tokenizers for scripts without spaces
_WORD = regex.compile(r"[\pL\pM\pN]+")


def checked_names(given: str | Iterable[str] | None) -> set[str]:
    """`given` has names, which may also stand between commas."""
    listed = given if isinstance(given, str) else ",".join(map(str, given or ()))
    names = set(listed.lower().replace(",", " ").split())
    if unknown := names.difference(NAMES):
        raise InputError(f"--metrics has no {min(unknown)!r}. Give some of: {', '.join(NAMES)}.")
    return names


def further_scores(
    scorer: Scorer, sources: Sequence[str], outputs: Sequence[str], references: References
) -> dict[str, float]:
    """Those that `scorer.further` names. A reference that is repeated counts each time."""
    scores: dict[str, float] = {}
    if "ter" in scorer.further:
        scores |= _ter(scorer, outputs, references)
    if "rouge" in scorer.further:
        scores |= _rouge(scorer, outputs, references)
    for name, tokenize, lower in (("sari", "13a", True), ("gleu", "none", False)):
        if name in scorer.further:
            tokenize = scorer.tokenize if scorer.tokenize in _UNSPACED else tokenize
            words = functools.partial(_words, tokenize=tokenize, lower=lower)
            pools = [words(pool) for pool in references]
            scores[name] = getattr(edits, name)(words(sources), words(outputs), pools)
            scorer.signatures[name] = f"case:{'lc' if lower else 'mixed'}|tok:{tokenize}"
    return scores


def _ter(scorer: Scorer, outputs: Sequence[str], references: References) -> dict[str, float]:
    is_chinese, by_character = scorer.tokenize == "zh", scorer.tokenize == "char"
    if by_character:  # sacrebleu's TER does not split kana or Thai.
        outputs, *references = ([*map(" ".join, lines)] for lines in (outputs, *references))
    ter = sacrebleu.TER(normalized=is_chinese, asian_support=is_chinese)
    scores = scorer.with_sacrebleu(ter, "ter", outputs, references)
    scorer.signatures["ter"] += "|by:character" * by_character
    return scores


def _rouge(scorer: Scorer, outputs: Sequence[str], references: References) -> dict[str, float]:
    """Each line's F-measure against its best reference, with no stemming."""
    from rouge_score.rouge_scorer import RougeScorer  # Here, as it takes a while.

    # rouge-score reads only a to z and digits, so it would give other scripts 0.
    text = "".join(sample([pool[0] for pool in references]))
    is_latin = 2 * len(regex.findall(r"\p{Latin}", text)) >= len(regex.findall(r"\pL", text))
    tokenize = scorer.tokenize if scorer.tokenize in _UNSPACED else "none"
    any_script = types.SimpleNamespace(
        tokenize=lambda line: _WORD.findall(" ".join(*_words([line], tokenize, lower=True)))
    )
    rouge = RougeScorer([*_ROUGES.values()], tokenizer=None if is_latin else any_script)
    found = map(rouge.score_multi, references, outputs)
    means = np.mean([[line[key].fmeasure for key in _ROUGES.values()] for line in found], 0)
    letters = "a-z" if is_latin else "all"
    signature = f"stem:no|letters:{letters}|version:{version('rouge-score')}"
    scorer.signatures |= dict.fromkeys(_ROUGES, signature)
    return dict(zip(_ROUGES, (100 * means).tolist(), strict=True))


def _words(lines: Sequence[str], tokenize: str, lower: bool) -> list[list[str]]:
    split = _tokenizer(tokenize)
    return [split(line.lower() if lower else line).split() for line in lines]


@functools.cache
def _tokenizer(name: str) -> BaseTokenizer:
    return sacrebleu.BLEU(tokenize=name).tokenizer
