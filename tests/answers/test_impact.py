"""Was the network at fault? Each answer is a running collector's."""

import pytest

from collector.model.alert import rfc3339
from collector.store.records import AlertQuery
from tests.harness import Collector
from tests.job_site import SWITCHES, cluster, impact, put_jobs
from tests.rig import LINE_BYTES
from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.slow

ERROR_COUNTERS = ("crc_errors", "fec_corrected_bits", "fec_uncorrectable_codewords")


def at_fault(collector, **query):
    return impact(collector, **query)["network_at_fault"]


def unseen(answer):
    return {(each["kind"], each["rules_out_no"]): each["devices"] for each in answer["unseen"]}


@pytest.mark.parametrize("neighbors", [False, True])
def test_a_link_that_drops_twice_with_timeouts_is_yes_though_no_switch_reports(tmp_path, neighbors):
    with cluster(tmp_path, silent=SWITCHES, neighbors=neighbors) as site:
        site.start(hit="gpu[0-1]", spared="gpu[2-3]").play(30).drop_twice("gpu1 mlx5_0", timeouts=30_000)
        answer, spared = site.impact("hit"), site.impact("spared")
    assert answer["alerts"] == []
    assert answer["network_at_fault"] == "yes"
    assert "gpu1 mlx5_0" in answer["reason"] and "dropped twice, with 30,000 retransmissions" in answer["reason"]
    assert [(each["device"], each["port"], each["kind"], each["count"]) for each in answer["events"]] == [
        ("gpu1", "mlx5_0", "flap", 1),
        ("gpu1", "mlx5_0", "retransmissions", 15_000),
    ] * 2
    assert spared["network_at_fault"] == "no"
    assert unseen(spared)["unseen_switch", False] == (["leaf0", "leaf1"] if neighbors else ["gpu2", "gpu3"])


def test_a_drop_counts_once_though_both_ends_see_it_and_only_for_a_job_that_ran_then(tmp_path):
    with cluster(tmp_path) as site:
        site.start(before="gpu[0-1]").play(30).start(during="gpu[0-1]").drop_twice("gpu1 mlx5_0")
        site.start(after="gpu[0-1]").play(30)
        assert [site.verdict(job) for job in ("before", "during", "after")] == ["no", "yes", "no"]
        assert site.impact("during")["reason"] == "The link gpu1 mlx5_0 to leaf0 swp2 dropped twice."


def test_a_one_node_job_is_not_harmed_by_a_warning_on_an_idle_uplink(tmp_path):
    with cluster(tmp_path) as site:
        site.idle("leaf0 swp11")
        site.start(alone="gpu0", spread="gpu[2-3]").ber("leaf0 swp11", 5e-5)
        alone, spread = site.play(80).impact("alone"), site.impact("spread")
        (alert,) = alone["alerts"]
        assert (alert["kind"], alert["severity"], len(alert["jobs"])) == ("bad_link", "warning", 2)
        assert (alone["network_at_fault"], alone["examined"]) == ("no", {"nodes": 1, "links": 2, "uplinks": 0})
        assert spread["network_at_fault"] == "unknown"
        assert [(each["proves_harm"], each["alert_id"]) for each in spread["findings"]] == [(False, alert["id"])]
        site.bump("gpu0 mlx5_0", ack_timeouts=5000)
        assert site.play(10).verdict("alone") == "unknown"


@pytest.mark.parametrize(
    ("options", "timeouts", "verdict"),
    [({}, 5000, "yes"), ({}, 0, "unknown"), ({"without": ["ack_timeouts"]}, 0, "yes")],
)
def test_an_uplink_that_loses_frames_harms_a_job_that_crosses_it_unless_its_nics_deny_that(
    tmp_path, options, timeouts, verdict
):
    with cluster(tmp_path, **options) as site:
        site.start(spread="gpu[0-1]", alone="gpu2").play(30)
        site.ber("leaf0 swp11", 2e-4, fec_uncorrectable_codewords=50)
        site.play(40).bump("gpu0 mlx5_0", ack_timeouts=timeouts)
        assert (site.play(20).verdict("spread"), site.verdict("alone")) == (verdict, "no")


