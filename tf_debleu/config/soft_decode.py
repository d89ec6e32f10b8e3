"""The settings of a soft decode, in which a model reads its own probabilities as tokens."""

import dataclasses
import re
from typing import NamedTuple

from tf_debleu.config.options import Config, option
from tf_debleu.errors import InputError

_SOFT = ("finetuning", "soft_decode")


class TeacherMask(NamedTuple):
    """In each period the model reads `unmasked` of its own tokens and `masked` gold ones."""

    unmasked: int
    masked: int


def parse_masks(schedule: str) -> list[TeacherMask]:
    matches = [re.fullmatch(r"\s*(\d{1,6}):(\d{1,6})\s*", mask) for mask in schedule.split(",")]
    masks = [TeacherMask(int(match[1]), int(match[2])) for match in matches if match]
    if len(masks) < len(matches) or not all(mask.unmasked for mask in masks):
        raise InputError(
            f"Cannot read the teacher masks {schedule!r}. Write unmasked:masked, with at least one "
            "unmasked step each, such as 2:2,4:2,1:0."
        )
    return masks


@dataclasses.dataclass(frozen=True, kw_only=True)
class SoftDecodeConfig(Config):
    masks: str = option(
        "2:2,4:2,1:0",
        "Teacher masks, as unmasked:masked. They share fine-tuning equally; repeat one to give it "
        "more.",
        "finetuning",
    )
    feed: str = option(
        "softmax", "How a soft token is made.", *_SOFT, choices=("softmax", "gumbel")
    )
    temperature: float = option(
        1.0, "Softmax temperature of a soft token.", "finetuning", "soft_counts", above=0
    )
    top_k: int = option(
        0,
        "Entries kept of a soft token, which is quicker. 0 keeps all.",
        *_SOFT,
        at_least=0,
        below=1001,
    )
    feedback_gradient: bool = option(
        True,
        "Differentiate through the soft tokens that a decoder reads, as the paper does. With no "
        "teacher mask that gradient is mostly noise.",
        *_SOFT,
    )
    free_length: bool = option(
        False, "Let a soft decode end where the model ends it, under the brevity penalty.", *_SOFT
    )
    # Whether a decode of free length always has the end token among its `top_k` entries.
    shortlists_end: bool = True
    # DEBLEU's weight for each n-gram order, as its authors chose them.
    order_weights: tuple[float, ...] = (0.1, 0.3, 0.3, 0.3)

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_masks(self.masks)
        if self.feed == "gumbel" and not self.feedback_gradient:
            raise InputError(
                "--nofeedback_gradient would score other samples than the decoder read. "
                "Give --feed=softmax with it."
            )
        if self.top_k == 1:
            raise InputError("--top_k=1 leaves a soft token no gradient. Give 0, or 2 or more.")
