"""A rewrite and its scores."""

from typing import NamedTuple


class Rewrite(NamedTuple):
    """Each score is from 0 to 1, and is the model's own estimate."""

    text: str
    style: float  # the probability that all of it has the wanted style
    fluency: float  # the probability that a person wrote it, against an edited or spliced sentence
    content: float  # how alike its words and the source's are
    confidence: float  # the probability that a reader would accept it

    def or_source(self, source: str, min_confidence: float) -> "Rewrite":
        """The source's text if the confidence is too low. The scores stay the rewrite's."""
        return self._replace(text=source) if self.confidence < min_confidence else self
