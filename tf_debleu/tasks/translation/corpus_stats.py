"""Statistics of a parallel corpus that decide how text is translated. The config keeps them."""

from collections.abc import Sequence

import tensorflow as tf

from tf_debleu.metrics.scores import sample
from tf_debleu.text.patterns import is_wordless
from tf_debleu.text.rows import counted
from tf_debleu.text.sentences import NEARLY_ALL, holds_single_sentences
from tf_debleu.text.verbatim import holds_all, verbatim_parts


def pair_stats(sources: Sequence[str], targets: Sequence[str]) -> dict[str, bool]:
    """Fields of `RunConfig`. `keeps_verbatim`: targets copy their sources' addresses and emoji."""
    sides = [sample(sources), sample(targets)]
    source, target = (tf.constant(side, tf.string) for side in sides)
    parts, verbatim = verbatim_parts(source)
    wordless = is_wordless(source)
    kept = tf.where(wordless, is_wordless(target), holds_all(target, parts, verbatim))
    kept = kept[wordless | (counted(parts, verbatim) > 0)].numpy()
    return {
        "single_sentences": all(map(holds_single_sentences, sides)),
        # A few careless targets do not show that the task is to drop or translate such text.
        "keeps_verbatim": bool((~kept).sum() <= max(kept.sum(), len(source) * (1 - NEARLY_ALL))),
    }
