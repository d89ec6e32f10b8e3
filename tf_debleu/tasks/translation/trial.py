"""Choosing the fine-tuning objective on dev, since none is the best on all data."""

from collections.abc import Mapping, Sequence

from tf_debleu.metrics.significance import BleuCounter

# A free decode may be this much worse than the one that it is compared with.
_MORE_LOOPS = 1.0  # in percent of the lines
_MORE_WORDS = 0.1  # as a share of the references' words
_LESS_CHRF = 0.5
_LOOP_REPEATS = 3


def loops(text: str) -> bool:
    """Whether a run of up to eight words follows itself twice, as in "no no no"."""
    words = text.split() if " " in text or text.isascii() else list(text)
    return any(
        words[start : start + size] * _LOOP_REPEATS == words[start : start + _LOOP_REPEATS * size]
        for size in range(1, 9)
        for start in range(len(words) - _LOOP_REPEATS * size + 1)
    )


def degeneration(scores: Mapping[str, float], start: Mapping[str, float], lines: int) -> str | None:
    """How dev outputs have gone wrong since `start`, in ways that BLEU can miss or even reward."""
    too_long = scores["word_ratio"] > max(start["word_ratio"], 1) + _MORE_WORDS
    # On a small dev set, a single line is over the limit, and proves nothing.
    if too_long or scores["loops"] > start["loops"] + max(_MORE_LOOPS, 150 / lines):
        return "its outputs have begun to loop"
    if scores["chrf"] < start["chrf"] - _LESS_CHRF:
        return "its outputs have begun to drop content"
    return None


def choose_objective(
    outputs: Mapping[str, Sequence[str]], faults: Mapping[str, str | None], counter: BleuCounter
) -> tuple[str, str]:
    """The winner among the candidates' dev `outputs`, and the reason as a sentence.

    Cross-entropy wins unless another beats it beyond noise. Where it is no candidate, because it
    will be trained in full as the control, the best of the others wins.
    """
    others = [name for name in outputs if name != "ce"]
    best = max(others, key=lambda name: (not faults[name], counter.bleu(outputs[name])))
    notes = "".join(f" With {name}, {faults[name]}." for name in others if faults[name])
    if "ce" not in outputs:
        return best, f"The trial chose {best}, which did best on dev.{notes}"
    gain = counter.gain([outputs[best]], [outputs["ce"]])
    measured = f"{gain.gain:+.2f} BLEU on dev (95% interval {gain.low:+.2f} to {gain.high:+.2f})"
    if gain.is_beyond_noise and not faults[best]:
        return best, f"The trial chose {best}: {measured} over cross-entropy.{notes}"
    return "ce", f"The trial chose cross-entropy. The best other, {best}, had {measured}.{notes}"
