import csv
from dataclasses import replace

import pytest

from tests.job_site import cluster
from tests.rig import at, two_tiers


def planned(tmp_path, links):
    rows = "".join(f"{link.a.device},{link.a.port},{link.b.device},{link.b.port}\n" for link in links)
    (tmp_path / "plan.csv").write_text("device,port,peer_device,peer_port\n" + rows)
    return {"topology": [tmp_path / "plan.csv"]}


def report(site, **query):
    return site.collector.http.get("/api/v1/report", params={"since": "1m"} | query).raise_for_status()


def not_passed(site, **query):
    cables = report(site, **query).json()["cables"]
    ends = (min((each["device"], each["port"]), (each["peer_device"], each["peer_port"])) for each in cables)
    return {" ".join(end): each["verdict"] for end, each in zip(ends, cables, strict=True) if each["verdict"] != "pass"}


def swap(site, one, other):
    far = {one: site.ports[at(other)].neighbor, other: site.ports[at(one)].neighbor}
    for near, end in far.items():
        site.redeclare(near, neighbor=end)
        site.redeclare(str(end), neighbor=at(near))


def test_a_cable_that_is_in_no_plan_does_not_pass(tmp_path):
    links = [link for link in two_tiers().links if link.a != at("leaf0 swp11") and link.a.device != "gpu3"]
    with cluster(tmp_path / "data", planned(tmp_path, links)) as site:
        assert not_passed(site) == {"leaf0 swp11": "fail", "gpu3 mlx5_0": "unknown", "gpu3 mlx5_1": "unknown"}
        assert "add it to the plan" in " ".join(report(site, format="worklist").text.split())


def test_a_management_link_needs_no_place_in_the_plan(tmp_path):
    fabric = two_tiers()
    management = replace(fabric.links[0], a=at("gpu0 eno1"), b=at("leaf0 swp48"))
    with_it = replace(fabric, links=[*fabric.links, management])
    with cluster(tmp_path / "data", planned(tmp_path, fabric.links), warm_s=0, topology=with_it) as site:
        site.both("gpu0 eno1", speed_gbps=10, fec_corrected_bits=0, rx_bytes=0, tx_bytes=0)
        assert not_passed(site.play(80)) == {}


@pytest.mark.slow
def test_the_worklist_has_a_swapped_pair_once_as_one_move(tmp_path):
    with cluster(tmp_path / "data", planned(tmp_path, two_tiers().links)) as site:
        swap(site, "leaf0 swp1", "leaf0 swp2")
        assert list(not_passed(site.play(60)).values()) == ["fail", "fail"]
        [work] = csv.DictReader(report(site, format="worklist_csv").text.splitlines())
        assert work["action"] == "Swap the cables at leaf0 ports swp1 and swp2."
        assert report(site, format="worklist").text.count("[ ] At") == 1
