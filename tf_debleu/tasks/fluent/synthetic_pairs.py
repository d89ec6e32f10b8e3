"""The pairs that the fluent preset makes from unpaired text, and keeps in its run's folder."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.data.references import other_rows
from tf_debleu.runs.files import read_json, write_json
from tf_debleu.runs.folder import RunFolder
from tf_debleu.tasks.fluent.mined_pairs import mine_pairs
from tf_debleu.tasks.fluent.plain import spaced
from tf_debleu.tasks.fluent.settings import FluentSettings
from tf_debleu.tasks.fluent.terms import Writer
from tf_debleu.tasks.fluent.word_counts import CorpusWords
from tf_debleu.tasks.fluent.word_edits import WordEditor

# Each style is paired with at most this many others. That is enough, since the decoder is told only
# the target's style.
_PARTNERS = 3
_KEPT_EDITS = 0.55  # the best share of the edited sentences
# The share of sentences that are also paired with themselves, so that the model learns to leave
# text alone if it has the wanted style.
_UNCHANGED = 0.05
_MOST_PASSES = 3  # how often one sentence may be edited
_KEPT_REWRITES = 0.5  # the most confident share of the model's rewrites
_BEAM_SIZE, _MOST_TARGETS = 8, 3  # of the rewrites of one sentence
_REWRITES_IN_A_FILE = 500
_CHUNK_LINES = 20_000
_MOST_MINED = 30_000


class Pair(NamedTuple):
    source: str
    target: str
    style: int  # the target's
    source_writer: int
    target_writer: int


class PairMaker:
    """Makes pairs from the `lines` of each style. They are cached on disk, so a run can resume."""

    def __init__(
        self,
        lines: Sequence[Sequence[str]],
        settings: FluentSettings,
        generator: Any,
        run: RunFolder,
        notify: Callable[[str], None],
    ) -> None:
        self._lines, self._settings, self._generator = lines, settings, generator
        self._run, self._notify = run, notify

    def mined(self) -> list[Pair]:
        """Pairs of real sentences that say the same in two styles, in both directions."""
        return [Pair(*row) for row in self._cached("twins", self._mine())]

    def edited(self, name: str, count: int) -> list[Pair]:
        """About `count` pairs of an edited sentence and the real one."""
        return [Pair(*row) for row in self._cached(f"{name}.edited", self._edit(name, count))]

    def rewritten(self, name: str, count: int) -> list[Pair]:
        """Pairs of `count` sentences and the best few of the model's ranked rewrites of each.

        They teach greedy search to write what the ranked beam would. The most confident rewrites
        are also used backwards, which is back-translation.
        """
        pairs, random = [], self._random(name)
        for old, new in self._directions:
            lines = self._usable(old)
            lines = [lines[row] for row in random.permutation(len(lines))]
            lines, found = lines[: math.ceil(count / len(self._directions))], []
            for start in range(0, len(lines), _REWRITES_IN_A_FILE):
                chunk = lines[start : start + _REWRITES_IN_A_FILE]
                if not (path := self._run.pairs_file(f"{name}.{old}-{new}.{start}")).exists():
                    self._notify(f"Rewriting {start + len(chunk):,} of {len(lines):,} sentences.")
                    write_json(path, [*self._rewrite(chunk, new)])
                for (confidence, best, *few), real in zip(read_json(path), chunk, strict=True):
                    if best != real:
                        found.append((confidence, best, real))
                    pairs += [Pair(real, x, new, Writer.PERSON, Writer.MODEL) for x in few]
            found.sort(reverse=True)
            for _, made, real in found[: math.ceil(_KEPT_REWRITES * len(lines))]:
                pairs.append(Pair(made, real, old, Writer.MODEL, Writer.PERSON))
                pairs.append(Pair(real, made, new, Writer.PERSON, Writer.MODEL))
        return pairs

    def as_examples(self, pairs: Sequence[Pair]) -> Examples:
        tokenizer = self._generator.source
        sources = encode_lines(tokenizer, [pair.source for pair in pairs])
        targets = encode_lines(tokenizer, [pair.target for pair in pairs])
        labels = tf.constant([pair[2:] for pair in pairs], tf.int32)
        asked = [f"{pair.style} {pair.source}" for pair in pairs]
        usable = targets.row_lengths().numpy() <= self._settings.max_length
        others = other_rows(asked, [pair.target for pair in pairs], usable)
        return Examples(sources, targets, labels, tokenizer.special, others)

    def _cached(self, name: str, rows: Iterable[Any]) -> list[Any]:
        """The rows stored under `name`. The generator `rows` runs only if there are none yet."""
        if not (path := self._run.pairs_file(name)).exists():
            write_json(path, [*rows])
        return read_json(path)

    def _rewrite(self, lines: Sequence[str], style: int) -> Iterator[list[Any]]:
        """For each line: its best rewrite's confidence and text, then the texts to train on."""
        for line, few in zip(
            lines, self._generator.best_few(lines, _BEAM_SIZE, style), strict=True
        ):
            texts = [*dict.fromkeys(rewrite.text for rewrite in few if rewrite.text != line)]
            yield [few[0].confidence, few[0].text, *texts[:_MOST_TARGETS]]

    def _mine(self) -> Iterator[Pair]:
        found, random = 0, self._random("twins")
        couples = sorted({tuple(sorted(styles)) for styles in self._directions})
        for old, new in couples:
            lines, most = map(self._usable, (old, new)), _MOST_MINED // len(couples)
            for ours, theirs in mine_pairs(*lines, most=most, random=random):
                found += 1
                yield Pair(ours, theirs, new, Writer.PERSON, Writer.PERSON)
                yield Pair(theirs, ours, old, Writer.PERSON, Writer.PERSON)
        if found:
            self._notify(f"Found {found:,} sentences with a match in another style.")

    def _edit(self, name: str, count: int) -> Iterator[Pair]:
        self._notify("Editing sentences into other styles, so that the model can learn to undo it.")
        editor = WordEditor(CorpusWords(self._spaced, self._generator.model.word_vectors))
        random, each = self._random(name), count / len(self._directions)
        for old, new in self._directions:
            lines = self._usable(old)
            wanted = min(math.ceil(each / _KEPT_EDITS), _MOST_PASSES * len(lines))
            chosen = [lines[row] for row in np.resize(random.permutation(len(lines)), wanted)]
            edited = editor.edit(chosen, old, new, random)
            best = sorted(zip(edited, chosen, strict=True), key=lambda pair: -pair[0].quality)
            for (made, _), real in best[: math.ceil(_KEPT_EDITS * wanted)]:
                if made != real:
                    yield Pair(made, real, old, Writer.EDITOR, Writer.PERSON)
                if made == real or random.random() < _UNCHANGED:
                    yield Pair(real, real, old, Writer.PERSON, Writer.PERSON)

    def _random(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, *name.encode()])

    def _usable(self, style: int) -> list[str]:
        return [x for x in self._spaced[style] if 0 < len(x.split()) <= self._settings.max_length]

    @functools.cached_property
    def _directions(self) -> list[tuple[int, int]]:
        styles = [style for style in range(len(self._lines)) if self._usable(style)]
        ring, partners = styles * 2, min(_PARTNERS, len(styles) - 1)
        return [(s, ring[n + 1 + k]) for n, s in enumerate(styles) for k in range(partners)]

    @functools.cached_property
    def _spaced(self) -> list[list[str]]:
        words = self._generator.words
        styles: list[list[str]] = [[] for _ in self._lines]
        for texts, lines in zip(styles, self._lines, strict=True):
            for start in range(0, len(lines), _CHUNK_LINES):
                chunk = words.split(tf.constant(lines[start : start + _CHUNK_LINES]))
                texts += map(bytes.decode, spaced(words.spelling, chunk).numpy())
        return styles
