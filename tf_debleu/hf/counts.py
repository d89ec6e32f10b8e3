"""DEBLEU's counts for tokens laid end to end, so that memory grows with tokens times answer length.

Shapes use `N` tokens, `A` answers, and `R` references of up to `J` tokens for each answer. Answer 0
holds what has no label. Outside compiled code, `A` and `J` are as small as the batch allows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

IGNORED_ID = -100
LOG_ZERO = -1e4  # Unlike -inf, it can be subtracted from itself.


class Tokens(NamedTuple):
    """The references' tokens. The first `N` are the labels, which are each answer's reference 0."""

    ids: Tensor
    answers: Tensor
    references: Tensor
    offsets: Tensor  # from the start of the answer
    shape: tuple[int, int, int]  # A, R, J

    def laid_out(self, values: Tensor) -> Tensor:
        """A value for each token, as `[A, R, J]`, with 0 elsewhere."""
        values = torch.where(self.answers > 0, values, 0)
        places = (self.answers, self.references, self.offsets)
        return values.new_zeros(self.shape).index_put(places, values)


def answer_numbers(labels: Tensor, end_ids: Sequence[int]) -> Tensor:
    """`[B, T]`: the batch's answers counted from 1. One ends with an end token, or before -100."""
    labelled = labels != IGNORED_ID
    goes_on = labelled & ~_is_end(labels, end_ids)
    starts = labelled & ~pad(goes_on, (1, 0))[:, :-1]
    return starts.flatten().cumsum(0).view_as(labels) * labelled


def last_answers(labels: Tensor, numbers: Tensor, end_ids: Sequence[int]) -> Tensor:
    """`[B]`: each row's last answer.

    Chat templates put a line break after the end token, and some another end token. So one or two
    tokens that directly follow an end token are not the answer.
    """
    last = numbers.amax(1)
    own = numbers == last[:, None]
    follows_end = (own[:, 1:] & (_is_end(labels, end_ids) & ~own)[:, :-1]).any(1)
    return last - (follows_end & (own.sum(1) <= 2)).long()


def read_tokens(
    labels: Tensor, references: Tensor | None, end_ids: Sequence[int]
) -> tuple[Tokens, Tensor | slice]:
    """Also returns which of the `B T` steps the first `N` tokens are."""
    numbers = answer_numbers(labels, end_ids)
    ids, answers = labels.flatten(), numbers.flatten()
    compiled = torch.compiler.is_compiling()
    # The first step is always kept, so that a batch with no label still has a gradient, of zero.
    kept = slice(None) if compiled else pad(answers[1:] > 0, (1, 0), value=True).nonzero()[:, 0]
    ids, answers = ids[kept], answers[kept]
    places = torch.arange(ids.shape[0], device=ids.device)
    offsets = (places - torch.searchsorted(answers.cummax(0).values, answers)) * (answers > 0)
    columns = [ids, answers, torch.zeros_like(ids), offsets]
    count, width = 1, labels.shape[1]
    if references is not None:
        real = references != IGNORED_ID
        owners = last_answers(labels, numbers, end_ids)[:, None, None] * real
        rows = torch.arange(references.shape[1], device=ids.device)[:, None] + 1
        others = [references, owners, rows.expand_as(real), (real.cumsum(2) - 1) * (owners > 0)]
        columns = [torch.cat([x, y.flatten()]) for x, y in zip(columns, others, strict=True)]
        count, width = 1 + references.shape[1], max(width, references.shape[2])
    if compiled:
        shape = (ids.shape[0] + 1, count, width)
    else:
        shape = (int(answers.max()) + 1, count, int(columns[3].max()) + 1)
    return Tokens(columns[0] * (columns[1] > 0), columns[1], columns[2], columns[3], shape), kept


def ngram_counts(table: Tensor, tokens: Tokens, max_order: int) -> tuple[Tensor, Tensor]:
    """The log of the expected clipped matches of each order, and the hypotheses' n-grams.

    `table` `[N, R, J]` has each step's log-probabilities of its own answer's references.
    `DEBLEULoss` gives the formula.
    """
    steps, _, width = table.shape
    answers = tokens.answers[:steps]
    table = pad(table.clamp(min=LOG_ZERO), (0, max_order - 1, 0, 0, 0, max_order - 1))
    log_probs, log_matches, totals = table.new_zeros(()), [], []

    def by_answer(values: Tensor) -> Tensor:
        return values.new_zeros(tokens.shape).index_add(0, answers, values)

    for shift, (starts, limits, shares) in enumerate(_reference_counts(tokens, max_order)):
        limits, shares = tokens.laid_out(limits), tokens.laid_out(shares)
        log_probs = log_probs + table[shift : shift + steps, :, shift : shift + width]
        real = starts[:steps, None, None] & (shares > 0)[answers]
        log_probs = torch.where(real, log_probs, LOG_ZERO)
        scale = log_probs.detach().amax()
        scaled = (log_probs - scale).exp()
        probs = scaled * scale.exp()  # Underflow is harmless, as this is only added to 1.
        copies = 1 + (by_answer(probs).index_select(0, answers) - probs)
        clipped = scaled / copies.clamp(min=limits.index_select(0, answers))
        matches = (by_answer(clipped) * (limits * shares)).sum()
        log_matches.append(scale + matches.clamp(min=1e-30).log())
        totals.append(starts[:steps].sum())
    return torch.stack(log_matches), torch.stack(totals).float()


def _reference_counts(tokens: Tokens, max_order: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each order and token: whether an n-gram starts there, the most times that one reference
    holds it, and one over its copies in all of the answer's references."""
    count, size = tokens.shape[1], tokens.ids.shape[0]
    owners = tokens.answers * count + tokens.references
    starts, names = tokens.answers > 0, tokens.answers
    for shift in range(max_order):
        starts = starts & (pad(owners, (0, shift), value=-1)[shift:] == owners)
        # An answer's equal n-grams get the same name: the rank of (shorter n-gram, next id).
        keys = torch.where(starts, names * 2**31 + pad(tokens.ids, (0, shift))[shift:], -1)
        names = torch.searchsorted(keys.sort().values, keys)
        counts = keys.new_zeros(size * count).index_add(
            0, names * count + tokens.references, starts.long()
        )
        counts = counts.view(size, count)[names].float()
        yield starts, counts.amax(1), starts / counts.sum(1).clamp(min=1)


def _is_end(labels: Tensor, end_ids: Sequence[int]) -> Tensor:
    is_end = torch.zeros_like(labels, dtype=torch.bool)
    for end_id in end_ids:
        is_end = is_end | (labels == end_id)
    return is_end
