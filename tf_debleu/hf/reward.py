"""BLEU as a reward for TRL's `GRPOTrainer`."""

from collections.abc import Sequence
from typing import Any

import sacrebleu

from tf_debleu.errors import InputError
from tf_debleu.hf.rows import text_of
from tf_debleu.metrics.scores import script_tokenizer


def bleu_reward(
    completions: Sequence[Any], references: Sequence[Any] | None = None, **columns: Any
) -> list[float | None]:
    """Each completion's smoothed sentence BLEU, from 0 to 1.

    TRL passes the dataset's columns by name. `references`, or `reference`, holds a string or a list
    of strings for each prompt. A row with none gets `None`, which TRL leaves out.
    """
    references = columns.get("reference") if references is None else references
    if references is None:
        raise InputError(
            "bleu_reward needs a dataset column called references, with a string or a list of "
            "strings in each row. Rename the column that has the answers."
        )
    rewards: list[float | None] = []
    for completion, given in zip(completions, references, strict=True):
        texts = [_text(x) for x in ([given] if isinstance(given, str) else given or [])]
        if not (texts := [text for text in texts if text.strip()]):
            rewards.append(None)
            continue
        bleu = sacrebleu.BLEU(tokenize=script_tokenizer(texts), effective_order=True)
        rewards.append(min(bleu.sentence_score(_text(completion), texts).score / 100, 1.0))
    return rewards


def _text(answer: Any) -> str:
    """Of a string, a message, or the last of the assistant's messages in a list."""
    if isinstance(answer, list):
        answer = next((x for x in reversed(answer) if x["role"] == "assistant"), "")
    return answer if isinstance(answer, str) else text_of(answer or {})
