"""Styles that combine one value of each of several attributes, as in `negative+past`."""

import collections
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

from tf_debleu.errors import InputError

JOINER = "+"

Attributes = Mapping[str, tuple[str, ...]]


def combine(values: Sequence[str]) -> str:
    """The name of the style with these values, or "" if any of them is blank."""
    return JOINER.join(value.replace(JOINER, "%2B") for value in values) if all(values) else ""


def values_of(names: Sequence[str], styles: Iterable[str]) -> Attributes:
    """Each attribute's values among `styles`, sorted."""
    # The style of a lone attribute is its value, in which a joiner is not escaped.
    rows = [style.split(JOINER, len(names) - 1) for style in styles]
    return {name: tuple(sorted({row[n] for row in rows})) for n, name in enumerate(names)}


def all_styles(attributes: Attributes) -> tuple[str, ...]:
    return tuple(map(JOINER.join, itertools.product(*attributes.values())))


def with_distinct_values(attributes: Attributes, subject: str) -> Attributes:
    """If attributes share a value, prefixes their names: yes becomes formal_yes and polite_yes."""
    shared = _shared_values(attributes)
    renamed = {
        name: values
        if set(values).isdisjoint(shared)
        else tuple(combine([f"{name}_{value}"]) for value in values)
        for name, values in attributes.items()
    }
    if still_shared := _shared_values(renamed):
        raise InputError(
            f"{subject} would have the value {min(still_shared)[:40]!r} in two label columns. "
            "Rename it in one."
        )
    return renamed


def _shared_values(attributes: Attributes) -> Collection[str]:
    counts = collections.Counter(itertools.chain(*attributes.values()))
    return {value for value, count in counts.items() if count > 1}
