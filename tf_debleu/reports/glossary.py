"""The plain titles and meanings of phases and scores, for the terminal and the pages."""

import re

from tf_debleu.config.phases import Phase

# A phase's stored name, as a pattern, with its title and what happens in it.
_PHASES = {
    "pretrain": ("cross-entropy", "the model learns to predict each next word of its targets"),
    "anneal": ("annealing", "more cross-entropy, at a low learning rate"),
    r"trial_(.+)": ("trial of {}", "a short try, whose dev score helps to choose the objective"),
    r"ce_(\d+)": ("more cross-entropy, stage {}", "what the other objectives have to beat"),
    r"mask_\d+_0.*": (
        "{loss} training",
        "the model reads its own soft output, and is scored on the whole sentence",
    ),
    r"mask_(\d+)_(\d+).*": (
        "{loss} training, mask {}:{}",
        "the model reads {} of its own soft words and {} of the reference's in turn, and is scored "
        "on the whole sentence",
    ),
    r"debleu_forced_(\d+)": (
        "one-pass BLEU training, stage {}",
        "the model reads the reference, and is scored on the whole sentence",
    ),
    r"reinforce_(\d+)": ("REINFORCE, stage {}", "sampled outputs are rewarded by their score"),
    r"mixer_(\d+)": ("MIXER, stage {}", "sampled endings of the reference are rewarded by score"),
    r"mrt_(\d+)": ("minimum risk, stage {}", "the best of several sampled outputs gets likelier"),
    r"round_(\d+)": ("self-training {}", "the model learns from its own best-ranked rewrites"),
}
_BLEU_LOSSES = {"debleu", "lower_bound", "soft_bleu"}
# In the order of a table's columns. Other scores follow, under their own names.
SCORES = {
    "bleu": ("BLEU", "runs of up to four words shared with the references, 0 to 100"),
    "greedy_bleu": ("greedy BLEU", "BLEU without beam search, as during training"),
    "chrf": ("chrF", "runs of characters shared with the references, 0 to 100"),
    "ter": ("TER", "edits that turn an output into a reference, per 100 words; lower is better"),
    "rouge_1": ("ROUGE-1", "words shared with the nearest reference, 0 to 100"),
    "rouge_2": ("ROUGE-2", "pairs of words shared with the nearest reference, 0 to 100"),
    "rouge_l": ("ROUGE-L", "words shared with the nearest reference in their order, 0 to 100"),
    "sari": ("SARI", "words added, kept and deleted as the references did, 0 to 100"),
    "gleu": ("GLEU", "BLEU, less what was kept of the source but needed correcting, 0 to 100"),
    "length_ratio": ("length ratio", "output length over reference length, in characters"),
    "word_ratio": ("word ratio", "output length over reference length, in words"),
    "loops": ("loops", "outputs in which some words come three times in a row, in percent"),
    "marked": (
        "marked",
        "outputs that fail a check, such as for a lost placeholder or a changed number, in percent",
    ),
    "reward": ("reward", "the mean of the reward that was trained on"),
    "accuracy": ("accuracy", "outputs that a classifier finds in the wanted style, in percent"),
    "self_bleu": ("self-BLEU", "BLEU against the source: how much of it was kept"),
    "ref_bleu": ("ref-BLEU", "BLEU against human rewrites"),
    "copies": ("copies", "outputs that equal their source, in percent"),
    "perplexity": ("perplexity", "the outputs' surprise to a trigram model; lower is more usual"),
    "score": ("score", "the geometric mean of accuracy and self-BLEU"),
    "source_perplexity": ("source perplexity", "the perplexity of the sources, for comparison"),
}


def describe_phase(phase: Phase) -> tuple[str, str]:
    """The phase's title, and what happens in it."""
    terms = {term for update in phase.updates for term in update.terms}
    loss = "BLEU" if terms & _BLEU_LOSSES else "sentence-level"
    for pattern, (title, meaning) in _PHASES.items():
        if match := re.fullmatch(pattern, phase.name):
            return title.format(*match.groups(), loss=loss), meaning.format(*match.groups())
    return phase.name, ""


def score_title(name: str) -> str:
    return SCORES[name][0] if name in SCORES else name.replace("_", " ")
