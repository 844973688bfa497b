"""Every query of every dashboard, on a real Prometheus that holds scrapes of real daemons."""

import json
import re
import subprocess
from contextlib import ExitStack
from dataclasses import replace

import pytest

from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Endpoint, Report
from sim_agents.simulation import DEFAULT_START, Simulation
from tests.api.metrics.scraping import Diagnoser, Shard, feed_cluster, prometheus
from tests.grafana.templating import BOARDS, interpolate
from tests.harness import Collector
from tests.setting_fleet import OLD, USUAL
from tests.support import free_port

pytestmark = pytest.mark.needs("prometheus", "promtool")

RANGE_S, SCRAPE_S = 300, 30
END = DEFAULT_START + RANGE_S
# A name that would end a string, or match other names, if it reached a query as it is.
ODD_PORT = 'Eth1/9 (a"b\\c).*'
BAD = {"device": "leaf01", "port": ODD_PORT}
SET_UPS = ("all", "worst", "pair", "cluster")
each_set_up = pytest.mark.parametrize("job", SET_UPS)


def renamed(report):
    def port_of(port):
        name = ODD_PORT if (report.declaration.device, port.name) == ("leaf01", "swp9") else port.name
        neighbor = Endpoint(**BAD) if port.neighbor == ("leaf01", "swp9") else port.neighbor
        return port._replace(name=name, neighbor=neighbor)

    ports = tuple(map(port_of, report.declaration.ports))
    return replace(report, declaration=replace(report.declaration, ports=ports))


def with_wait_and_timeouts(report):
    """The simulated switches are Ethernet, and count neither. The bad port waits for 100 ticks a second."""
    declaration = report.declaration
    if declaration.device != BAD["device"]:
        return report
    ticks = round(100 * (report.time - DEFAULT_START))
    values = [
        report.port_values(row) | {"xmit_wait_ticks": ticks * (port.name == ODD_PORT), "ack_timeouts": 0}
        for row, port in enumerate(declaration.ports)
    ]
    columns = (*declaration.columns, Column("xmit_wait_ticks"), Column("ack_timeouts"))
    return Report.from_values(replace(declaration, columns=columns), report.time, values)


def with_firmware(report):
    """One host was left behind."""
    declaration = report.declaration
    if not declaration.device.startswith("gpu"):
        return report
    firmware = OLD if declaration.device == "gpu003" else USUAL
    return replace(report, facts=DeviceFacts({(port.name, "firmware"): firmware for port in declaration.ports}))


def as_stored(text, job, instance, time):
    """A scrape as Prometheus would keep it."""
    target = f'job="{job}",instance="{instance}"'
    for line in ["up 1", *text.splitlines()]:
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line).groups()
            yield f"{name}{{{','.join(filter(None, (target, labels)))}}} {value} {time:.0f}\n"


def record_history(folder):
    simulation = Simulation("small", "moe", nuisances=False)
    simulation.inject("dirty_connector", "leaf01", "swp9", severity=1, after_s=120)
    simulation.inject("link_flapping", "leaf02", "swp10", severity=1, after_s=30)
    simulation.inject("silent_agent", "gpu002", after_s=150)
    simulation.inject("stuck_nic", "gpu007", "mlx5_2", after_s=220)
    gnmi = {"targets": [{"name": "leaf99", "address": f"127.0.0.1:{free_port()}", "plaintext": True}]}
    with ExitStack() as stack:

        def start(job, instance, mode, **options):
            config = {"metrics": {"ports": mode}, "gnmi": gnmi}
            started[job, instance] = stack.enter_context(Collector(folder / job / instance, config, **options))
            return started[job, instance]

        started = {}
        singles = [start("all", "a", "all"), start("worst", "a", "worst")]
        singles += [start("pair", "a", "all"), start("pair", "b", "worst")]
        shards = [start("cluster", name, "worst", role=Shard) for name in "ab"]
        diagnoser = start("cluster", "c", "worst", role=Diagnoser)
        while simulation.now < END:
            reports = [with_firmware(with_wait_and_timeouts(renamed(report))) for report in simulation.step()]
            for collector in singles:
                collector.feed(reports, simulation.now)
            feed_cluster(shards, diagnoser, reports, simulation.now)
            if simulation.now % SCRAPE_S == 0:
                for (job, instance), collector in started.items():
                    yield from as_stored(collector.http.get("/metrics").text, job, instance, simulation.now)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    history, config, storage = folder / "history.txt", folder / "prometheus.yml", folder / "storage"
    history.write_text("".join([*record_history(folder), f'up{{job="other",instance="a"}} 0 {END:.0f}\n', "# EOF\n"]))
    config.write_text("{}")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "-q", history, storage], check=True)
    with prometheus(config, storage) as server:
        yield server


def choose(server, board, chosen):
    """Each variable must offer something. One without All takes its first value, unless a link has set it."""
    chosen = dict(chosen)
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]["query"]).groups()
            match = {"match[]": interpolate(selector, chosen, RANGE_S)}
            values = server.get(f"label/{label}/values", start=END - RANGE_S, end=END, **match)
            assert values, variable["name"]
            if not variable["includeAll"]:
                chosen.setdefault(variable["name"], values[0])
            assert chosen.get(variable["name"], values[0]) in values
    return chosen


