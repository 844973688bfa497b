import itertools

import pytest


@pytest.fixture
def eager_agents(monkeypatch):
    """Agents that try again at once: their real backoff is in real seconds."""
    monkeypatch.setattr("collector.wire.client.backoff_delays", lambda: itertools.repeat(0.1))
