"""Choosing beam search's length penalty and word reward on dev: each model has its own bias."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tf_debleu.metrics.significance import BleuCounter, Gain

_USUAL, _STEP, _HIGHEST = 1.0, 1.0, 4.0
_WORD_REWARDS = (-0.5, -0.2, 0.05, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0)


class Finished(NamedTuple):
    """One of the sentences that a search ended with."""

    text: str
    log_probability: float
    tokens: int


def best_length_penalty(
    search: Callable[[float], Sequence[str]], gain: Callable[[Sequence[str], Sequence[str]], Gain]
) -> float:
    """Climbs from the usual one, since each `search` decodes the dev set.

    A step is taken only if the `gain` of its outputs over the last ones is beyond noise.
    """
    search, best = functools.cache(search), _USUAL
    for step in (_STEP, -_STEP):
        while 0 <= best + step <= _HIGHEST:
            if not gain(search(best + step), search(best)).is_beyond_noise:
                break
            best += step
    return best


def best_word_reward(candidates: Sequence[Sequence[Finished]], counter: BleuCounter) -> float:
    """The reward that picks best among each line's `candidates`, which come best first.

    It is 0, which leaves their order alone, unless another gains beyond noise.
    """

    def outputs(reward: float) -> list[str]:
        return [
            max(c, key=lambda x: x.log_probability + reward * x.tokens).text for c in candidates
        ]

    # The very best may be too uncertain where a milder one is sure to help.
    usual = [line[0].text for line in candidates]
    ranked = sorted(_WORD_REWARDS, key=lambda reward: -counter.bleu(outputs(reward)))
    return next((x for x in ranked if counter.gain([outputs(x)], [usual]).is_beyond_noise), 0.0)
