"""Each platform's demands and quirks, against simulated targets that are as strict as the real ones."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest
import yaml
from gnmi_pb import gnmi_pb2 as pb
from gnmi_pb import gnmi_pb2_grpc

from collector.engine import Engine
from collector.model.samples import Column, Declaration, Port, Report
from collector.sources.gnmi import streams
from collector.sources.gnmi.paths import encode_path
from sim_agents.gnmi_sonic import TABLES
from sim_agents.gnmi_target import SwitchTargets
from sim_agents.gnmi_views import TableView
from tests.sources.gnmi.targets import (
    SWP1,
    SYNC,
    T0,
    Switch,
    notification,
    plain,
    ports_of,
    sending,
    serving,
    subscribed,
    until,
)

pytestmark = pytest.mark.anyio
UP = {"admin_up": 1, "oper_up": 1}
STATE = "/interfaces/interface[name=*]/state"


def report_of(ports, time=T0, interval_s=10):
    ports = {Port(port) if isinstance(port, str) else port: values for port, values in ports.items()}
    columns = tuple(map(Column, sorted({name for values in ports.values() for name in values})))
    return Report.from_values(Declaration("leaf1", tuple(ports), columns, interval_s), time, list(ports.values()))


@asynccontextmanager
async def switch(platform, report, **options):
    targets = SwitchTargets("127.0.0.1:0", ["leaf1"], platform, **options)
    await targets.start()
    targets.publish(report)
    try:
        yield targets
    finally:
        await targets.stop()


def config_of(targets):
    return yaml.safe_load(targets.config_snippet())["gnmi"]["targets"][0]


async def first_report(config, **options):
    async with subscribed(config, **options) as (subscriptions, reports):
        await until(lambda: reports or subscriptions.problem())
        assert subscriptions.problem() is None
        return reports[0], subscriptions.status()[0]


async def read(platform, ports, **options):
    async with switch(platform, report_of(ports, **options)) as targets:
        return (await first_report(config_of(targets)))[0]


def ask(channel, path, target=""):
    wanted = pb.SubscriptionList(prefix=pb.Path(target=target), subscription=[pb.Subscription(path=encode_path(path))])
    return gnmi_pb2_grpc.gNMIStub(channel).Subscribe(iter([pb.SubscribeRequest(subscribe=wanted)]))


async def synced(call):
    while not (await call.read()).sync_response:
        pass
    return call


def through_sonic(samples):
    """Without a network, so that no sample is split between two reports."""
    views = {}
    for database, paths in TABLES.items():
        asked = [pb.Subscription(path=encode_path(path)) for path in paths]
        views[database] = TableView(pb.SubscriptionList(prefix=pb.Path(target=database), subscription=asked))
    collector = Switch("sonic")
    for sample in samples:
        for database, view in views.items():
            for response in view.sample(sample):
                collector.receive(response, sample.time, database)
        yield collector.report(sample.time)


def alerts_of(reports):
    engine = Engine()
    return {alert.kind for report in reports for alert in engine.step([report], report.time)}


async def test_sonic_ends_a_stream_when_another_shares_its_connection():
    async with (
        switch("sonic", report_of({"Ethernet0": UP})) as targets,
        grpc.aio.insecure_channel(targets.address) as channel,
    ):
        first = await synced(ask(channel, "/PORT_TABLE", "APPL_DB"))
        await synced(ask(channel, "/PORT_TABLE", "STATE_DB"))
        with pytest.raises(grpc.aio.AioRpcError, match="INVALID_ARGUMENT"):
            await first.read()


async def test_sonic_gives_its_alias_its_lanes_and_the_speed_that_a_port_runs_at():
    fast = UP | {"speed_gbps": 400, "lanes": 8, "rx_bytes": 7}
    slow = UP | {"speed_gbps": 100, "lanes": 2, "rx_bytes": 9}
    report = await read("sonic", {Port("Ethernet0", aliases=("etp1",)): fast, "Ethernet8": slow})
    assert ports_of(report) == {
        "Ethernet0": fast | {"link_transitions": 0},
        "Ethernet8": slow | {"link_transitions": 0},
    }
    assert [port.aliases for port in report.declaration.ports] == [("etp1",), ()]


def test_on_sonic_a_few_pause_frames_on_a_busy_link_are_no_storm():
    def sample(step):
        busy = {"speed_gbps": 400, "rx_bytes": step * 4 * 10**11, "tx_bytes": step * 4 * 10**11}
        return report_of({"Ethernet0": UP | busy | {"pfc_rx_frames_p3": 50 * step}}, T0 + 10 * step)

    reports = list(through_sonic(map(sample, range(12))))
    assert reports[-1].port_values(0)["pfc_rx_frames_p3"] == 550
    assert alerts_of(reports) == set()


@pytest.mark.parametrize(("lanes", "kinds"), [(1, set()), (2, set()), (4, {"bad_link"})])
def test_the_lanes_of_a_100g_port_decide_what_error_rate_is_healthy(lanes, kinds):
    link, bits_per_step = UP | {"speed_gbps": 100, "lanes": lanes}, round(8e-6 * 106.25e9 * 10)
    samples = [
        report_of({"Ethernet0": link | {"fec_corrected_bits": step * bits_per_step}}, T0 + 10 * step)
        for step in range(30)
    ]
    assert alerts_of(through_sonic(samples)) == kinds


async def test_on_sonic_a_weak_lane_is_not_blamed_on_a_sibling():
    halves = {
        Port(name, module_serial="SN7"): UP | {"lanes": 4, "rx_power_dbm_lane0": 1.0, "rx_power_dbm_lane1": power}
        for name, power in (("Ethernet0", 0.5), ("Ethernet4", -9.0))
    }
    ports = ports_of(await read("sonic", halves))
    assert [(each["rx_power_dbm"], each["rx_power_dbm_lane1"]) for each in ports.values()] == [(0.5, 0.5), (-9, -9)]
    assert "rx_power_dbm_lane2" not in ports["Ethernet0"]


@pytest.mark.parametrize(
    ("ports", "info", "weakest"),
    [
        # No `subport`, and a split into unequal parts.
        ({0: {"lanes": "0,1,2,3"}, 4: {"lanes": "4,5"}, 6: {"lanes": "6,7"}}, {}, [-2, -3, -4]),
        # The module's lane count from before it was split.
        (
            {0: {"lanes": "0,1,2,3", "subport": "1"}, 4: {"lanes": "4,5,6,7", "subport": "2"}},
            {"media_lane_count": "4"},
            [-2, -4],
        ),
        # Siblings that are not listed.
        ({2: {"lanes": "2,3", "subport": "2"}}, {"media_lane_count": "1"}, [-2]),
        ({0: {"lanes": "0,1,2,3,4,5,6,7", "subport": "0"}}, {"media_lane_count": "4"}, [-4]),
    ],
)
def test_a_module_that_sonic_lists_under_one_port_is_shared_out(ports, info, weakest):
    first = f"Ethernet{min(ports)}"
    tables = {
        "PORT_TABLE": {f"Ethernet{number}": row | {"index": "1"} for number, row in ports.items()},
        "TRANSCEIVER_INFO": {f"Ethernet{number}": info for number in ports},
        "TRANSCEIVER_DOM_SENSOR": {first: {f"rx{lane}power": str(-lane) for lane in (1, 2, 3, 4)}},
    }
    assert [each["rx_power_dbm"] for each in ports_of(Switch("sonic").send("/", tables).report()).values()] == weakest


async def test_cumulus_is_asked_again_while_it_is_busy_with_other_clients():
    async with switch("cumulus", report_of({"swp1": UP})) as targets:
        clients = [config_of(targets) | {"name": f"client{number}"} for number in range(4)]
        async with subscribed(*clients) as (subscriptions, reports):
            await until(lambda: len(reports) == 4 or subscriptions.problem())
            assert subscriptions.problem() is None


async def test_cumulus_gives_round_trip_and_effective_errors():
    values = UP | {"rtt_us": 4.5, "effective_errors": 3, "symbol_errors": 1, "pause_rx_frames": 2}
    assert ports_of(await read("cumulus", {"swp1": values})) == {"swp1": values}


def test_the_slowest_traffic_class_gives_the_round_trip():
    trips = {
        f"measurement[traffic-class={each}][protocol=udp]/state/latency/rtt": rtt for each, rtt in enumerate([4, 9, 0])
    }
    assert Switch("cumulus").send(f"/performance{SWP1}/measurements", trips).values() == {"rtt_us": 9}


async def test_an_older_cumulus_gets_basic_authorization_and_its_own_paths(monkeypatch):
    monkeypatch.setenv("SWITCH_PASSWORD", "pass: word")
    values = UP | {"fec_corrected_bits": 5, "fec_corrected_bits_lane0": 5, "pfc_rx_frames_p3": 2}
    async with switch("cumulus-5.13", report_of({"swp1": values}), login=("monitor", "pass: word")) as targets:
        login = {"username": "monitor", "password_env": "SWITCH_PASSWORD"}
        report, status = await first_report(config_of(targets) | login)
    assert ports_of(report) == {"swp1": values}
    assert status.last_error.startswith("/performance/") and status.last_error.count("was refused") == 1


async def test_nvos_tells_a_port_that_waits_for_its_subnet_manager_from_a_dead_link():
    link = UP | {"speed_gbps": 400, "lanes": 4, "link_retry": 1, "effective_errors": 90, "symbol_errors": 0}
    ports = {"sw1p1": link | {"subnet_active": 1}, "sw1p2": link | {"subnet_active": 0}, "sw2p1": {"oper_up": 0}}
    assert ports_of(await read("nvos", ports)) == {port: values | {"infiniband": 1} for port, values in ports.items()}


async def test_after_a_refused_path_two_free_places_on_nvos_are_enough(tmp_path):
    async with (
        switch("nvos", report_of({"sw1p1": UP})) as targets,
        grpc.aio.insecure_channel(targets.address) as channel,
    ):
        # The second is for a trial that the switch has not yet cleared away.
        others = [await synced(ask(channel, STATE, "nvos")) for _ in range(8)]
        (profile := tmp_path / "ours.yaml").write_text("extends: nvos\nsubscribe: {more: {paths: [/vendor]}}")
        _, status = await first_report(config_of(targets) | {"profile": "ours"}, profile_files=[profile])
        assert status.last_error.startswith("/vendor was refused") and not any(each.done() for each in others)


async def test_paths_that_are_refused_only_together_get_a_stream_each():
    async def subscribe(request, context):
        if len(request.subscription) > 1:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "one path a request")
        yield notification(SWP1, {"state/oper-status": "UP"})
        yield SYNC

    async with serving(subscribe) as address:
        assert (await first_report(plain(address)))[1].last_error is None


async def test_a_refused_path_is_taken_up_once_the_switch_has_it(monkeypatch):
    monkeypatch.setattr(streams, "RETRY_REFUSED_S", 0.01)
    answers = [grpc.StatusCode.NOT_FOUND, grpc.StatusCode.NOT_FOUND, grpc.StatusCode.RESOURCE_EXHAUSTED]

    async def subscribe(request, context):
        has_lldp = any(each.path.elem[0].name == "lldp" for each in request.subscription)
        if has_lldp and answers:
            await context.abort(answers.pop(0), "not now")
        yield notification(SWP1, {"state/counters/in-octets" if has_lldp else "state/counters/out-octets": 1})
        yield SYNC

    now = [T0]
    async with serving(subscribe) as address, subscribed(plain(address), clock=lambda: now[0]) as (subs, reports):
        await until(lambda: reports and subs.status()[0].updates == 2)
        now[0] += 10
        await until(lambda: reports[-1].port_values(0) == {"rx_bytes": 1, "tx_bytes": 1})


async def test_the_longest_interval_gives_its_first_report_at_once():
    async with asyncio.timeout(14):  # a fortieth of the interval, which ends a later burst, is 15 s
        assert (await read("cumulus", {"swp1": UP}, interval_s=600)).declaration.interval_s == 600


async def test_a_target_that_gives_none_of_the_profiles_leaves_keeps_saying_so(caplog):
    now = [T0]
    async with serving(sending(SYNC)) as address, subscribed(plain(address), clock=lambda: now[0]) as (subs, _):
        reason = "the target has sent no leaf that the profile openconfig knows"
        assert await until(subs.problem) == f"1 of 1 targets down: leaf1: {reason}"
        now[0] += 40
        await until(lambda: reason in caplog.text)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("SPEED_100GB_2LANE", {"speed_gbps": 100, "lanes": 2}),
        ("arista-intf-augments:SPEED_800GB_4LANE", {"speed_gbps": 800, "lanes": 4}),
        ("SPEED_100GB", {"speed_gbps": 100}),
        ("SPEED_2500MB", {"speed_gbps": 2.5}),
    ],
)
def test_aristas_speed_names_give_speed_and_lanes(name, values):
    drops = {f"pfc/priorities/priority[index={index}]/state/dropped-pkts": index for index in (3, 4)}
    leaves = {"state/port-speed": name, "state/negotiated-port-speed": "SPEED_UNKNOWN"} | drops
    assert Switch("arista").send(f"{SWP1}/ethernet", leaves).values() == values | {"lossless_discards": 7}


def test_sr_linux_gives_its_fec_code_ecn_marks_and_lossless_drops():
    marks = "output/queues/queue[queue-name=unicast-{}]/queue-statistics/aggregate-statistics/ecn-marked-packets"
    qos = {marks.format(3): 5, marks.format(4): 6, "pfc/statistics/total-packet-pfc-discards": 2}
    switch = Switch("srlinux").send("/qos/interfaces/interface[interface-id=ethernet-1/1]", qos)
    switch.send(
        "/interface[name=ethernet-1/1]/ethernet/forward-error-correction", {"operational-host-if-fec": "rs-544"}
    )
    assert switch.values("ethernet-1/1") == {"fec": 544, "ecn_marked_packets": 11, "lossless_discards": 2}
