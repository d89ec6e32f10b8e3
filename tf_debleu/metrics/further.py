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
_WORD = regex.compile(r"[\pL\pM\pN]+")


def checked_names(given: str | Iterable[str] | None) -> set[str]:
    """`given` has names, which may also stand between commas."""
    listed = given if isinstance(given, str) else ",".join(map(str, given or ()))
    names = set(listed.lower().replace(",", " ").split())
    if unknown := names.difference(NAMES):
        raise InputError(f"--metrics has no {min(unknown)!r}. Give some of: {', '.join(NAMES)}.")
    return names


class FurtherScorer(Scorer):
    def __init__(self, tokenize: str, names: set[str]) -> None:
        super().__init__(tokenize)
        self._names, self._is_unspaced = names, tokenize in ("zh", "char")

    def further(
        self, sources: Sequence[str], outputs: Sequence[str], references: References
    ) -> dict[str, float]:
        scores: dict[str, float] = {}
        if "ter" in self._names:
            scores |= self._ter(outputs, references)
        if "rouge" in self._names:
            scores |= self._rouge(outputs, references)
        for name, tokenize, lower in (("sari", "13a", True), ("gleu", "none", False)):
            if name in self._names:
                tokenize = self.tokenize if self._is_unspaced else tokenize
                words = functools.partial(_words, tokenize=tokenize, lower=lower)
                pools = [words(pool) for pool in references]
                scores[name] = getattr(edits, name)(words(sources), words(outputs), pools)
                self.signatures[name] = f"case:{'lc' if lower else 'mixed'}|tok:{tokenize}"
        return scores

    def _ter(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        is_chinese, by_character = self.tokenize == "zh", self.tokenize == "char"
        if by_character:  # sacrebleu's TER does not split kana or Thai.
            outputs, *references = ([*map(" ".join, lines)] for lines in (outputs, *references))
        ter = sacrebleu.TER(normalized=is_chinese, asian_support=is_chinese)
        scores = self.with_sacrebleu(ter, "ter", outputs, references)
        self.signatures["ter"] += "|by:character" * by_character
        return scores

    def _rouge(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        """Each line's F-measure against its best reference, with no stemming."""
        from rouge_score.rouge_scorer import RougeScorer  # Here, as it takes a while.

        # rouge-score reads only a to z and digits, so it would give other scripts 0.
        text = "".join(sample([pool[0] for pool in references]))
        is_latin = 2 * len(regex.findall(r"\p{Latin}", text)) >= len(regex.findall(r"\pL", text))
        tokenize = self.tokenize if self._is_unspaced else "none"
        any_script = types.SimpleNamespace(
            tokenize=lambda line: _WORD.findall(" ".join(*_words([line], tokenize, lower=True)))
        )
        scorer = RougeScorer([*_ROUGES.values()], tokenizer=None if is_latin else any_script)
        found = map(scorer.score_multi, references, outputs)
        means = np.mean([[line[key].fmeasure for key in _ROUGES.values()] for line in found], 0)
        letters = "a-z" if is_latin else "all"
        signature = f"stem:no|letters:{letters}|version:{version('rouge-score')}"
        self.signatures |= dict.fromkeys(_ROUGES, signature)
        return dict(zip(_ROUGES, (100 * means).tolist(), strict=True))


def _words(lines: Sequence[str], tokenize: str, lower: bool) -> list[list[str]]:
    split = _tokenizer(tokenize)
    return [split(line.lower() if lower else line).split() for line in lines]


@functools.cache
def _tokenizer(name: str) -> BaseTokenizer:
    return sacrebleu.BLEU(tokenize=name).tokenizer
