import pytest

from collector.engine.analysis.episodes import Episodes
from tests.rig import START


@pytest.mark.parametrize(("lag_s", "samples"), [(400, 2), (1200, 1)])
def test_the_episode_of_a_port_whose_samples_lag_is_kept_for_minutes_and_then_forgotten(lag_s, samples):
    episodes = Episodes()
    episodes.note("lagging", START, 10)
    episodes.note("punctual", START + lag_s, 10)
    assert episodes.note("lagging", START + 10, 10).samples == samples
