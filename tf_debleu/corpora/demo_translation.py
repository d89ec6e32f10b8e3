"""Generated English and German, with gender and case agreement and verbs that move."""

import itertools
import random

_SIZES = {"test": 200, "dev": 200, "train": 6000}


def _entries(text: str) -> list[list[str]]:
    return [entry.split("/") for entry in text.split()]


# English, German, gender.
_BEINGS = _entries(
    "man/Mann/m teacher/Lehrer/m dog/Hund/m baker/Bäcker/m king/König/m woman/Frau/f cat/Katze/f "
    "sister/Schwester/f queen/Königin/f child/Kind/n girl/Mädchen/n horse/Pferd/n"
)
_THINGS = _entries(
    "ball/Ball/m table/Tisch/m key/Schlüssel/m hat/Hut/m chair/Stuhl/m door/Tür/f lamp/Lampe/f "
    "flower/Blume/f bag/Tasche/f book/Buch/n house/Haus/n picture/Bild/n boat/Boot/n car/Auto/n"
)
_ADJECTIVES = _entries(
    "small/klein big/groß new/neu beautiful/schön good/gut white/weiß heavy/schwer strange/seltsam"
)
# The infinitive and the third person in English, then in German.
_VERBS = _entries(
    "see/sees/sehen/sieht find/finds/finden/findet buy/buys/kaufen/kauft "
    "paint/paints/malen/malt need/needs/brauchen/braucht carry/carries/tragen/trägt "
    "love/loves/lieben/liebt sell/sells/verkaufen/verkauft"
)
_MODALS = _entries("can/kann must/muss may/darf")
_ADVERBS = _entries("today/heute now/jetzt sometimes/manchmal here/hier")
# (article, case) -> gender -> the German article and the ending of the adjective after it.
_DECLENSION = {
    ("the", "nominative"): {"m": ("der", "e"), "f": ("die", "e"), "n": ("das", "e")},
    ("the", "accusative"): {"m": ("den", "en"), "f": ("die", "e"), "n": ("das", "e")},
    ("a", "nominative"): {"m": ("ein", "er"), "f": ("eine", "e"), "n": ("ein", "es")},
    ("a", "accusative"): {"m": ("einen", "en"), "f": ("eine", "e"), "n": ("ein", "es")},
}
_FRAMES = (
    ("{subject} {does} {object}.", "{subject} {does} {object}."),
    ("{subject} {modal} {do} {object}.", "{subject} {modal} {object} {do}."),
    ("{adverb}, {subject} {does} {object}.", "{adverb} {does} {subject} {object}."),
    ("does {subject} {do} {object}?", "{does} {subject} {object}?"),
    ("{modal} {subject} {do} {object}?", "{modal} {subject} {object} {do}?"),
    ("I know that {subject} {does} {object}.", "ich weiß, dass {subject} {object} {does}."),
)


def generate() -> dict[str, dict[str, list[str]]]:
    """Returns split -> language -> sentences. No sentence occurs twice."""
    rng = random.Random(0)
    pairs: dict[str, str] = {}
    while len(pairs) < sum(_SIZES.values()):
        english, german = _pair(rng)
        pairs[english] = german
    unused = iter(pairs)
    chosen = {split: list(itertools.islice(unused, size)) for split, size in _SIZES.items()}
    return {split: {"en": en, "de": [pairs[text] for text in en]} for split, en in chosen.items()}


def _pair(rng: random.Random) -> list[str]:
    verb = rng.choice(_VERBS)
    slots = {
        "subject": _noun_phrase(rng, _BEINGS, "nominative"),
        "object": _noun_phrase(rng, _THINGS, "accusative"),
        "do": verb[0::2],
        "does": verb[1::2],
        "modal": rng.choice(_MODALS),
        "adverb": rng.choice(_ADVERBS),
    }
    sentences = [
        frame.format_map({slot: words[side] for slot, words in slots.items()})
        for side, frame in enumerate(rng.choice(_FRAMES))
    ]
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def _noun_phrase(rng: random.Random, nouns: list[list[str]], case: str) -> list[str]:
    noun, german_noun, gender = rng.choice(nouns)
    article = rng.choice(("the", "a"))
    german_article, ending = _DECLENSION[article, case][gender]
    if rng.random() < 0.5:
        return [f"{article} {noun}", f"{german_article} {german_noun}"]
    adjective, stem = rng.choice(_ADJECTIVES)
    return [f"{article} {adjective} {noun}", f"{german_article} {stem}{ending} {german_noun}"]
