"""Reported scores of text. All come from sacrebleu."""

import itertools
import re
import statistics
from collections.abc import Sequence
from typing import Any

import sacrebleu

References = Sequence[Sequence[str]]

_HAN = re.compile(r"[\u4e00-\u9fff]")


def bleu_tokenizer(lines: Sequence[str]) -> str:
    """sacrebleu's tokenizer for such text: none if it is tokenised already."""
    sample = lines[:: max(1, len(lines) // 2000)]
    if sum(bool(_HAN.search(line)) for line in sample) > len(sample) / 2:
        return "zh"
    spaced = sum(bool(re.search(r" [.!?]$", line)) for line in sample)
    attached = sum(bool(re.search(r"\w[.!?]$", line)) for line in sample)
    return "none" if spaced > attached else "13a"


class Scorer:
    """Corpus scores, and the signature of each score that it has given.

    `references` holds those of each output, which need not be equally many.
    """

    def __init__(self, tokenize: str) -> None:
        self._tokenize = tokenize
        self.signatures: dict[str, str] = {}

    def bleu(self, name: str, outputs: Sequence[str], references: References) -> dict[str, float]:
        metric = sacrebleu.BLEU(tokenize=self._tokenize, force=True)
        return self._score(metric, name, outputs, references)

    def translation(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        """BLEU, chrF, and the outputs' characters over their references' mean."""
        expected = sum(statistics.fmean(map(len, texts)) for texts in references)
        return {
            **self.bleu("bleu", outputs, references),
            **self._score(sacrebleu.CHRF(), "chrf", outputs, references),
            "length_ratio": sum(map(len, outputs)) / max(1, expected),
        }

    def copying(self, sources: Sequence[str], references: References) -> dict[str, float]:
        """What a system that hands back its input would score."""
        return prefixed("copy", self.translation(sources, references))

    def _score(
        self,
        metric: sacrebleu.metrics.base.Metric,
        name: str,
        outputs: Sequence[str],
        references: References,
    ) -> dict[str, float]:
        # sacrebleu would stop at the shorter list without a word.
        if len(references) != len(outputs) or any(isinstance(texts, str) for texts in references):
            raise ValueError(
                f"Each of the {len(outputs)} outputs needs a list of references. "
                "Nest them as [line][reference]."
            )
        score = metric.corpus_score(outputs, reference_sets(references)).score
        self.signatures[name] = str(metric.get_signature())
        return {name: score}


def reference_sets(references: References) -> list[Any]:
    """`[line][reference]` to sacrebleu's `[reference][line]`, in which None fills the gaps."""
    return list(map(list, itertools.zip_longest(*references)))


def prefixed(baseline: str, scores: dict[str, float]) -> dict[str, float]:
    """A baseline's scores, as they are stored beside a model's."""
    return {f"{baseline}_{name}": value for name, value in scores.items()}


def one_each(lines: Sequence[str]) -> References:
    return [[line] for line in lines]
