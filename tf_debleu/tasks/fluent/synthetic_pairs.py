"""The pairs that the fluent preset makes from unpaired text, and keeps in its run's folder."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_debleu.data.batching import Examples
from tf_debleu.data.encoding import encode_lines
from tf_debleu.runs.folder import RunFolder, read_json, write_json
from tf_debleu.tasks.fluent.mined_pairs import mine_pairs
from tf_debleu.tasks.fluent.plain import spaced
from tf_debleu.tasks.fluent.terms import Writer
from tf_debleu.tasks.fluent.word_edits import WordEditor
from tf_debleu.tasks.style.settings import StyleSettings

# With many styles, each is paired with only so many others. The decoder never learns the old one.
_PARTNERS = 3
_KEPT_EDITS = 0.55
# Sentences that stay as they are, for each edited one, so that the style asked for matters.
_UNCHANGED = 0.05
_MOST_PASSES = 3
_KEPT_REWRITES = 0.5
_OWN_BEAM = 4
_REWRITES_IN_A_FILE = 500
_CHUNK_LINES = 20_000
_MOST_TWINS = 30_000


class Pair(NamedTuple):
    source: str
    target: str
    style: int  # the target's
    source_writer: int
    target_writer: int


class PairMaker:
    """`lines` are each style's. What has been made is read back, so a run resumes in any stage."""

    def __init__(
        self,
        lines: Sequence[Sequence[str]],
        settings: StyleSettings,
        generator: Any,
        run: RunFolder,
        notify: Callable[[str], None],
    ) -> None:
        self._lines, self._settings, self._generator = lines, settings, generator
        self._run, self._notify = run, notify

    def twins(self) -> list[Pair]:
        """The corpus's own sentences that say the same in two styles, in both directions."""
        if not (path := self._run.pairs_file("twins")).exists():
            pairs, random = [], self._random("twins")
            couples = sorted({tuple(sorted(styles)) for styles in self._directions})
            for old, new in couples:
                lines, most = map(self._usable, (old, new)), _MOST_TWINS // len(couples)
                for ours, theirs in mine_pairs(*lines, most=most, random=random):
                    pairs.append(Pair(ours, theirs, new, Writer.PERSON, Writer.PERSON))
                    pairs.append(Pair(theirs, ours, old, Writer.PERSON, Writer.PERSON))
            if pairs:
                self._notify(f"Found {len(pairs) // 2:,} sentences with a twin in another style.")
            write_json(path, pairs)
        return [Pair(*row) for row in read_json(path)]

    def edited(self, name: str, count: int) -> list[Pair]:
        """About `count` pairs of an edited sentence and the real one."""
        if not (path := self._run.pairs_file(f"{name}.edited")).exists():
            self._notify("Editing sentences into other styles, to learn the way back.")
            write_json(path, [*self._edit(name, count)])
        return [Pair(*row) for row in read_json(path)]

    def rewritten(self, name: str, count: int) -> list[Pair]:
        """The surest of the model's rewrites of `count` sentences, in both directions."""
        pairs, random = [], self._random(name)
        for old, new in self._directions:
            lines = self._usable(old)
            lines = [lines[row] for row in random.permutation(len(lines))]
            lines, found = lines[: math.ceil(count / len(self._directions))], []
            for start in range(0, len(lines), _REWRITES_IN_A_FILE):
                chunk = lines[start : start + _REWRITES_IN_A_FILE]
                if not (path := self._run.pairs_file(f"{name}.{old}-{new}.{start}")).exists():
                    self._notify(f"Rewriting {start + len(chunk):,} of {len(lines):,} sentences.")
                    rewrites = self._generator.rewrite(chunk, _OWN_BEAM, new)
                    write_json(path, [(r.confidence, r.text) for r in rewrites])
                found += [(*row, line) for row, line in zip(read_json(path), chunk, strict=True)]
            found = [row for row in sorted(found, reverse=True) if row[1] != row[2]]
            for _, made, real in found[: math.ceil(_KEPT_REWRITES * len(lines))]:
                pairs.append(Pair(made, real, old, Writer.MODEL, Writer.PERSON))
                pairs.append(Pair(real, made, new, Writer.PERSON, Writer.MODEL))
        return pairs

    def as_examples(self, pairs: Sequence[Pair]) -> Examples:
        tokenizer = self._generator.source
        sources = encode_lines(tokenizer, [pair.source for pair in pairs])
        targets = encode_lines(tokenizer, [pair.target for pair in pairs])
        labels = tf.constant([pair[2:] for pair in pairs], tf.int32)
        return Examples(sources, targets, labels, tokenizer.special)

    def _edit(self, name: str, count: int) -> Iterator[Pair]:
        editor = WordEditor(self._spaced, self._generator.model.word_vectors)
        random, each = self._random(name), count / len(self._directions)
        for old, new in self._directions:
            lines = self._usable(old)
            wanted = min(math.ceil(each / _KEPT_EDITS), _MOST_PASSES * len(lines))
            chosen = [lines[row] for row in np.resize(random.permutation(len(lines)), wanted)]
            edited = editor.edit(chosen, old, new, random)
            best = sorted(zip(edited, chosen, strict=True), key=lambda pair: -pair[0].worth)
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
        def of_chunk(lines: Sequence[str]) -> list[str]:
            words = self._generator.words
            texts = spaced(words.spelling, words.split(tf.constant(lines)))
            return [line.decode() for line in texts.numpy()]

        return [
            [
                x
                for n in range(0, len(lines), _CHUNK_LINES)
                for x in of_chunk(lines[n : n + _CHUNK_LINES])
            ]
            for lines in self._lines
        ]
