"""Training targets spoiled on purpose, as in Liu et al. (2022): where BLEU training gains most."""

import random
from collections.abc import Sequence

_FARTHEST_MOVE = 3


def with_noise(lines: Sequence[str], share: float) -> list[str]:
    """Words move up to three places; `share` of them go, and as many come from other lines.

    Every run gets the same noise, whatever its seed.
    """
    draw, sentences = random.Random(0), [line.split() for line in lines]
    words = [word for sentence in sentences for word in sentence]

    def spoiled(sentence: list[str]) -> str:
        places = [place + draw.uniform(0, _FARTHEST_MOVE + 1) for place in range(len(sentence))]
        result = []
        for _, word in sorted(zip(places, sentence, strict=True)):
            result += [word] * (draw.random() >= share)
            result += [draw.choice(words)] * (draw.random() < share)
        return " ".join(result or sentence)

    return [spoiled(sentence) for sentence in sentences]
