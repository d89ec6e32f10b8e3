"""Reported scores of text. All come from sacrebleu."""

import re
from collections.abc import Sequence

import sacrebleu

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
    """Corpus scores, and the signature of each score that it has given."""

    def __init__(self, tokenize: str) -> None:
        self._tokenize = tokenize
        self.signatures: dict[str, str] = {}

    def bleu(
        self, name: str, outputs: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, float]:
        """`references` holds one list of lines for each reference set."""
        metric = sacrebleu.BLEU(tokenize=self._tokenize, force=True)
        return self._score(metric, name, outputs, references)

    def chrf(self, outputs: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
        return self._score(sacrebleu.CHRF(), "chrf", outputs, references)

    def _score(
        self,
        metric: sacrebleu.metrics.base.Metric,
        name: str,
        outputs: Sequence[str],
        references: Sequence[Sequence[str]],
    ) -> dict[str, float]:
        # sacrebleu would stop at the shorter list without a word.
        if any(isinstance(lines, str) or len(lines) != len(outputs) for lines in references):
            raise ValueError(
                f"Each set of references must be a list of {len(outputs)} lines, one for each "
                "output. Nest them as [set][line]."
            )
        score = metric.corpus_score(outputs, references).score
        self.signatures[name] = str(metric.get_signature())
        return {name: score}
