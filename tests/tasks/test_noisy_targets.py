import pytest

from tf_debleu.tasks.translation.noisy_targets import with_noise

LINES = [" ".join(f"{row}:{place}" for place in range(20)) for row in range(500)]


def test_words_move_at_most_three_places():
    places = [[int(word.split(":")[1]) for word in x.split()] for x in with_noise(LINES, 0.0)]
    assert all(sorted(row) == list(range(20)) for row in places)
    assert max(abs(old - new) for row in places for new, old in enumerate(row)) == 3


def test_a_share_is_dropped_and_as_many_are_inserted():
    noisy = with_noise(LINES, 0.1)
    own = [w.startswith(f"{row}:") for row, line in enumerate(noisy) for w in line.split()]
    assert [sum(own), len(own) - sum(own)] == pytest.approx([9000, 1000], abs=100)
    assert noisy == with_noise(LINES, 0.1)
