"""Drops masked steps before a batch is scored, since the cost grows with the square of its width.

Where shapes may depend on values, the batch is cut to the width that it needs. XLA compiles a few
widths and picks one as it runs. `torch.compile` keeps the whole width, because to choose another
it would have to wait for the device.
"""

import functools
from collections.abc import Callable

from keras import ops

from tf_debleu.losses.backends import Size, Tensor, backend
from tf_debleu.losses.checks import dtype_of
from tf_debleu.losses.log_domain import largest
from tf_debleu.losses.targets import Answers, Targets, count_so_far

_NARROWEST = 32
_GROWTH = 4  # From each of XLA's widths to the next.


def score_answers(
    score: Callable[[Tensor, Targets], Tensor], outputs: Tensor, targets: Targets
) -> Tensor:
    """Calls `score` on the steps of `outputs` `[B, T, ...]` that count, with weights `[A]`."""
    assert targets.answers is not None
    count = backend.as_size(largest(targets.answers.of_tokens, (0, 1, 2), 0) + 1)

    def at_width(
        steps: Size | None, positions: Size | None, outputs: Tensor, targets: Targets
    ) -> Tensor:
        if positions is not None:
            targets = _cut_references(targets, positions)
        if steps is not None:
            outputs, targets = _cut_steps(outputs, targets, steps)
        return score(outputs, _weighted_by_answer(targets, count))

    width, static = ops.shape(outputs)[1], None not in (outputs.shape[1], targets.ids.shape[2])
    can_narrow = count is not None or (static and backend.can_switch())
    if not can_narrow or (static and width < _GROWTH * _NARROWEST):
        return at_width(None, None, outputs, targets)

    steps, positions = (
        largest(count_so_far(_kept(mask)), tuple(range(len(mask.shape))), 1)
        for mask in (targets.step_mask, targets.token_mask)
    )
    if count is not None:
        steps = ops.where(2 * steps > width, width, steps)  # A copy would cost more than it saves.
        return at_width(backend.as_size(steps), backend.as_size(positions), outputs, targets)

    widths = [w for k in (3, 2, 1) if (w := -(-width // _GROWTH**k)) >= _NARROWEST]
    # A hypothesis that runs on into padding can need every step, though its references are short.
    choices = [(w, w) for w in widths] + [(None, w) for w in widths]
    fits = ops.stack([(steps <= (t or width)) & (positions <= j) for t, j in choices])
    first_fit = ops.sum(ops.cast(count_so_far(fits) == 0, "int32"))
    branches: list[Callable] = [
        functools.partial(at_width, *choice) for choice in [*choices, (None, None)]
    ]
    if dtype_of(outputs) == "float16":
        outputs = ops.cast(outputs, "float32")  # The gradient is taken before any loss scaling.
    return backend.switch(first_fit, branches, outputs, targets)


def _kept(mask: Tensor) -> Tensor:
    """`mask`, and one place of each gap in it, so that no n-gram bridges the gap."""
    following = ops.concatenate([mask[..., 1:], ops.zeros_like(mask[..., :1])], -1)
    return mask | (following & (count_so_far(mask) > 0))


def _places(kept: Tensor, width: Size) -> Tensor:
    """The first `width` of: the kept places in order, then the others."""
    whole = ops.shape(kept)[-1]
    keys = ops.arange(whole, dtype="int32") + whole * ops.cast(~kept, "int32")
    return ops.argsort(keys, -1)[..., :width]


def _cut_references(targets: Targets, width: Size) -> Targets:
    assert targets.answers is not None
    kept, labels = _kept(targets.token_mask), targets.answers.label_places
    take = functools.partial(ops.take_along_axis, indices=_places(kept, width), axis=2)
    moved = ops.take_along_axis(count_so_far(kept[:, 0]) - 1, ops.maximum(labels, 0), 1)
    answers = targets.answers._replace(
        of_tokens=take(targets.answers.of_tokens), label_places=ops.where(labels < 0, -1, moved)
    )
    return targets._replace(
        ids=take(targets.ids),
        token_mask=take(targets.token_mask),
        word_mask=take(targets.word_mask),
        answers=answers,
    )


def _cut_steps(outputs: Tensor, targets: Targets, width: Size) -> tuple[Tensor, Targets]:
    assert targets.answers is not None
    places = _places(_kept(targets.step_mask) | (width >= ops.shape(outputs)[1]), width)
    take = functools.partial(ops.take_along_axis, indices=places, axis=1)
    of_steps, of_tokens, label_places, _ = targets.answers
    answers = Answers(take(of_steps), of_tokens, take(label_places))
    targets = targets._replace(step_mask=take(targets.step_mask), answers=answers)
    return backend.take_steps(outputs, places), targets


def _weighted_by_answer(targets: Targets, count: Size | None) -> Targets:
    """With no `count`, makes room for as many answers as a row has tokens."""
    assert targets.answers is not None
    count = ops.shape(targets.ids)[2] if count is None else count
    targets = targets._replace(answers=targets.answers._replace(per_row=count))
    exists = ops.any(targets.tokens_by_answer(targets.token_mask), (1, 2))
    return targets._replace(weights=ops.where(exists, targets.repeated(targets.weights), 0))
