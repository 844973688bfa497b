"""What slowed or stopped a job, and what that cost, on replays of small fabrics."""

import json
from dataclasses import replace

import pytest

from collector.answers.impact.answer import impact
from collector.answers.offline import impact_throughout, replayed
from collector.cli.main import main
from collector.engine import Engine
from collector.model.catalogue import Role
from collector.model.jobs import Job
from collector.sources.common.steps import Step
from collector.store.events import Event
from collector.topology.graph import Device, Link, Topology
from sim_agents.simulation import Simulation
from tests.facts import with_facts
from tests.job_site import SWITCHES, slow_to
from tests.rig import START, Rig, at, two_tiers
from tests.support import SHARED

pytestmark = pytest.mark.slow

NODES = ["gpu0", "gpu1", "gpu2"]
XID = "NVRM: Xid (PCI:0000:9b:00): {}, pid=1, something happened"


class Run(Rig):
    def __init__(self, **options):
        extra = {"ack_timeouts": 0} | options.pop("extra", {})
        super().__init__(interval=60, extra=extra, **options)
        self.steps = []

    def play(self, minutes, pace=None):
        if pace is not None:
            slow_to(self, pace)
        self.steps += [Step(self.reports(), self.now) for _ in range(minutes)]
        return self

    def answer(self, nodes=NODES, has_ended=False, others=()):
        with replayed(self.steps, self.engine) as (_, view):
            view.ledger.store.apply(Event("job", each["id"], each, each["ended_at"]) for each in others)
            job = Job("1", "", "", tuple(nodes), START + 60, self.now) if has_ended else None
            return impact(view, nodes, START + 60, self.now, job)


def places(answer):
    return [" ".join(filter(None, (each["device"], each["port"]))) for each in answer["suspects"]]


@pytest.mark.parametrize(("silent", "verdict"), [(set(), "no"), (SWITCHES, "unknown")])
def test_a_slowdown_is_cleared_only_where_congestion_would_have_shown(silent, verdict):
    run = Run()
    run.silent = silent
    answer = run.play(8).play(6, pace=0.7).answer()
    assert (answer["verdict"], answer["slowdown"], answer["suspects"], answer["gpus"]) == (verdict, 0.3, [], 6)
    assert answer["reason"].startswith("The job slowed, and")


@pytest.mark.parametrize(("pace", "suspects"), [(0, ["gpu2 mlx5_1"]), (0.7, ["gpu2 mlx5_1"]), (1, [])])
def test_a_few_timeouts_make_a_suspect_only_as_the_job_stops_or_slows(pace, suspects):
    run = Run().play(8)
    run.bump("gpu2 mlx5_1", ack_timeouts=7)
    answer = run.play(1).play(5, pace).answer()
    assert (answer["verdict"], places(answer)) == ("unknown" if suspects else "no", suspects)


def test_timeouts_count_as_a_job_ends_but_not_at_a_port_that_always_has_them():
    run = Run()
    run.set("gpu0 mlx5_0", ack_timeouts=0.1)
    run.play(12).bump("gpu2 mlx5_1", ack_timeouts=7)
    assert places(run.play(1).answer(has_ended=True)) == ["gpu2 mlx5_1"]


@pytest.mark.parametrize(("before", "suspects"), [(0, ["gpu1 mlx5_1"]), (2e6, [])])
def test_waiting_that_begins_with_a_slowdown_makes_a_suspect(before, suspects):
    run = Run(extra={"xmit_wait_ticks": 0})
    run.set("gpu1 mlx5_1", xmit_wait_ticks=before)
    run.play(9).set("gpu1 mlx5_1", xmit_wait_ticks=2e6)
    answer = run.play(6, pace=0.7).answer()
    assert (answer["verdict"], places(answer)) == ("unknown" if suspects else "no", suspects)


def test_a_warning_that_begins_with_a_slowdown_is_proved_and_goes_before_an_older_one():
    run = Run()
    run.ber("gpu0 mlx5_0", 5e-5)
    run.play(9).ber("leaf0 swp11", 5e-5)
    answer = run.play(10, pace=0.5).answer()
    assert (answer["verdict"], places(answer)) == ("yes", ["leaf0 swp11", "gpu0 mlx5_0"])
    assert [each["gpu_hours_lost"] for each in answer["findings"]] == [pytest.approx(0.5, abs=0.06), None]
    assert "when bad_link at leaf0 swp11 began" in answer["pace"]


@pytest.mark.parametrize(("pace", "slowdown"), [(0.93, pytest.approx(0.07, abs=0.015)), (1, 0)])
def test_a_proved_fault_is_given_even_a_small_cost(pace, slowdown):
    run = Run().play(8)
    run.ber("gpu0 mlx5_0", 2e-4, fec_uncorrectable_codewords=50)
    answer = run.play(6, pace).answer()
    assert (answer["verdict"], answer["slowdown"]) == ("yes", slowdown)
    assert answer["findings"][0]["gpu_hours_lost"] == answer["gpu_hours_lost"]


