"""A rewrite, with what its model thinks of it."""

from typing import NamedTuple


class Rewrite(NamedTuple):
    """Each measure is from 0 to 1, and is the run's own opinion."""

    text: str
    style: float  # the probability that all of it has the wanted style
    fluency: float  # that a person wrote it, and did not swap words in or splice it together
    content: float  # how alike its words and the source's are
    confidence: float  # the three in one

    def or_source(self, source: str, min_confidence: float) -> "Rewrite":
        """The measures stay those of the rewrite, and so say why it was withheld."""
        return self._replace(text=source) if self.confidence < min_confidence else self
