"""Splits rows into answers, as chats and packed batches need. Each is scored as a sentence."""

from keras import ops

from tf_debleu.losses.backends import Tensor
from tf_debleu.losses.log_domain import largest
from tf_debleu.losses.targets import (
    IGNORED_ID,
    Answers,
    Targets,
    count_so_far,
    resized,
    skipped_positions,
    without_empty_rows,
)

# After a prompt, a hypothesis may run this many steps into the padding. There the padding is as
# long as prompts differ, and to read all of it would cost more than cross-entropy does.
_LONGEST_RUN_ON = 32


def split_answers(
    rows: Targets, pad_id: int | None, eos_id: int | None, lined_up: Tensor | bool = True
) -> Targets:
    """Clears the padding of `read_rows`. An answer ends with an end token, or before padding.

    Args:
        lined_up: whether step t of the hypothesis predicts position t of the references.
            Otherwise every step is kept.
    """
    token_mask = _labelled(rows, pad_id, eos_id)
    word_mask = token_mask if eos_id is None else token_mask & (rows.ids != eos_id)
    # An end token that is repeated starts no new answer.
    starts = (token_mask & ~previous(token_mask)) | (word_mask & ~previous(word_mask))
    # The steps are split as the first of the references with the most answers is.
    counts = ops.sum(ops.cast(starts, "int32"), 2)  # [B, R]
    most = largest(counts, 1, 0, keepdims=True)
    leads = (counts == most) & (count_so_far(counts == most) == 1)
    steps = ops.shape(rows.step_mask)[1]
    step_starts = resized(ops.any(starts & leads[..., None], 1), steps)

    # A row's only answer may run on into the padding after it. One of several may not.
    hidden = resized(skipped_positions(token_mask), steps)
    unlabelled = ~resized(ops.any(token_mask, 1), steps)
    far = count_so_far(unlabelled & ~hidden) > _LONGEST_RUN_ON
    if eos_id is not None:  # An answer with no end token was cut off, so it should not end there.
        far |= ~ops.any(token_mask & ~word_mask, (1, 2))[:, None]
    hidden |= unlabelled & ((most > 1) | (far & hidden[:, :1]))
    has_label = resized(token_mask[:, 0], steps)
    answers = Answers(
        of_steps=ops.maximum(count_so_far(step_starts) - 1, 0),
        of_tokens=ops.maximum(count_so_far(starts) - 1, 0),
        label_places=ops.where(has_label, ops.arange(steps, dtype="int32"), -1),
    )
    return without_empty_rows(
        rows._replace(
            token_mask=token_mask,
            word_mask=word_mask,
            step_mask=rows.step_mask & ~(hidden & lined_up),
            answers=answers,
        )
    )


def with_reference_length(targets: Targets) -> Targets:
    """Leaves the hypothesis only the steps where some reference has a word."""
    step_mask = targets.step_mask & ops.any(targets.word_mask, 1)
    return without_empty_rows(targets._replace(step_mask=step_mask))


def previous(mask: Tensor) -> Tensor:
    """Each position's left neighbour, and False at the first."""
    return ops.concatenate([ops.zeros_like(mask[..., :1]), mask[..., :-1]], -1)


def _labelled(rows: Targets, pad_id: int | None, eos_id: int | None) -> Tensor:
    if pad_id is None:
        return rows.token_mask
    not_padding = rows.token_mask & (rows.ids != pad_id)
    if pad_id == eos_id:
        return not_padding | (rows.token_mask & previous(not_padding))
    # A row that has -100 is padded with that, so a `pad_id` in its midst is a word.
    ignored, tokens = rows.ids == IGNORED_ID, count_so_far(not_padding)
    inside = (tokens + count_so_far(ignored) > 0) & (tokens < tokens[..., -1:])
    return not_padding | (rows.token_mask & inside & ops.any(ignored, -1, keepdims=True))
