from collections import Counter

import numpy as np
import pytest

from collector.engine.analysis.comparison import majority, numbered


@pytest.mark.parametrize(
    ("values", "odd"), [("aab", "b"), ("aaaaaabc", "bc"), ("ab", ""), ("aaabb", ""), ("abc", ""), ("aaa", ""), ("", "")]
)
def test_only_a_clear_majority_makes_an_odd_one(values, odd):
    texts = np.array(list(values), str)
    assert "".join(texts[majority(texts).is_odd]) == odd


@pytest.mark.parametrize("seed", range(5))
def test_each_thing_is_counted_among_those_that_share_every_trait(seed):
    values, board, rail = np.random.default_rng(seed).integers(-1, 3, (3, 60))
    like = majority(values, numbered(f"board {each}" for each in board), rail)
    for at, value in enumerate(values):
        votes = Counter(values[(board == board[at]) & (rail == rail[at])])
        usual = max(votes, key=lambda each, votes=votes: (votes[each], each))
        assert [each[at] for each in like] == [usual, votes.total(), votes[usual], votes[value]]
