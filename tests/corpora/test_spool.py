import hashlib
import itertools
import random
import tempfile

import pytest

from tf_debleu.corpora import load_parallel, spool
from tf_debleu.corpora.splits import content_hash
from tf_debleu.corpora.spool import SpooledLines


@pytest.mark.parametrize("seed", range(10))
def test_spooled_lines_behave_as_a_list(seed, monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK_LINES", 3)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 40)
    rng = random.Random(seed)
    expected, lines = [], SpooledLines()
    for _ in range(4):
        more = rng.choices(["", "ä b", "很好", "c\u2028d", "🙂"], k=rng.randrange(20))
        more += [str(n) for n in range(rng.randrange(9))]
        expected += more
        lines.extend(more)
        flags = bytes(rng.random() < 0.6 for _ in expected)
        expected = list(itertools.compress(expected, flags))
        lines.keep(flags)
        del expected[12:]
        lines.keep(b"\1" * 12)

        rows = range(-len(expected), len(expected))
        assert [lines[row] for row in rows] == expected * 2
        assert list(lines) == expected and lines[1::2] == expected[1::2]
        assert lines == expected and lines != [*expected[:-1], "other"]
        with pytest.raises(IndexError):
            lines[len(expected)]


def test_spooling_changes_no_corpus_and_no_hash(write, monkeypatch):
    sources = [f"s{n % 70}" if n % 8 else "" for n in range(100)]
    folder = write({"train.de": sources + [""] * 9, "train.en": list(range(100))})
    in_memory = load_parallel(folder, "de", "en")
    monkeypatch.setattr(spool, "_BLOCK_LINES", 4)
    assert load_parallel(folder, "de", "en") == in_memory


def test_a_temporary_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch, refusal):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 40)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    message = refusal(SpooledLines, ["line"] * 1000)
    assert "gone" in message and "TMPDIR" in message


@pytest.mark.parametrize("count", [0, 1, 1000, 2001])
def test_the_hash_is_that_of_the_lines_with_plain_spaces_however_they_are_held(count):
    lines = [f"{n}\u00a0€ «\u202fœuf" if n % 3 else "" for n in range(count)]
    plain = "".join(f"{n} € « œuf\n" if n % 3 else "\n" for n in range(count))
    expected = hashlib.sha256(f"{count}\n{plain}".encode()).hexdigest()
    assert content_hash([SpooledLines(lines)]) == content_hash([lines]) == expected
