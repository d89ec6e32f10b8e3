"""Statistics of a style corpus that decide how rewrites are written. The config keeps them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.metrics.scores import sample
from tf_debleu.text.casing import Casing
from tf_debleu.text.patterns import matches
from tf_debleu.text.sentences import CLOSER, TERMINAL, holds_single_sentences

# If one style's lines end in punctuation this much more often than another's, the ending is part
# of the style, and a rewrite may change it.
_ENDING_GAP = 0.2


def style_stats(styles: Iterable[Sequence[str]]) -> dict[str, Any]:
    """Fields of `RunConfig`, from the lines of each style."""
    samples = [sample(lines) for lines in styles if lines]
    lines = [line for lines in samples for line in lines]
    punctuated = [np.mean(matches(tf.constant(x), f".*{TERMINAL}{CLOSER}*")) for x in samples]
    return {
        "turkic_case": Casing.of(lines).turkic,
        "keeps_endings": bool(np.ptp(punctuated) <= _ENDING_GAP),
        "single_sentences": holds_single_sentences(lines),
    }