def test_timeouts_are_laid_to_the_link_that_dropped_and_not_to_an_uplink_that_warns_meanwhile(tmp_path):
    with cluster(tmp_path) as site:
        site.start(job="gpu[0-1]").ber("leaf0 swp11", 5e-5)
        site.bump("leaf1 swp12", link_downs=1)
        site.drop_twice("gpu1 mlx5_0", timeouts=30_000)
        found = [(each["proves_harm"], each["text"][:21]) for each in site.impact("job")["findings"]]
    assert found == [
        (True, "The link gpu1 mlx5_0 "),
        (False, "The uplink leaf1 swp1"),
        (False, "leaf0 swp11 has a pre"),
    ]


def test_an_uplink_that_died_long_ago_does_not_explain_a_jobs_timeouts(tmp_path):
    with cluster(tmp_path) as site:
        site.both("leaf0 swp11", oper_up=0)
        site.play(140).start(spread="gpu[0-1]").play(40).bump("gpu0 mlx5_0", ack_timeouts=5000)
        answer = site.play(10).impact("spread")
    assert (answer["network_at_fault"], len(answer["findings"])) == ("unknown", 2)


@pytest.mark.parametrize(("nodes", "verdict"), [("gpu0", "unknown"), ("gpu[0-1]", "yes")])
def test_a_dead_link_that_carried_nothing_harms_only_nodes_that_work_together(tmp_path, nodes, verdict):
    with cluster(tmp_path, warm_s=0) as site:
        site.idle("gpu0 mlx5_0")
        site.play(80).start(job=nodes).both("gpu0 mlx5_0", oper_up=0)
        assert site.play(50).verdict("job") == verdict


@pytest.mark.parametrize(
    ("rates", "verdict"),
    [({}, "unknown"), ({"crc_errors": 0.1}, "yes"), ({"tx_bytes": 0.95 * LINE_BYTES}, "yes")],
)
def test_a_warning_on_a_jobs_own_link_needs_losses_or_a_full_link(tmp_path, rates, verdict):
    with cluster(tmp_path) as site:
        site.start(job="gpu[0-1]").ber("gpu0 mlx5_0", 5e-5)
        site.play(60).set("gpu0 mlx5_0", **rates)
        answer = site.play(10).impact("job")
    assert [(each["kind"], each["severity"]) for each in answer["alerts"]] == [("bad_link", "warning")]
    assert answer["network_at_fault"] == verdict


def test_an_alert_that_only_waits_out_its_hold_does_not_condemn_the_next_job(tmp_path):
    with cluster(tmp_path) as site:
        site.start(first="gpu[0-1]").ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
        site.play(50).heal()
        site.play(20).start(second="gpu[0-1]").play(30)
        assert (site.verdict("first"), site.verdict("second")) == ("yes", "no")


@pytest.mark.parametrize(
    ("rises", "verdict"),
    [
        ({"crc_errors": 2, "rx_discards": 5, "ack_timeouts": 9}, "no"),
        ({"crc_errors": 500}, "yes"),
        ({"rx_discards": 500}, "unknown"),
        ({"ack_timeouts": 30_000}, "unknown"),
        ({"rx_discards": 500, "ack_timeouts": 30_000}, "yes"),
    ],
)
def test_counts_that_raise_no_alert_are_weighed_too(tmp_path, rises, verdict):
    with cluster(tmp_path, warm_s=30) as site:
        site.start(job="gpu[0-1]").play(30).bump("gpu0 mlx5_0", **rises)
        answer = site.play(10).impact("job")
    assert (answer["network_at_fault"], answer["alerts"], len(answer["events"])) == (verdict, [], len(rises))


def test_a_switchs_error_counters_stand_in_for_those_that_a_nic_lacks(tmp_path):
    with cluster(tmp_path, warm_s=0) as site:
        for end, rates in site.rates.items():
            for name in ERROR_COUNTERS if end.device.startswith("gpu") else ():
                del rates[name]
        assert site.play(30).start(job="gpu[0-1]").play(30).verdict("job") == "no"


def test_a_job_is_not_cleared_without_error_counters(tmp_path):
    with cluster(tmp_path, warm_s=30, without=ERROR_COUNTERS) as site:
        answer = site.start(job="gpu[0-1]").play(30).impact("job")
    assert answer["network_at_fault"] == "unknown"
    assert unseen(answer)["no_counters", True] == ["gpu0", "gpu1"]
    assert any("bad_link" in each["text"] for each in answer["unseen"] if each["kind"] == "blind_detector")


