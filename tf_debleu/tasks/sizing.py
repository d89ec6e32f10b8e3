"""Fitting the longest example and the size of a batch to the model, the data and the device."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from tf_debleu.data.batching import Examples
from tf_debleu.errors import InputError
from tf_debleu.runs.config import RunConfig

# A weight is held with its gradient, Adam's two moments, and its running mean.
_BYTES_PER_WEIGHT = 20
# Several times what a token's activations take in a model of a few hundred million weights.
_BYTES_PER_TOKEN = 8e6
_MOST_TOKENS_PER_GPU = 4000
_FEWEST_STEPS_PER_EPOCH = 50


def longest_example(max_length: int, max_positions: int | None) -> int:
    """In tokens, less the end token."""
    return min(max_length, max_positions - 1) if max_positions else max_length


def check_lengths(
    examples: Examples, config: RunConfig, max_positions: int | None, notify: Callable[[str], None]
) -> None:
    """Says what training leaves out, and refuses to lose much of a corpus unasked."""
    settings, lengths = config.settings, examples.lengths()
    longest = longest_example(settings.max_length, max_positions)
    lost, needed = int((lengths > longest).sum()), int(lengths.max())
    if not lost:
        return
    limit = f"--max_length={longest} tokens"
    fix = f"Give --max_length={longest_example(needed, max_positions)}"
    if longest + 1 == max_positions:
        limit, fix = f"the {longest} tokens that this model has room for", "Shorten the texts"
    if lost == len(lengths):
        raise InputError(f"Every training example is longer than {limit}. {fix}.")
    count = f"{lost:,} of {len(lengths):,} training examples"
    was_asked = "max_length" in config.flags or config.phases  # Phases show that it has begun.
    if settings.NEEDS_MOST_EXAMPLES and 10 * lost > len(lengths) and not was_asked:
        raise InputError(
            f"{count} are longer than {limit}; the longest has {needed:,}. {fix} to train on "
            f"more of them, or give --max_length={longest} to leave them out."
        )
    notify(f"Left out {count}, which are longer than {limit}.")


def with_gpu_batches(
    config: RunConfig, examples: Examples, weights: int, gpu_bytes: float, replicas: int
) -> RunConfig:
    """Raises a pretrained model's batches, which suit a CPU, unless a flag has set them."""
    fitting = (gpu_bytes - _BYTES_PER_WEIGHT * weights) / _BYTES_PER_TOKEN
    tokens = replicas * min(fitting, _MOST_TOKENS_PER_GPU)
    tokens = min(tokens, np.sum(examples.lengths()) / _FEWEST_STEPS_PER_EPOCH)
    sizes: dict[str, Any] = {
        name: max(getattr(config.settings, name), int(tokens // 500 * 500))
        for name in ("batch_tokens", "finetune_batch_tokens")
        if name not in config.flags
    }
    return dataclasses.replace(config, settings=dataclasses.replace(config.settings, **sizes))
