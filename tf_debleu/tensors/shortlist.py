"""A soft token cut down to its likeliest entries, in any framework's tensors."""

from typing import Any, NamedTuple


class Shortlist(NamedTuple):
    ids: Any  # [..., k]
    values: Any  # [..., k], logits or probs