@pytest.mark.parametrize(("silent", "verdicts"), [({"spine0"}, ["unknown", "no"]), ({"leaf0"}, ["unknown"] * 2)])
def test_a_switch_that_does_not_report_rules_out_no_where_the_nics_count_no_retransmissions(tmp_path, silent, verdicts):
    with cluster(tmp_path, warm_s=30, silent=silent, without=["ack_timeouts"]) as site:
        site.start(spread="gpu[0-1]", alone="gpu2").play(30)
        assert [site.verdict("spread"), site.verdict("alone")] == verdicts
        assert unseen(site.impact("spread"))["unseen_switch", True] == sorted(silent)


def test_a_job_is_not_cleared_while_a_counter_of_its_links_is_stuck(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.set("leaf1", "swp1", {"symbol_errors": 65_535})
        fabric.play(120)
        answer = impact(fabric.collector, nodes="gpu01", since="1m")
        assert (answer["network_at_fault"], answer["unseen"][0]["kind"]) == ("unknown", "stuck_counter")
        assert at_fault(fabric.collector, nodes="gpu02", since="1m") == "no"


def test_a_job_is_not_cleared_on_a_link_that_the_config_ignores(tmp_path):
    with cluster(tmp_path, {"ignore": [{"device": "leaf0", "port": "swp1"}]}, warm_s=30) as site:
        answer = site.start(on_it="gpu0", beside="gpu1").play(30).impact("on_it")
        assert (answer["network_at_fault"], unseen(answer)["ignored", True]) == ("unknown", ["gpu0"])
        assert site.verdict("beside") == "no"


def test_a_restart_changes_no_verdict_and_its_own_gap_is_unwatched(tmp_path):
    with cluster(tmp_path, silent=SWITCHES) as site:
        site.start(clean="gpu[2-3]", hit="gpu[0-1]").drop_twice("gpu1 mlx5_0", timeouts=30_000)
        site.start(across="gpu[2-3]").play(20)
        before = {job: site.impact(job) for job in ("clean", "hit")}
        assert [each["network_at_fault"] for each in before.values()] == ["no", "yes"]
    stopped_at = site.now
    site.now = site.collector.clock.now = stopped_at + 300
    with Collector(tmp_path, clock=site.collector.clock) as site.collector:
        for job, answer in before.items():
            assert site.impact(job) | {"unseen": []} == answer | {"unseen": []}
        assert {job: site.play(20).impact(job) for job in before} == before
        across = site.impact("across")
    assert (across["network_at_fault"], across["unwatched"]) == ("unknown", ["gpu2", "gpu3"])
    gap = across["unseen"][0]
    assert (gap["since"], gap["until"]) == (rfc3339(stopped_at), rfc3339(stopped_at + 310))


def test_nodes_that_were_not_watched_are_not_cleared(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.silent = {"gpu02"}
        fabric.play(60)
        fabric.silent = set()
        fabric.play(100)
        assert at_fault(fabric.collector, nodes="gpu[01-03]", since="1m") == "no"
        assert at_fault(fabric.collector, nodes="gpu01", since="1h") == "unknown"
        answer = impact(fabric.collector, nodes="gpu[01-03],stranger", since="3m")
        assert (answer["network_at_fault"], answer["unwatched"]) == ("unknown", ["gpu02", "stranger"])
        assert impact(fabric.collector, nodes="stranger", since="0s")["unwatched"] == ["stranger"]


def test_a_node_without_an_agent_is_watched_through_its_switches(tmp_path):
    with cluster(tmp_path, warm_s=30, silent={"gpu0"}) as site:
        answer = site.start(job="gpu0").play(30).impact("job")
        assert (answer["network_at_fault"], unseen(answer)["no_agent", False]) == ("no", ["gpu0"])
        site.silent.add("leaf0")
        assert site.play(60).impact("job")["unwatched"] == ["gpu0"]


def test_an_uplink_fault_names_the_jobs_below_its_leaf_and_blames_none_that_stays_below_it(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        collector = fabric.collector
        assert put_jobs(collector, near="gpu[01-02]", far=["GPU07.cluster.example"]).status_code == 204
        fabric.play(100)
        before = rfc3339(collector.clock.now - 60)
        fabric.set("leaf1", "up1", BAD)
        fabric.play(60)
        (alert,) = impact(collector, job="near")["alerts"]
        assert alert["hosts"] == [f"gpu0{n}" for n in range(1, 7)]
        assert alert["jobs"] == [{"id": "near", "name": "", "user": "ml"}]
        assert (at_fault(collector, job="near"), at_fault(collector, job="far")) == ("no", "no")
        assert at_fault(collector, nodes="gpu[06-08]", since="1m") == "unknown"
        assert at_fault(collector, nodes="gpu[06-08]", since="2m", until=before) == "no"
        assert [len(collector.alerts(near=frozenset([name]))) for name in ("gpu02", "spine1", "gpu07")] == [1, 1, 0]
        assert [AlertQuery(near=frozenset([name])).matches(alert) for name in ("gpu02", "gpu07")] == [True, False]


@pytest.mark.parametrize("fault", [None, ("stuck_nic", "gpu003"), ("link_down", "gpu001", "mlx5_0")])
def test_a_simulated_job_is_cleared_until_a_fault_stalls_it(tmp_path, fault):
    with Collector(tmp_path) as collector:
        simulation = collector.simulate(workload="moe")
        collector.play(simulation, 80)
        put_jobs(collector, job="gpu[001-002]")
        if fault:
            simulation.inject(*fault)
        collector.play(simulation, 60)
        assert at_fault(collector, job="job") == ("yes" if fault else "no")


@pytest.mark.parametrize("nodes", ["gpu[1-999999999]", "@all", "gpu[1-"])
def test_a_bad_job_list_is_refused_and_the_last_one_stands(tmp_path, nodes):
    with Collector(tmp_path) as collector:
        put_jobs(collector, good="gpu01")
        assert put_jobs(collector, other="gpu02", bad=nodes).status_code == 400
        assert [job["id"] for job in collector.http.get("/api/v1/jobs").json()["jobs"]] == ["good"]


def test_a_job_between_a_fault_and_its_relapse_stays_no(tmp_path):
    with cluster(tmp_path) as site:
        site.ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
        site.play(50).heal()
        site.play(330).start(between="gpu[0-1]").play(60).start()
        assert site.verdict("between") == "no"
        site.ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
        assert [alert["state"] for alert in site.play(50).collector.alerts()] == ["firing"]
        assert (site.verdict("between"), site.impact("between")["alerts"]) == ("no", [])


def test_a_warning_that_turns_critical_after_a_job_is_no_proof_against_it(tmp_path):
    with cluster(tmp_path) as site:
        site.start(early="gpu[0-1]").play(20).ber("gpu0 mlx5_0", 2e-4)
        assert site.play(60).start().verdict("early") == "unknown"
        site.play(20).ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
        assert [alert["severity"] for alert in site.play(50).collector.alerts()] == ["critical"]
        assert site.verdict("early") == "unknown"


def test_a_link_that_joins_an_alert_after_a_job_is_not_held_against_it(tmp_path):
    with cluster(tmp_path) as site:
        site.start(early="gpu3")
        for port in ("leaf0 swp1", "leaf0 swp2", "leaf0 swp3"):
            site.both(port, oper_up=0)
        assert site.play(30).start().verdict("early") == "no"
        site.both("leaf0 swp4", oper_up=0)
        assert [len(alert["faulty"]) for alert in site.play(60).collector.alerts(state="firing")] == [4]
        assert site.verdict("early") == "no"


def test_a_job_is_judged_only_on_its_own_time_whatever_since_and_until_say(tmp_path):
    with cluster(tmp_path) as site:
        site.drop_twice("gpu1 mlx5_0")
        own = site.start(job="gpu[0-1]").play(30).start().impact("job")
        site.drop_twice("gpu0 mlx5_0")
        widened = impact(site.collector, job="job", since="1h", until="0s")
        assert (widened["network_at_fault"], widened["since"], widened["until"]) == ("no", own["since"], own["until"])
        for outside in ({"since": "1h", "until": "150s"}, {"since": "20s", "until": "0s"}):
            refusal = site.collector.http.get("/api/v1/impact", params={"job": "job"} | outside)
            assert refusal.status_code == 400 and "did not run in that time" in refusal.text
