"""CPU seconds and peak memory from a training command's start to the end of its first step.

    python benchmarks/corpus_scale.py

The corpora are generated, with no dev or test split, in a temporary folder that needs 3.5 GB.
Each row is one run of the real command with its default preset. Linux only.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from _runs import Flags, first_step
from absl import app, flags

SENTENCES = flags.DEFINE_list("sentences", "239000,2390000", "Sizes of the style corpora.")
PAIRS = flags.DEFINE_list("pairs", "450000,4500000", "Sizes of the translation corpora.")
_CHUNK_LINES = 20_000


class Shape(NamedTuple):
    """A command's kind of corpus: the size of Yelp's sentences, or of WMT14's."""

    command: str
    flags: Flags
    names: tuple[str, str]
    words_per_line: int
    distinct_words: int


STYLE = Shape("style_transfer", {}, ("negative", "positive"), 8, 100_000)
TRANSLATION = Shape("translation", {"source": "de", "target": "en"}, ("de", "en"), 25, 1_500_000)


def invent_words(count: int, rng: np.random.Generator) -> np.ndarray:
    """Words made of syllables, the rarer the longer. Some letters lie beyond ASCII and Latin-1."""
    starts, ends = "bdfghklmnprstvwz", ["", "", "n", "r", "s", "t"]
    syllables = [a + b + c for a in starts for b in "aeiou" * 8 + "äœ" for c in ends]
    lengths = (1 + 0.45 * np.log10(np.arange(1, count + 1)) + rng.random(count) / 2).astype(int)
    drawn = rng.choice(np.array(syllables, object), (count, lengths.max()))
    drawn[np.arange(lengths.max()) >= lengths[:, None]] = ""
    return drawn.sum(axis=1)


def write_corpus(folder: Path, shape: Shape, lines: int) -> None:
    rng = np.random.default_rng(0)
    ranks = np.arange(1, shape.distinct_words + 1)
    # Zipf's law, which in real text grows steeper past the ten thousand commonest words.
    cumulative = np.cumsum(1 / (ranks + 2) / (1 + ranks / 10_000) ** 0.8)
    usual_lengths = rng.gamma(4, (shape.words_per_line - 1) / 4, lines)
    for name in shape.names:
        words = invent_words(shape.distinct_words, rng)
        with (folder / f"train.{name}").open("w", encoding="utf-8") as file:
            for start in range(0, lines, _CHUNK_LINES):
                ends = np.cumsum(1 + rng.poisson(usual_lengths[start : start + _CHUNK_LINES]))
                text = words[np.searchsorted(cumulative, rng.random(ends[-1]) * cumulative[-1])]
                text[ends - 1] += ".\n"
                file.write(" ".join(text.tolist()).replace("\n ", "\n"))


def main(_: list[str]) -> None:
    print("| Command | Corpus | Text, MB | CPU seconds | Peak memory, GB |\n|---|---|--:|--:|--:|")
    cases = [(STYLE, "sentences", SENTENCES.value), (TRANSLATION, "pairs", PAIRS.value)]
    for shape, unit, sizes in cases:
        for size in map(int, sizes):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                write_corpus(folder, shape, size // 2 if shape is STYLE else size)
                megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
                given = shape.flags | {"data": folder, "run_dir": folder / "run"}
                _, seconds, peak = first_step(f"trainers.{shape.command}", given)
            cells = f"{size:,} {unit} | {megabytes:,.0f} | {seconds:.0f} | {peak:.2f}"
            print(f"| `{shape.command}` | {cells} |", flush=True)


if __name__ == "__main__":
    app.run(main)
