"""Noise for training targets, as in Liu et al. (2022). BLEU training gains most on noisy data."""

import random
from collections.abc import Sequence

_FARTHEST_MOVE = 3


def with_noise(lines: Sequence[str], share: float) -> list[str]:
    """Moves words up to three places, drops `share` of them, and inserts as many random words.

    Every run gets the same noise, whatever its seed.
    """
    draw, sentences = random.Random(0), [line.split() for line in lines]
    words = [word for sentence in sentences for word in sentence]

    def corrupted(sentence: list[str]) -> str:
        places = [place + draw.uniform(0, _FARTHEST_MOVE + 1) for place in range(len(sentence))]
        result = []
        for _, word in sorted(zip(places, sentence, strict=True)):
            result += [word] * (draw.random() >= share)
            result += [draw.choice(words)] * (draw.random() < share)
        return " ".join(result or sentence)

    return [corrupted(sentence) for sentence in sentences]
