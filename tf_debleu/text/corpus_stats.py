"""What a sample of a corpus shows about how its text is written. A run's config keeps each."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_debleu.text.casing import Casing
from tf_debleu.text.patterns import is_wordless, matches, valid_text
from tf_debleu.text.rows import counted
from tf_debleu.text.sentences import CLOSER, TERMINAL, split_sentences
from tf_debleu.text.verbatim import holds_all, verbatim_parts
from tf_debleu.text.words import NEWEST_RULES

_SAMPLE = 2000
_NEARLY_ALL = 0.95
# If styles differ by more in the share of their lines that end in a mark, marks show the style.
_TELLING_GAP = 0.2


def sample(lines: Sequence[str]) -> list[str]:
    """Evenly spaced lines. Two sides of equal length give the same rows."""
    return [lines[row] for row in range(0, len(lines), max(1, len(lines) // _SAMPLE))]


def holds_single_sentences(lines: Sequence[str]) -> bool:
    counts = split_sentences(valid_text(tf.constant(lines, tf.string))).row_lengths().numpy()
    return bool(np.mean(counts <= 1) >= _NEARLY_ALL)


def style_stats(styles: Iterable[Sequence[str]]) -> dict[str, Any]:
    """The fields of a rewriter's `RunConfig`, from the lines of each style."""
    samples = [sample(lines) for lines in styles if lines]
    lines = [line for lines in samples for line in lines]
    marked = [np.mean(matches(tf.constant(x), f".*{TERMINAL}{CLOSER}*")) for x in samples]
    return {
        "word_rules": NEWEST_RULES,
        "turkic_case": Casing.of(lines).turkic,
        "keeps_endings": bool(np.ptp(marked) <= _TELLING_GAP),
        "single_sentences": holds_single_sentences(lines),
    }


def pair_stats(sources: Sequence[str], targets: Sequence[str]) -> dict[str, bool]:
    """The fields of a translator's `RunConfig`."""
    sides = [sample(sources), sample(targets)]
    source, target = (tf.constant(side, tf.string) for side in sides)
    parts, verbatim = verbatim_parts(source)
    wordless = is_wordless(source)
    kept = tf.where(wordless, is_wordless(target), holds_all(target, parts, verbatim))
    kept = kept[wordless | (counted(parts, verbatim) > 0)].numpy()
    return {
        "single_sentences": all(map(holds_single_sentences, sides)),
        # A few careless targets do not show that the task is to drop or translate such text.
        "keeps_verbatim": bool((~kept).sum() <= max(kept.sum(), len(source) * (1 - _NEARLY_ALL))),
    }
