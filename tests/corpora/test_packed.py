import itertools
import random

import pytest

from tf_debleu.corpora import load_parallel, packed
from tf_debleu.corpora.packed import PackedLines


@pytest.mark.parametrize("seed", range(10))
def test_packed_lines_behave_as_a_list(seed, monkeypatch):
    monkeypatch.setattr(packed, "_BLOCK_LINES", 3)
    rng = random.Random(seed)
    expected, lines = [], PackedLines()
    for _ in range(4):
        for line in rng.choices(["", "ä b", "很好", "c\u2028d", "🙂"], k=rng.randrange(20)):
            expected.append(line)
            lines.append(line)
        flags = bytes(rng.random() < 0.6 for _ in expected)
        expected = list(itertools.compress(expected, flags))
        lines.keep(flags)
        del expected[12:], lines[12:]

        rows = range(-len(expected), len(expected))
        assert [lines[row] for row in rows] == expected * 2
        assert list(lines) == expected and lines[1::2] == expected[1::2]
        assert lines == expected and lines != [*expected[:-1], "other"]
        with pytest.raises(IndexError):
            lines[len(expected)]


def test_packing_changes_no_corpus_and_no_hash(write, monkeypatch):
    sources = [f"s{n % 70}" if n % 8 else "" for n in range(100)]
    folder = write({"train.de": sources + [""] * 9, "train.en": list(range(100))})
    unpacked = load_parallel(folder, "de", "en")
    monkeypatch.setattr(packed, "_BLOCK_LINES", 4)
    assert load_parallel(folder, "de", "en") == unpacked
