"""How sure a gain in BLEU is: the paired bootstrap (Koehn 2004), on sacrebleu's counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sacrebleu

from tf_debleu.metrics.scores import References, bleu_options

_RESAMPLES = 1000


class Gain(NamedTuple):
    """A gain in a score, with the ends of its 95% interval."""

    gain: float
    low: float
    high: float

    @property
    def is_beyond_noise(self) -> bool:
        return self.low > 0


def mean_gain(differences: np.ndarray) -> Gain:
    """For a score that is a mean over lines, from each line's gain. One line proves nothing."""
    mean, lines = float(differences.mean()), len(differences)
    margin = 1.96 * float(differences.std(ddof=1)) / lines**0.5 if lines > 1 else np.inf
    return Gain(mean, mean - margin, mean + margin)


class BleuCounter:
    """Scores many sets of outputs against the same references."""

    def __init__(self, references: References, tokenize: str) -> None:
        self._references, self._options = references, bleu_options(tokenize, references)
        self._metric = sacrebleu.BLEU(tokenize=tokenize, force=True, effective_order=True)
        self._known: dict[tuple[int, str], list[int]] = {}

    def counts(self, outputs: Sequence[str]) -> np.ndarray:
        """`[lines, 10]`: matches and totals for each order, then the two lengths."""
        for line, (output, references) in enumerate(zip(outputs, self._references, strict=True)):
            if (line, output) not in self._known:
                s = self._metric.sentence_score(output, references)
                self._known[line, output] = [*s.counts, *s.totals, s.sys_len, s.ref_len]
        return np.array([self._known[key] for key in enumerate(outputs)], np.float64)

    def bleu(self, outputs: Sequence[str]) -> float:
        return self._of_totals(self.counts(outputs).sum(axis=0))

    def gain(self, ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> Gain:
        """The mean gain of `ours` over `theirs`, which each have the outputs of one or more seeds.

        Each resample draws the lines and the seeds anew, so the interval covers both.
        """
        counts = np.array([[self.counts(outputs) for outputs in side] for side in (ours, theirs)])
        _, seeds, lines, _ = counts.shape
        random = np.random.default_rng(0)

        def gain_of(line_weights: np.ndarray, chosen_seeds: np.ndarray) -> float:
            better, worse = (
                map(self._of_totals, x) for x in (line_weights @ counts)[:, chosen_seeds]
            )
            return (sum(better) - sum(worse)) / seeds

        resampled = [
            gain_of(
                np.bincount(random.integers(lines, size=lines), minlength=lines),
                random.choice(np.arange(seeds), seeds),
            )
            for _ in range(_RESAMPLES)
        ]
        low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
        return Gain(gain_of(np.ones(lines), np.arange(seeds)), low, high)

    def _of_totals(self, totals: np.ndarray) -> float:
        *ngrams, length, reference_length = map(int, totals)
        return sacrebleu.BLEU.compute_bleu(
            ngrams[:4],
            ngrams[4:],
            length,
            reference_length,
            smooth_method="exp",
            effective_order=self._options["effective_order"],
        ).score
