"""What the names of phases and scores mean, for the terminal and the report."""

import re

_PHASES = {
    "pretrain": "the model learns to predict each next word of its targets (cross-entropy)",
    "anneal": "more cross-entropy, at a low rate",
    r"ce_\d+": "more cross-entropy, as the control for the other objectives",
    r"mask_\d+_0.*": "the model reads its own soft output, and is scored on the whole sentence",
    r"mask_(\d+)_(\d+).*": (
        "the model reads {} of its own soft words and {} of the reference's in turn, and is scored "
        "on the whole sentence"
    ),
    r"reinforce_\d+": "sampled outputs are rewarded or discouraged by their score",
    r"mixer_\d+": "sampled endings of the reference are rewarded or discouraged by their score",
    r"mrt_\d+": "probability moves towards the best of several sampled outputs",
    r"round_\d+": "the model learns from the surest of its own rewrites",
}
_SCORES = {
    "bleu": "runs of up to four words shared with the references, 0 to 100",
    "greedy_bleu": "BLEU without beam search, as during training",
    "chrf": "runs of characters shared with the references, 0 to 100",
    "length_ratio": "the outputs' characters over the references'",
    "word_ratio": "the outputs' words over the references'",
    "reward": "the mean of the reward that was trained on",
    "accuracy": "outputs that a classifier finds in the wanted style, in percent",
    "self_bleu": "BLEU against the source: how much of it was kept",
    "ref_bleu": "BLEU against people's rewrites",
    "copies": "outputs that equal their source, in percent",
    "perplexity": "how surprising the outputs are to a trigram model; lower is more usual",
    "source_perplexity": "the same for the sources",
    "score": "the geometric mean of accuracy and self-BLEU",
}


def phase_meaning(name: str) -> str | None:
    for pattern, meaning in _PHASES.items():
        if match := re.fullmatch(pattern, name):
            return meaning.format(*match.groups())
    return None


def score_meaning(name: str) -> str | None:
    return _SCORES.get(name)
