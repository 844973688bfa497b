import json
import re
from itertools import combinations
from urllib.parse import parse_qsl

import pytest

from grafana.build import FOLDER, render
from tests.grafana.templating import BOARDS

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def variables(board):
    return {variable["name"] for variable in board["templating"]["list"]}


def test_the_committed_dashboards_are_current():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == render(), "run `make dashboards`"


@each_board
def test_panels_are_distinct_described_and_follow_the_chosen_data_source(board):
    panels = board["panels"]
    assert len({panel["id"] for panel in panels}) == len({panel["title"] for panel in panels}) == len(panels)
    for panel in panels:
        assert panel["description"]
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0
        assert {each["datasource"]["uid"] for each in (panel, *panel["targets"])} == {"${datasource}"}


@each_board
def test_panels_fit_the_grid_without_overlap(board):
    places = [panel["gridPos"] for panel in board["panels"]]
    assert all(place["x"] + place["w"] <= 24 for place in places)
    for one, other in combinations(places, 2):
        assert any(a[at] + a[size] <= b[at] for a, b in ((one, other), (other, one)) for at, size in ("xw", "yh"))


@each_board
def test_every_variable_is_declared_and_used(board):
    assert set(re.findall(r"\$\{([a-z]\w*)", json.dumps(board))) == variables(board)


def test_drill_downs_lead_to_dashboards_that_take_their_variables():
    links = re.findall(r'"/d/([\w-]+)\?([^"]*)"', json.dumps(BOARDS))
    assert {uid for uid, _ in links} == {"fabricwatch-link", "fabricwatch-link-health", "fabricwatch-congestion"}
    for uid, query in links:
        assert set(re.findall(r"var-(\w+)=", query)) <= variables(BOARDS[uid])


@pytest.mark.parametrize("uid", sorted(set(BOARDS) - {"fabricwatch-link"}))
def test_fleet_wide_graphs_read_no_per_port_series(uid):
    graphed = [target["expr"] for panel in BOARDS[uid]["panels"] for target in panel["targets"] if target["range"]]
    assert graphed and not [query for query in graphed if re.search(r"fabricwatch_port_(?!samples)", query)]


def test_every_link_from_a_port_has_one_beside_it_to_its_history_with_names_escaped():
    text = json.dumps(BOARDS)
    links = re.findall(r'"\$\{web:raw\}/#/port\?([^"]*)"', text)
    assert len(links) == text.count('"/d/fabricwatch-link?') > 0
    for query in links:
        assert dict(parse_qsl(query)) == {
            "device": "${__data.fields.device:percentencode}",
            "port": "${__data.fields.port:percentencode}",
            "since": "${__from:date:seconds}",
            "until": "${__to:date:seconds}",
        }
