"""Choosing beam search's length penalty on dev, since each objective leaves its own bias."""

import functools
from collections.abc import Callable

_USUAL, _STEP, _HIGHEST = 1.0, 1.0, 4.0


def best_length_penalty(score: Callable[[float], float]) -> float:
    """Climbs from the usual one, since each `score` costs a search of the dev set."""
    score, best = functools.cache(score), _USUAL
    for step in (_STEP, -_STEP):
        while 0 <= best + step <= _HIGHEST and score(best + step) > score(best):
            best += step
    return best