@pytest.mark.parametrize(
    ("xid", "kind", "first", "verdict"),
    [
        (79, "xid_gpu", {}, "no"),
        (79, "xid_gpu", {"ack_timeouts": 28}, "unknown"),
        (79, "xid_gpu", {"link_downs": 1}, "yes"),
        (45, "xid_consequence", {}, "unknown"),
    ],
)
def test_a_gpus_own_failure_clears_the_network_unless_that_failed_first(xid, kind, first, verdict):
    run = with_facts(Run()).play(7)
    run.bump("gpu2 mlx5_0", **first)
    run.play(2).facts.log("gpu1 mlx5_0", run.now + 30, kind, XID.format(xid))
    run.bump("gpu0 mlx5_0", ack_timeouts=5000)
    answer = run.play(1, pace=0.5).play(2, pace=0).answer()
    assert (answer["verdict"], "A GPU of gpu1 failed" in answer["reason"]) == (verdict, xid == 79)


def test_a_setting_that_changed_as_the_job_slowed_is_a_suspect():
    run = with_facts(Run()).play(8)
    run.facts.set("gpu1 mlx5_0", netdev="eth9")
    answer = run.play(6, pace=0.7).answer()
    assert (answer["verdict"], places(answer)) == ("unknown", ["gpu1 mlx5_0"]) and "eth0 -> eth9" in answer["reason"]


def test_nodes_that_ran_another_job_too_have_no_pace():
    jobs = [
        {"id": name, "name": "", "user": "", "nodes": NODES, "started_at": START, "ended_at": ended_at}
        for name, ended_at in (("1", None), ("2", START + 480))
    ]
    answer = Run().play(8).play(6, pace=0.5).answer(others=jobs)
    assert (answer["verdict"], answer["slowdown"], answer["gpu_hours_lost"]) == ("no", None, None)


def crossed():
    topology, leaves = two_tiers(), {at("gpu2 mlx5_0"): at("leaf1 swp3"), at("gpu2 mlx5_1"): at("leaf0 swp3")}
    return replace(topology, links=[Link(each.a, leaves.get(each.a, each.b), 400) for each in topology.links])


def one_rail():
    links = [Link(at(f"gpu{host} mlx5_0"), at(f"leaf{host // 3} swp{host}"), 400) for host in range(6)]
    links += [Link(at(f"leaf{leaf} swp9"), at(f"spine0 swp{leaf}"), 400) for leaf in (0, 1)]
    roles = {"g": Role.HOST, "l": Role.LEAF, "s": Role.SPINE}
    return Topology({end.device: Device(end.device, roles[end.device[0]]) for k in links for end in (k.a, k.b)}, links)


UPLINKS = [f"leaf{leaf} swp{port}" for leaf in (0, 1) for port in range(11, 15)]


@pytest.mark.parametrize(
    ("topology", "idle", "nodes", "notes"),
    [
        (two_tiers, UPLINKS, NODES, []),
        (two_tiers, [port for port in UPLINKS if port[-1] != "1"], NODES, []),  # gpu3 may have sent all that
        (two_tiers, [], NODES, [("crosses_rails", ["leaf0", "leaf1"])]),
        (two_tiers, UPLINKS + [f"{node} mlx5_1" for node in NODES], NODES, [("idle_rail", NODES)]),
        (crossed, UPLINKS, NODES, [("crosses_rails", ["gpu2"])]),
        (one_rail, [], ["gpu0", "gpu1", "gpu3"], [("crosses_spines", ["gpu3"])]),
        (one_rail, [], ["gpu0", "gpu1", "gpu2", "gpu3"], []),
    ],
)
def test_placement_is_advice(topology, idle, nodes, notes):
    run = Run(topology=topology())
    for port in idle:
        run.both(port, rx_bytes=0, tx_bytes=0)
    answer = run.play(3).answer(nodes)
    assert ([(each["kind"], each["devices"]) for each in answer["placement"]], answer["verdict"]) == (notes, "no")


@pytest.mark.parametrize(
    ("workload", "minutes", "fault", "verdict", "slowdown"),
    [
        ("training", 45, None, "no", 0),
        ("phased", 18, None, "no", pytest.approx(0.3, abs=0.03)),
        ("shared", 18, None, "no", None),
        ("allreduce", 18, "mild_incast", "yes", pytest.approx(0.3, abs=0.06)),  # its senders are the job's hosts
    ],
)
def test_what_a_simulated_job_does_by_design_is_no_harm(workload, minutes, fault, verdict, slowdown):
    simulation = Simulation("small", workload, interval_s=60, nuisances=False)
    if fault:
        simulation.inject(fault, after_s=540)
    steps = (Step(simulation.step(), simulation.now) for _ in range(minutes))
    with replayed(steps, Engine()) as (_, view):
        hosts = [name for name, each in simulation.topology.devices.items() if each.role is Role.HOST]
        answer = impact_throughout(view, hosts)
    assert (answer["verdict"], answer["slowdown"]) == (verdict, slowdown), answer["reason"]


@pytest.mark.shared
@pytest.mark.parametrize("case", ["incast", "straggler", "pfc-off-nic", "healthy-pfc-only"])
def test_the_estimate_holds_on_an_outside_simulator(capsys, case):
    folder = SHARED / "cases" / "traffic" / case
    job, faults = (json.loads((folder / name).read_text()) for name in ("job.json", "truth.json"))
    files = [str(folder / "samples.csv.gz"), "--topology", str(folder / "links.csv")]
    assert main(["analyze", *files, "--nodes", ",".join(job["job"]["nodes"]), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)["job"]
    assert answer["slowdown"] == pytest.approx(job["job"]["slowdown"], abs=0.1)
    assert (answer["verdict"] == "yes") == bool(faults)
    assert not faults or answer["suspects"][0]["device"] == faults[0]["places"][0][0]
