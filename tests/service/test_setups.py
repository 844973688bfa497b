"""What is true only today does not vouch for a past period."""

import pytest

from tests.answers.acceptance.new_site import Site
from tests.answers.acceptance.test_plan import not_passed, swap
from tests.job_site import SWITCHES, cluster

pytestmark = pytest.mark.slow


def test_a_cable_that_was_moved_since_does_not_pass_for_the_time_before(tmp_path):
    with cluster(tmp_path) as site:
        before = {"since": site.now - 60, "until": site.now - 10}
        swap(site, "leaf0 swp1", "leaf0 swp2")
        site.play(80)
        assert not_passed(site, **before) == {"gpu0 mlx5_0": "unknown", "gpu1 mlx5_0": "unknown"}
        assert not_passed(site, until="10s") == {}
        swap(site, "leaf0 swp1", "leaf0 swp2")
        assert not_passed(site.play(20), **before) == {}


def test_a_port_that_was_ignored_then_does_not_pass_once_it_is_not(tmp_path):
    with Site(tmp_path, {"ignore": [{"device": "gpu1"}]}).running() as site:
        site.play(6)
    clock, site = site.clock, Site(tmp_path)
    site.clock, then = clock, {"since": clock.now - 240, "until": clock.now}
    with site.running():
        site.play(6)
        assert site.verdicts(**then) == {"gpu1": "unknown", "gpu2": "pass", "gpu3": "pass"}
        assert site.verdicts(since="3m")["gpu1"] == "pass"


def test_counters_that_nodes_gained_after_a_job_do_not_clear_its_unseen_switches(tmp_path):
    with cluster(tmp_path, silent=SWITCHES, without=["ack_timeouts"]) as site:
        assert site.start(early="gpu[0-1]").play(30).start().verdict("early") == "unknown"
        for rates in (*site._healthy.values(), *site.rates.values()):
            rates["ack_timeouts"] = 0
        site.play(40).start(late="gpu[0-1]").play(30)
        assert (site.verdict("early"), site.verdict("late")) == ("unknown", "no")


def test_a_job_whose_node_has_moved_to_another_leaf_is_not_cleared_by_todays_leaf(tmp_path):
    with cluster(tmp_path, without=["ack_timeouts"]) as site:
        assert site.start(job="gpu0").play(30).start().verdict("job") == "no"
        swap(site, "leaf0 swp1", "leaf1 swp2")
        answer = site.play(30).impact("job")
        assert answer["network_at_fault"] == "unknown" and "led to another port" in answer["reason"]
