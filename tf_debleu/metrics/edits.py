"""Scores for editing, which compare an output with its source as well as with its references.

Each takes lines as lists of words, and gives 0 to 100. Neither's usual code is on PyPI.
"""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np

Words = Sequence[str]
_ORDERS = (1, 2, 3, 4)
_GLEU_DRAWS = 500


def sari(
    sources: Sequence[Words], outputs: Sequence[Words], references: Sequence[Sequence[Words]]
) -> float:
    """For simplification (Xu et al. 2016), over a corpus as in EASSE (Alva-Manchego et al. 2019).

    It is the mean F1 of the n-grams that were added, kept and deleted, for each order.
    """
    counts = np.zeros((len(_ORDERS), 3, 2))
    for source, output, pool in zip(sources, outputs, references, strict=True):
        for n in _ORDERS:
            # The references' counts are summed, so the others count once for each reference.
            before, after = (_ngrams([words] * len(pool), n) for words in (source, output))
            edits = (_edits(before, side) for side in (after, _ngrams(pool, n)))
            counts[n - 1] += [
                ((made & wanted).total(), made.total() + wanted.total())
                for made, wanted in zip(*edits, strict=True)
            ]
    return 100 * float(np.mean(2 * counts[..., 0] / np.maximum(counts[..., 1], 1)))


def gleu(
    sources: Sequence[Words], outputs: Sequence[Words], references: Sequence[Sequence[Words]]
) -> float:
    """For grammar correction (Napoles et al. 2016): BLEU, less the n-grams left uncorrected.

    It is the mean over draws of one reference for each line. The draws are those of JFLEG's
    script under Python 2, which the published figures come from.
    """
    counts = np.array(
        [
            _gleu_counts(source, output, reference)
            for source, output, pool in zip(sources, outputs, references, strict=True)
            for reference in pool
        ]
    )
    sizes = np.array([len(pool) for pool in references])
    starts, total = np.cumsum(sizes) - sizes, 0.0
    for draw in range(_GLEU_DRAWS):
        uniform = random.Random(101 * draw).random
        chosen = starts + (sizes * [uniform() for _ in references]).astype(int)
        if (sums := counts[chosen].sum(axis=0)).all():
            (reference_length, length), (matches, ngrams) = sums[0], sums[1:].T
            total += np.exp(min(0, 1 - reference_length / length) + np.log(matches / ngrams).mean())
    return 100 * float(total) / _GLEU_DRAWS


def _ngrams(lines: Sequence[Words], n: int) -> Counter[Words]:
    return Counter(tuple(words[i : i + n]) for words in lines for i in range(len(words) - n + 1))


def _edits(before: Counter[Words], after: Counter[Words]) -> list[Counter[Words]]:
    """What was added, kept and deleted. An added n-gram counts once, however often it comes."""
    return [Counter(after.keys() - before.keys()), before & after, before - after]


def _gleu_counts(source: Words, output: Words, reference: Words) -> list[tuple[int, int]]:
    """The two lengths, then each order's matches and n-grams."""
    counts = [(len(reference), len(output))]
    for n in _ORDERS:
        before, after, wanted = (_ngrams([words], n) for words in (source, output, reference))
        uncorrected = sum(count for x, count in (after & before).items() if x not in wanted)
        counts.append((max((after & wanted).total() - uncorrected, 0), after.total()))
    return counts
