"""Scores sentiment rewrites with two pretrained models, which know nothing of any of the systems.

    pip install torch transformers absl-py
    python benchmarks/style_quality.py RUN/outputs/test OTHER_SYSTEM

Each argument is a prefix: PREFIX.0 has the rewrites of negative sentences, and PREFIX.1 those of
positive ones. Lines are scored as they stand, in lower case.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from absl import app

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LANGUAGE_MODEL = "openai-community/gpt2"
_BATCH = 50


def batches(lines: list[str]) -> Iterator[list[str]]:
    ordered = sorted(lines, key=len)
    return (ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH))


class Judges:
    def __init__(self) -> None:
        self._sentiment = transformers.pipeline("text-classification", SENTIMENT_MODEL)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
        self._tokenizer.pad_token = self._tokenizer.eos_token
        self._language = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE_MODEL)

    def count(self, label: str, lines: list[str]) -> int:
        verdicts = self._sentiment(sorted(lines, key=len), batch_size=_BATCH)
        return sum(verdict["label"] == label for verdict in verdicts)

    @torch.inference_mode()
    def perplexity(self, lines: list[str]) -> float:
        """Over all tokens of all lines."""
        total = count = 0.0
        for batch in batches([f"{self._tokenizer.bos_token} {line}" for line in lines]):
            inputs = self._tokenizer(batch, padding=True, return_tensors="pt")
            labels = inputs.input_ids.masked_fill(inputs.attention_mask == 0, -100)
            tokens = int(inputs.attention_mask[:, 1:].sum())
            total += tokens * float(self._language(**inputs, labels=labels).loss)
            count += tokens
        return math.exp(total / count)


def main(arguments: list[str]) -> None:
    judges = Judges()
    print("| system | sentiment accuracy | perplexity |\n|---|---|---|")
    for prefix in arguments[1:]:
        praise, blame = (
            Path(f"{prefix}.{n}").read_text("utf-8").lower().splitlines() for n in "01"
        )
        right = judges.count("POSITIVE", praise) + judges.count("NEGATIVE", blame)
        accuracy = 100 * right / len(praise + blame)
        print(
            f"| {prefix} | {accuracy:.1f} | {judges.perplexity(praise + blame):.1f} |", flush=True
        )


if __name__ == "__main__":
    app.run(main)
