from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.topology.hostlist import expand_hostlist


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("", ""),
        ("gpu[08-10,12],login1", "gpu08 gpu09 gpu10 gpu12 login1"),
        ("r[0-1]-n[1,3]", "r0-n1 r0-n3 r1-n1 r1-n3"),
        ("a, b  a\nc.example.org", "a b c.example.org"),
    ],
)
def test_lists_expand(text, hosts):
    assert expand_hostlist(text) == tuple(hosts.split())


def test_numbers_may_outgrow_their_padding():
    assert set(expand_hostlist("n[01-101]")) == {f"n{number:02}" for number in range(1, 102)}


@pytest.mark.parametrize("text", ["n[1-999999999]", "a[1-999]b[1-999]", "a[1-60000],b[1-60000]"])
def test_a_huge_list_is_refused(text):
    with pytest.raises(InputError, match="limit"):
        expand_hostlist(text)


@pytest.mark.parametrize("text", ["@rack1", "n*", "n[1-4]!n2", "n[4-1]", "n[1-4", "n]", "n[1-8/2]"])
def test_groups_operators_and_typos_are_refused(text):
    with pytest.raises(InputError, match="not a host name"):
        expand_hostlist(text)


@given(st.lists(st.sampled_from([*"n019[],-. @", "[1-3]", "[01-10]", "[0,00]"])).map("".join) | st.text())
def test_any_text_gives_hosts_or_a_message(text):
    with suppress(InputError):
        assert len(expand_hostlist(text, most=500)) <= 500
