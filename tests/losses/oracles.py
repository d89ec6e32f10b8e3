"""Each loss as plain float64 loops over words. A sentence is `(probs [T, V], references)`."""

import math
from collections import Counter

import numpy as np


def bag(words, n):
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def limits(references, n):
    most = Counter()
    for reference in references:
        most |= bag(reference, n)
    return most


def reached(probs, steps, eos_id):
    """The chance that none of the first `steps` steps is the end token."""
    return 1.0 if eos_id is None else math.prod(1 - probs[t, eos_id] for t in range(steps))


def chances(probs, ngram, eos_id):
    return [
        reached(probs, t, eos_id) * math.prod(probs[t + k, word] for k, word in enumerate(ngram))
        for t in range(len(probs) - len(ngram) + 1)
    ]


def total(probs, n, eos_id):
    return sum(reached(probs, t + n, eos_id) for t in range(len(probs) - n + 1))


def closest(probs, references, eos_id):
    return min(references, key=lambda r: (abs(len(r) - total(probs, 1, eos_id)), len(r)))


def expected_matches(probs, references, n, eos_id=None):
    matches = 0.0
    for ngram, limit in limits(references, n).items():
        q = chances(probs, ngram, eos_id)
        matches += sum(here * min(1, limit / (1 + sum(q) - here)) for here in q)
    return matches


def clipped_counts(probs, references, n, eos_id=None):
    return sum(min(sum(chances(probs, g, eos_id)), c) for g, c in limits(references, n).items())


def log_bleu(sentences, eos_id, smooth, count_matches, weights=(0.25,) * 4):
    score = 0.0
    for n, weight in enumerate(weights, 1):
        extra = smooth and n > 1
        matches = sum(count_matches(p, refs, n, eos_id) for p, refs in sentences) + extra
        ngrams = sum(total(p, n, eos_id) for p, _ in sentences) + extra
        score += weight * math.log(matches / ngrams)
    length = sum(total(p, 1, eos_id) for p, _ in sentences)
    wanted = sum(len(closest(p, refs, eos_id)) for p, refs in sentences)
    return score + min(0, 1 - wanted / length)


def debleu(sentences, eos_id, smooth):
    return -log_bleu(sentences, eos_id, smooth, expected_matches)


def lower_bound(sentences, eos_id, smooth):
    return -math.exp(log_bleu(sentences, eos_id, smooth, expected_matches))


def soft_bleu(sentences, eos_id, smooth):
    return -log_bleu(sentences, eos_id, smooth, clipped_counts)


def bag_of_ngrams(sentences, eos_id, smooth):
    matches = sum(clipped_counts(p, refs, 2, eos_id) for p, refs in sentences)
    size = sum(
        total(p, 2, eos_id) + bag(closest(p, refs, eos_id), 2).total() for p, refs in sentences
    )
    return -2 * matches / size


def lcs(sentences, eos_id, smooth):
    def common_and_size(probs, reference):
        table = np.zeros((len(probs) + 1, len(reference) + 1))
        for t in range(len(probs)):
            for j, word in enumerate(reference):
                p = reached(probs, t, eos_id) * probs[t, word]
                skip = max(table[t, j + 1], table[t + 1, j])
                table[t + 1, j + 1] = p * (table[t, j] + 1) + (1 - p) * skip
        return table[-1, -1], len(reference) + total(probs, 1, eos_id)

    best = [
        max((common_and_size(p, r) for r in refs), key=lambda pair: pair[0] / pair[1])
        for p, refs in sentences
    ]
    common, size = np.sum(best, 0)
    return -math.log(2 * common / size)


def eisl(sentences, eos_id, smooth):
    def costs_and_counts(probs, reference):
        costs, counts = np.zeros(2), np.zeros(2)
        for n in (1, 2):
            for ngram in bag(reference, n).elements():
                fits = np.log(chances(probs, ngram, eos_id)) / n
                costs[n - 1] -= np.exp(fits) @ fits / np.exp(fits).sum()
                counts[n - 1] += 1
        return costs, counts

    best = [
        min((costs_and_counts(p, r) for r in refs), key=lambda pair: sum(pair[0] / pair[1]))
        for p, refs in sentences
    ]
    costs, counts = np.sum(best, 0)
    return np.mean(costs / counts)


def softmax(logits):
    exponentials = np.exp(np.asarray(logits, float) - np.max(logits, -1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def loss(name, ids, logits, pooling, eos_id=None):
    """The loss called `name` on ids `[B, R, J]`, where 0 is padding."""
    sentences = []
    for rows, probs in zip(ids, softmax(logits), strict=True):
        references = [[w for w in row if w not in (0, eos_id)] for row in rows if any(row)]
        steps = max(map(len, references)) if eos_id is None else len(probs)
        sentences.append((probs[:steps], references))
    score = globals()[name]
    if pooling == "corpus":
        return score(sentences, eos_id, smooth=False)
    return np.mean([score([sentence], eos_id, smooth=True) for sentence in sentences])
