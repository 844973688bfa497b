"""Today's surface holds all that the released one did. An addition needs no edit here."""

import pytest

from tests.compatibility.surface import describe, lost, read_pins

PARTS = ["commands", "config", "metrics", "names", "notifications", "outputs", "python", "routes", "wire"]


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return describe(tmp_path_factory.mktemp("surface"))


@pytest.mark.slow
@pytest.mark.parametrize("part", PARTS)
def test_nothing_released_is_lost(part, today):
    pinned = read_pins(part)
    assert pinned
    assert lost(pinned, today[part]) == []


def test_every_part_of_the_surface_is_checked(today):
    assert sorted(today) == PARTS


def test_a_removal_is_named_and_an_addition_is_not():
    pinned = {"serve": ["--config=", "--http="], "check": []}
    assert lost(pinned, {"serve": {"--config=", "--http=", "--new"}, "check": {"--new"}, "new": set()}) == []
    assert lost(pinned, {"serve": {"--config="}}) == ["check", "serve: --http="]
