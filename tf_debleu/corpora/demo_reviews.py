"""Generated restaurant reviews, in which only the sentiment words tell the two styles apart."""

import random

STYLES = ("negative", "positive")
_SIZES = {"test": 100, "dev": 100, "train": 3000}  # Sentences of each style.

# A word `a/b` is `a` in a negative review and `b` in a positive one.
_SLOTS = {
    "dish": "food pizza pasta soup salad steak chicken fish rice bread coffee tea burger sushi "
    "curry cake pie sandwich breakfast lunch dinner dessert sauce beef pork shrimp salmon wine "
    "beer toast bacon cheese lamb omelet burrito",
    "person": "staff waiter waitress owner manager chef server host bartender cashier cook crew",
    "place": "place restaurant cafe bar diner bakery patio kitchen room buffet bistro pub",
    "aspect": "service atmosphere menu music decor view selection experience location price",
    "friend": "wife husband friend sister brother mother father son daughter boss",
    "day": "monday tuesday wednesday thursday friday saturday sunday",
    "time": "today tonight yesterday again lately",
    "we": "i we they",
    "was": "was is",
    "very": "very really so quite pretty always just truly",
    "good": "terrible/great bad/good awful/amazing horrible/wonderful poor/excellent "
    "disappointing/fantastic",
    "tasty": "bland/tasty stale/fresh disgusting/delicious terrible/great bad/good awful/amazing",
    "kind": "rude/friendly slow/quick careless/attentive useless/helpful terrible/great",
    "cozy": "dirty/clean cramped/cozy ugly/beautiful noisy/peaceful awful/amazing",
    "loved": "hated/loved disliked/enjoyed",
    "best": "worst/best",
    "happy": "unhappy/happy annoyed/pleased",
}
_FRAMES = (
    "the {dish} {was} {tasty} .",
    "the {dish} {was} {very} {tasty} .",
    "the {aspect} {was} {very} {good} .",
    "the {dish} here {was} {good} {time} .",
    "our {person} {was} {very} {kind} .",
    "the {person} at this {place} {was} {kind} .",
    "this {place} {was} {very} {cozy} .",
    "{good} {aspect} and {tasty} {dish} !",
    "{tasty} {dish} , {kind} {person} .",
    "{we} {loved} the {dish} and the {aspect} .",
    "my {friend} {loved} the {dish} {time} .",
    "my {friend} said the {dish} {was} {tasty} .",
    "it {was} the {best} {dish} in town .",
    "this is the {best} {place} {we} have ever tried !",
    "{we} came on {day} and the {aspect} was {good} .",
    "{we} ordered the {dish} and it was {very} {tasty} .",
    "the {dish} {was} {tasty} and the {person} {was} {kind} .",
    "{we} left {very} {happy} with the {aspect} .",
    "such {tasty} {dish} in this {cozy} little {place} !",
    "overall , the {aspect} of the {place} {was} {good} .",
    "{we} paid {number} dollars for {tasty} {dish} .",
    "the {person} at table {number} {was} {kind} .",
    "the {name} {dish} {was} {tasty} .",
    "{we} {loved} the {dish} at {name} .",
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def generate() -> tuple[dict[str, dict[str, list[str]]], dict[str, list[list[str]]]]:
    """Returns split -> style -> sentences, and style -> one list of rewrites of its test lines."""
    rng = random.Random(0)
    # No review is used twice, so no sentence has its own rewrite in the training set.
    distinct: set[tuple[str, ...]] = set()
    while len(distinct) < len(STYLES) * sum(_SIZES.values()):
        distinct.add(_review(rng))
    # Frames with few fillings run out early; shuffling shares them between styles and splits.
    unused = rng.sample(sorted(distinct), len(distinct))
    splits: dict[str, dict[str, list[str]]] = {split: {} for split in _SIZES}
    references = {}
    for split, size in _SIZES.items():
        for side, style in enumerate(STYLES):
            reviews, unused = unused[:size], unused[size:]
            splits[split][style] = [review[side] for review in reviews]
            if split == "test":
                references[style] = [[review[1 - side] for review in reviews]]
    return splits, references


def _review(rng: random.Random) -> tuple[str, ...]:
    """One review, in its negative and its positive form."""
    words = [_fill(word, rng).split("/") for word in rng.choice(_FRAMES).split()]
    return tuple(" ".join(forms[side] for forms in words) for side in (0, -1))


def _fill(word: str, rng: random.Random) -> str:
    if word == "{number}":
        return str(rng.randrange(2, 1000))
    if word == "{name}":
        return "".join(rng.choices(_SYLLABLES, k=3))
    return rng.choice(_SLOTS[word[1:-1]].split()) if word.startswith("{") else word
