"""Which of an E2E input's facts a text says, by patterns. References show how much they miss."""

import re

_FAMILY = r"(?:famil|child|kid)"
_NOT_FOR_FAMILIES = (
    rf"(?:\bno[tn]?\b|n['’]t\b)(?:[\s-]+\w+){{0,4}}?[\s-]+{_FAMILY}|\badults?\b"
    rf"|{_FAMILY}\w*[\s-]+(?:unfriendly|(?:are |is )?not\b)"
)
_LOW = r"low\w*|poor\w*|bad\w*"
_MIDDLE = r"average\w*|moderate\w*|mid\w*|medium|decent\w*|reasonabl\w*"
_HIGH = r"high\w*|excellent|great|top|well"


def _beside(level: str, topic: str) -> str:
    between = r"(?:[\s-]+(?!and\b|but\b|with\b)\w+){0,3}?[\s-]+"
    return rf"\b(?:{level}){between}(?:{topic})|\b(?:{topic})\w*{between}(?:{level})\b"


def _rating(level: str, stars: str) -> str:
    return _beside(level, "rat|review") + rf"|(?<!of )\b(?:{stars})[\s-]+(?:out of|of|star)"


# Each has the values that it stands for. The data's writers use them for one another.
_WORDINGS = {
    "area": {("city centre",): r"cent(?:re|er|ral)", ("riverside",): r"river"},
    "eatType": {("coffee shop",): r"coffee|caf[eé]"},
    "food": {("Fast food",): r"fast[\s-]*food", ("English",): r"english|british"},
    "customer rating": {
        ("low", "1 out of 5"): _rating(_LOW, "1|one"),
        ("average", "3 out of 5"): _rating(_MIDDLE, "3|three"),
        ("high", "5 out of 5"): _rating(_HIGH, "5|five"),
    },
    "priceRange": {
        ("cheap", "less than £20"): _beside(_LOW, "pric|cost")
        + r"|cheap|inexpensive|affordabl|(?:less than|under|below) £?(?:20|twenty)",
        ("moderate", "£20-25"): _beside(_MIDDLE, "pric|cost") + r"|20\s*(?:-|to|and)\s*£?25",
        ("high", "more than £30"): _beside("high\\w*", "pric|cost")
        + r"|(?<!not )\bexpensive|(?:more than|over|above) £?(?:30|thirty)",
    },
}


def facts_said(facts: str, text: str) -> list[bool]:
    """`facts` is as in `name[The Mill], area[riverside]`."""

    pairs = re.findall(r"(\w[\w ]*)\[(.*?)\]", facts)
    names = [value for slot, value in pairs if slot in ("name", "near")]
    # "Café Rouge" does not say that a place is a coffee shop.
    rest = re.sub("|".join(map(re.escape, names)) or "^", " ", text, flags=re.I)

    def says(slot: str, value: str) -> bool:
        if slot == "familyFriendly":
            denied = bool(re.search(_NOT_FOR_FAMILIES, rest, re.I))
            return denied if value == "no" else not denied and bool(re.search(_FAMILY, rest, re.I))
        wordings = (x for values, x in _WORDINGS.get(slot, {}).items() if value in values)
        pattern = next(wordings, re.escape(value.removeprefix("The ")))
        return bool(re.search(pattern, text if value in names else rest, re.I))

    return [says(*fact) for fact in pairs]
