import re

from hypothesis import given
from hypothesis import strategies as st

from collector.sources.saved.markers import MarkerIndex
from collector.sources.saved.tools import Tool

MARKERS = ("ab", "abc", "b a", "cabé", re.compile("c+b"))
TOOLS = [Tool(str(marker), "", (marker,), print) for marker in MARKERS]


@given(st.text("abcAé ", max_size=30), st.sampled_from([0, 32_765, 32_767]))
def test_the_index_finds_what_a_plain_search_does(text, offset):
    expected = [tool for tool in TOOLS if re.search(tool.markers[0], text.lower())]
    assert MarkerIndex(TOOLS).tools_in("x" * offset + text) == expected