def run(server, target, chosen):
    query = interpolate(target["expr"], chosen, RANGE_S)
    if target.get("instant"):
        return server.query(query, time=END)
    return server.get("query_range", query=query, start=END - RANGE_S, end=END, step=SCRAPE_S)["result"]


def show(server, uid, title, **chosen):
    """By refId, the rows of one panel: labels, and the last value."""
    board = BOARDS[f"fabricwatch-{uid}"]
    [panel] = [panel for panel in board["panels"] if panel["title"] == title]
    chosen = choose(server, board, chosen)
    return {
        target["refId"]: [
            each["metric"] | {"value": float((each.get("value") or each["values"][-1])[1])}
            for each in run(server, target, chosen)
        ]
        for target in panel["targets"]
    }


@each_set_up
@pytest.mark.parametrize("uid", BOARDS)
def test_every_variable_panel_and_annotation_has_data(server, uid, job):
    board = BOARDS[uid]
    chosen = choose(server, board, {"job": job} | (BAD if uid == "fabricwatch-link" else {}))
    for panel in board["panels"]:
        for target in panel["targets"]:
            found = run(server, target, chosen)
            values = [value for each in found for _, value in each.get("values") or [each["value"]]]
            assert set(values) - {"NaN"}, (panel["title"], target["refId"])
            if legend := target.get("legendFormat"):
                names = [
                    re.sub(r"{{(\w+)}}", lambda match, each=each: each["metric"][match[1]], legend) for each in found
                ]
                assert len(set(names)) == len(names), panel["title"]
            clicked = re.findall(r"\$\{__(?:data\.fields|field\.labels)\.(\w+)", json.dumps(panel))
            assert any(set(clicked) <= set(each["metric"]) for each in found), panel["title"]
    for annotation in board["annotations"]["list"]:
        assert run(server, annotation, chosen)


@each_set_up
def test_the_worst_links_name_the_bad_one_and_its_far_end(server, job):
    rows = show(server, "link-health", "Worst links", job=job)
    worst = max(rows["B"], key=lambda row: row["value"])
    assert BAD.items() <= worst.items()
    assert [row["value"] for row in rows["A"] if BAD.items() <= row.items()] == [2]
    assert [row["peer_device"] for row in rows["G"] if BAD.items() <= row.items()] == ["spine01"]
    assert len(rows["A"]) <= 50


@each_set_up
def test_one_link_shows_its_two_ends_and_no_other(server, job):
    rows = show(server, "link", "Pre-FEC BER", job=job, **BAD)["A"]
    assert sorted(row["device"] for row in rows) == ["leaf01", "spine01"]
    bins = sorted(row["symbols"] for row in show(server, "link", "FEC histogram, this end", job=job, **BAD)["A"])
    assert bins == [f"{count:02}" for count in range(1, 16)]


@each_set_up
def test_the_ports_that_wait_and_retransmit_are_named(server, job):
    [waiting] = show(server, "congestion", "InfiniBand ports that wait most", job=job)["A"]
    assert waiting == BAD | {"value": pytest.approx(100, rel=0.01)}
    resending = show(server, "congestion", "Ports that retransmit most", job=job)["A"]
    assert {row["device"][:3] for row in resending} == {"gpu"}


@each_set_up
def test_the_storm_graph_is_whole_and_marks_the_root(server, job):
    frames = show(server, "congestion", "Who pauses whom", job=job)
    nodes, edges = frames["nodes"], frames["edges"]
    for rows in (nodes, edges):
        assert len({row["id"] for row in rows}) == len(rows) > 3
    assert {edge[end] for edge in edges for end in ("source", "target")} == {node["id"] for node in nodes}
    assert "gpu002" in {node["id"] for node in nodes}, "a device whose agent is down is still a victim"
    assert not any("source" in node for node in nodes), "Grafana would take the frame for edges"
    assert [node["title"] for node in nodes if node["color"] == "red"] == ["gpu007"]


@each_set_up
def test_a_device_counts_once_however_many_daemons_know_it(server, job):
    assert show(server, "overview", "Devices reporting", job=job)["A"] == [{"value": 13}]
    assert show(server, "overview", "Devices silent", job=job)["A"] == [{"value": 1}]


@each_set_up
def test_the_settings_table_counts_each_reporting_host_once(server, job):
    rows = show(server, "overview", "Settings", job=job)
    odd, unread, agreed = ({row["setting"]: row["value"] for row in rows[column]} for column in "ACD")
    assert (odd["firmware"], agreed["firmware"], unread["acs"]) == (1, 6, 7)


def test_choosing_a_rack_or_device_narrows_the_panels(server):
    def devices(**chosen):
        rows = show(server, "overview", "Pre-FEC BER, worst devices", job="all", **chosen)["A"]
        return {row["device"] for row in rows}

    racked = server.query('fabricwatch_device_info{job="all", rack="rack02"}', time=END)
    assert len(devices()) == 10
    assert devices(rack="rack02") == {each["metric"]["device"] for each in racked}
    assert devices(device="leaf01") == {"leaf01"}


def test_another_jobs_target_is_not_a_collector(server):
    assert show(server, "collector", "Collectors down")["A"] == [{"value": 0}]


def test_no_figure_looks_healthy_when_there_is_no_data(server):
    for panel in BOARDS["fabricwatch-overview"]["panels"]:
        assert not any(run(server, target, {"job": "absent"}) for target in panel["targets"]), panel["title"]
