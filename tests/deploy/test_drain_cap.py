"""One rule for the drain cap, as Slurm meets it. After each health check, the site asserts that the cap holds."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from tests.deploy.drained_site import HOOKS, HOSTS, DrainedSite
from tests.rig import at

pytestmark = pytest.mark.slow

either_hook = pytest.mark.parametrize("hook", HOOKS)
BACKWARDS = HOSTS[::-1]


def in_turn(site, **faults):
    """Far enough apart not to look like one shared part."""
    for host, fault in faults.items():
        site.faults[host] = fault
        site.run(2)


def test_a_miswire_with_working_links_drains_nothing_until_a_link_dies(tmp_path):
    with DrainedSite(tmp_path, 2) as site:
        for host, port in (("gpu0", "swp1"), ("gpu1", "swp0")):
            site.rig.redeclare(f"{host} mlx5_0", neighbor=at(f"leaf0 {port}"))
            site.rig.redeclare(f"leaf0 {port}", neighbor=at(f"{host} mlx5_0"))
        assert site.run(2) == set()
        assert [alert["kind"] for alert in site.collector.alerts()] == ["miswired"]
        assert site.check("gpu0", "--verified")[0] == 0
        site.faults["gpu5"] = "dead_link"
        assert site.run(2) == {"gpu5"}
        site.faults |= {"gpu0": "dead_link", "gpu1": "dead_link"}
        assert site.run(2) == {"gpu0", "gpu5"}


@either_hook
def test_lesser_faults_give_their_places_to_graver_ones(tmp_path, hook):
    with DrainedSite(tmp_path, 2, hook) as site:
        in_turn(site, gpu0="warning", gpu1="lost_frames", gpu2="warning")
        assert site.drained == {"gpu0", "gpu1"}
        site.faults["gpu4"] = "dead_link"
        assert site.run(3, BACKWARDS) == {"gpu1", "gpu4"}
        site.faults["gpu7"] = "storm"
        assert site.run(3, BACKWARDS) == {"gpu4", "gpu7"}
        site.faults["gpu3"] = "dead_link"
        assert site.run(3) == {"gpu4", "gpu7"}


def test_a_faulty_node_that_loses_its_place_is_never_called_healthy(tmp_path):
    with DrainedSite(tmp_path, 1) as site:
        in_turn(site, gpu0="warning")
        site.faults["gpu4"] = "dead_link"
        site.play(60)
        code, text = site.check("gpu0")
        assert code == 0 and "still unfit" in text and "healthy" not in text
        answer = json.loads(site.check("gpu0", "--json")[1])
        assert (answer["status"], answer["verified"], answer["advice"]) == ("unknown", False, "resume")
        site.play(60)  # a person's look has resumed nothing
        code, text = site.check("gpu4")
        assert code == 3 and text.endswith("resume first: gpu0\n")
        assert site.run(4) == {"gpu4"}
        code, text = site.check("gpu0")
        assert code == 3 and "still in service: gpu0" in text


@either_hook
def test_soaking_nodes_count_across_restarts_and_give_way_to_broken_ones(tmp_path, hook):
    with DrainedSite(tmp_path, 2, hook) as site:
        for wave in (["gpu0", "gpu4"], ["gpu1", "gpu5"], ["gpu2", "gpu6"]):
            site.faults = dict.fromkeys(wave, "dead_link")
            assert site.run(2, BACKWARDS) == set(wave)
            site.faults = {}
            assert site.run(2) == set(wave)
            site.restart()
            assert site.run(1) == set(wave)


def test_nodes_that_were_drained_before_the_count_was_kept_are_counted(tmp_path):
    with DrainedSite(tmp_path, 1) as site:
        in_turn(site, gpu0="dead_link")
        site.faults = {}
        site.run(2)
        site.close()
        with closing(sqlite3.connect(site.data_dir / "alerts.db")) as store, store:
            store.execute("DELETE FROM records WHERE key = 'drained_hosts'")
        site.restart()
        site.faults["gpu4"] = "dead_link"
        assert site.run(3, BACKWARDS) == {"gpu4"}


def test_a_verified_node_frees_its_place(tmp_path):
    with DrainedSite(tmp_path, 1, soak_s=120) as site:
        in_turn(site, gpu0="dead_link")
        site.faults = {}
        assert site.run(2) == {"gpu0"} and site.run(3) == set()
        site.faults["gpu4"] = "warning"
        assert site.run(1) == {"gpu4"}


@pytest.mark.parametrize(
    "faults", [{"leaf0": "off"}, dict.fromkeys(HOSTS[:4], "dead_link")], ids=["dead leaf", "dead line card"]
)
def test_hosts_that_fail_together_fill_the_places_and_the_rest_are_named(tmp_path, faults):
    with DrainedSite(tmp_path, 2) as site:
        site.faults = faults
        assert site.run(3) == {"gpu0", "gpu1"}
        (alert,) = site.collector.alerts(state="firing")
        assert (alert["drain"]["hosts"], alert["drain"]["over_cap"]) == (["gpu0", "gpu1"], ["gpu2", "gpu3"])
        assert alert["drain"]["capped"] and "still in service: gpu2, gpu3" in alert["drain"]["reason"]
        code, text = site.check("gpu3")
        assert code == 3 and "still in service: gpu3, gpu2" in text
        scrape = site.collector.http.get("/metrics").text.splitlines()
        assert [line for line in scrape if line.startswith("fabricwatch_host_over_drain_cap")] == [
            f'fabricwatch_host_over_drain_cap{{device="{host}"}} 1' for host in ("gpu2", "gpu3")
        ]
        site.faults = {}
        site.run(3)
        assert site.check("gpu3")[0] == 0


@either_hook
def test_hosts_that_are_off_keep_no_place_from_a_live_one(tmp_path, hook):
    with DrainedSite(tmp_path, 1, hook) as site:
        in_turn(site, gpu0="off", gpu4="warning")
        assert site.drained == {"gpu4"}


def test_a_drained_node_that_is_switched_off_is_resumed_by_the_node_that_needs_its_place(tmp_path):
    with DrainedSite(tmp_path, 1) as site:
        in_turn(site, gpu0="dead_link")
        site.faults = {"gpu0": "off"}
        assert site.run(2) == {"gpu0"}
        site.faults["gpu4"] = "warning"
        assert site.run(3) == {"gpu4"}


def test_a_place_that_nothing_can_free_stays_counted_and_the_alert_says_whose_it_is(tmp_path):
    with DrainedSite(tmp_path, 2, "released") as site:
        in_turn(site, gpu0="dead_link", gpu2="warning")
        site.faults |= {"gpu0": "off", "gpu4": "dead_link"}
        assert site.run(7) == {"gpu0", "gpu4"}
        assert "resume gpu0 by hand" in site.collector.alerts(kind="bad_link")[0]["drain"]["reason"]
        del site.faults["gpu0"]
        assert site.run(4) == {"gpu2", "gpu4"}


def test_a_node_that_someone_resumed_by_hand_does_not_hold_its_place_for_good(tmp_path):
    with DrainedSite(tmp_path, 1, "released") as site:
        site.faults["gpu0"] = "warning"
        site.play(60)
        assert site.check("gpu0")[0] == 1  # and nothing drains it
        site.faults["gpu4"] = "dead_link"
        assert site.run(17, ["gpu0", "gpu4"]) == {"gpu4"}


def test_a_node_whose_port_is_shut_for_the_repair_is_not_taken_for_a_soaking_one(tmp_path):
    with DrainedSite(tmp_path, 1) as site:
        in_turn(site, gpu0="dead_link")
        site.faults = {"gpu0": "shut", "gpu4": "lost_frames"}
        assert site.run(5) == {"gpu0"}
        assert [alert["kind"] for alert in site.collector.alerts(state="firing")] == ["bad_link"]


HARM = {"off": 0, None: 1, "warning": 2, "lost_frames": 3, "dead_link": 4, "storm": 5}


@pytest.mark.parametrize(("hook", "seed"), [("shipped", 1), ("released", 3)])
def test_the_cap_holds_and_goes_by_harm_through_random_faults_repairs_and_restarts(tmp_path, hook, seed):
    chance = random.Random(seed)
    # The released script cannot resume a node that is off, which has a test of its own.
    kinds = [fault for fault in HARM if fault and (hook == "shipped" or fault != "off")]
    with DrainedSite(tmp_path, 2, hook) as site:
        for _ in range(6):
            for host in chance.sample(HOSTS, 3):
                if site.faults.pop(host, None) is None:
                    site.faults[host] = chance.choice(kinds)
                site.play(chance.choice((10, 30)))
                site.health_check(chance.choice(HOSTS))
            if chance.random() < 0.5:
                site.restart()
            site.run(2, chance.sample(HOSTS, 8))
            site.play(300)  # until the alerts of what was repaired have ended
            drained = site.run(3, chance.sample(HOSTS, 8))
            left = [HARM[fault] for host, fault in site.faults.items() if host not in drained and fault != "off"]
            held = [HARM[site.faults.get(host)] for host in drained] + [-1] * (site.cap - len(drained))
            assert max(left, default=-1) <= min(held), (site.faults, drained)
