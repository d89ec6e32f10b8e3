"""The BLEU and chrF scores that are reported. All come from sacrebleu."""

import itertools
import statistics
from collections.abc import Collection, Sequence
from typing import Any

import regex
import sacrebleu

References = Sequence[Sequence[str]]

# Scripts that put no space between words. sacrebleu has a built-in tokenizer for Chinese, and the
# others are scored by character.
_HAN = regex.compile(r"[\u4e00-\u9fff]")
_UNSPACED = regex.compile(
    r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)


def sample(lines: Sequence[str]) -> Sequence[str]:
    """A few thousand evenly spaced lines. Two lists of equal length give the same rows."""
    return lines[:: max(1, len(lines) // 2000)]


def script_tokenizer(lines: Sequence[str]) -> str:
    """sacrebleu's tokenizer for text in this script."""
    lines = sample(lines)
    unspaced = sum(bool(_UNSPACED.search(line)) for line in lines)
    chinese = sum(bool(_HAN.search(line) and not _UNSPACED.search(line)) for line in lines)
    if unspaced + chinese <= len(lines) / 2:
        return "13a"
    return "zh" if chinese > unspaced else "char"


def bleu_tokenizer(lines: Sequence[str]) -> str:
    """`script_tokenizer`, or "none" if the text is tokenised already."""
    by_script, lines = script_tokenizer(lines), sample(lines)
    spaced, attached, stops = (
        sum(bool(regex.search(ending, line)) for line in lines)
        for ending in (r" [.!?]$", r"\w[.!?]$", r" \.$")
    )
    # French has a space before "?" and "!", so only a space before full stops shows tokenising.
    is_tokenised = spaced > attached and stops > len(lines) / 10
    return "none" if is_tokenised and by_script == "13a" else by_script


def bleu_options(tokenize: str, references: References) -> dict[str, Any]:
    """The arguments of `sacrebleu.BLEU`.

    If every line has a reference of under four tokens, only the n-gram orders that occur count.
    A perfect output would otherwise score 0.
    """
    split = sacrebleu.BLEU(tokenize=tokenize).tokenizer
    short = all(any(len(split(text).split()) < 4 for text in texts) for texts in references)
    return {"tokenize": tokenize, "force": True, "effective_order": short}


class Scorer:
    """Computes corpus scores, and records sacrebleu's signature for each.

    `references` has a list for each output, and the lists may differ in length. `further` names
    the scores that were asked for beside BLEU and chrF.
    """

    def __init__(self, tokenize: str, further: Collection[str] = ()) -> None:
        self.tokenize, self.further = tokenize, further
        self.signatures: dict[str, str] = {}

    def bleu(self, name: str, outputs: Sequence[str], references: References) -> dict[str, float]:
        metric = sacrebleu.BLEU(**bleu_options(self.tokenize, references))
        return self.with_sacrebleu(metric, name, outputs, references)

    def chrf(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        return self.with_sacrebleu(sacrebleu.CHRF(), "chrf", outputs, references)

    def translation(self, outputs: Sequence[str], references: References) -> dict[str, float]:
        """BLEU, chrF, and the ratio of output length to mean reference length, in characters."""
        expected = sum(statistics.fmean(map(len, texts)) for texts in references)
        return {
            **self.bleu("bleu", outputs, references),
            **self.chrf(outputs, references),
            "length_ratio": sum(map(len, outputs)) / max(1, expected),
        }

    def with_sacrebleu(
        self,
        metric: sacrebleu.metrics.base.Metric,
        name: str,
        outputs: Sequence[str],
        references: References,
    ) -> dict[str, float]:
        # sacrebleu would silently cut both lists to the length of the shorter.
        if len(references) != len(outputs) or any(isinstance(texts, str) for texts in references):
            raise ValueError(
                f"Each of the {len(outputs)} outputs needs a list of references. "
                "Nest them as [line][reference]."
            )
        # `corpus_score` would hold the n-grams of all references at once: 30 KB a line for chrF.
        counts = [
            metric._extract_corpus_statistics([output], one_each(texts))[0]
            for output, texts in zip(outputs, references, strict=True)
        ]
        if len(set(map(len, references))) > 1:
            metric.num_refs = -1  # The signature then says "var".
        self.signatures[name] = str(metric.get_signature())
        return {name: metric._aggregate_and_compute(counts).score}


def reference_sets(references: References) -> list[Any]:
    """`[line][reference]` to sacrebleu's `[reference][line]`, in which None fills the gaps."""
    return list(map(list, itertools.zip_longest(*references)))


def prefixed(baseline: str, scores: dict[str, float]) -> dict[str, float]:
    """A baseline's scores under the names that results.json gives them, such as `copy_bleu`."""
    return {f"{baseline}_{name}": value for name, value in scores.items()}


def one_each(lines: Sequence[str]) -> References:
    return [[line] for line in lines]
