"""The terms in which a run's config says how its text is handled. `text/` does the handling."""

from collections.abc import Sequence

# Each kind of span is protected or not, as the training pairs show.
ADDRESSES = ("link", "domain", "email", "handle")
PLACEHOLDERS = ("printf", "braces", "variable")
MARKUP = ("tag", "entity", "emphasis", "anchor")
CODE = ("code", "name")
LINE_MARKERS = ("heading", "bullet", "numbering")
SPAN_KINDS = (*ADDRESSES, *PLACEHOLDERS, *MARKUP, *CODE, "emoji", *LINE_MARKERS)
# If pairs drop links, these must not come back either. An anchor is Markdown's [text](link).
LIKE_LINKS = ("domain", "anchor")
# What a model reads and writes in place of spans. They look like the placeholders of software
# manuals, which pretrained models have learned to copy, and they need no capital letter.
NUMBERED_STAND_INS = tuple((f"%{number}", f"%{number}") for number in range(1, 21))


def shortens(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Whether targets are under half as long as their sources, as summaries and labels are.

    Chinese takes few characters, and Thai many bytes, so it must hold for both measures.
    """
    source, target = "".join(sources), "".join(targets)
    return 2 * len(target) < len(source) and 2 * len(target.encode()) < len(source.encode())
