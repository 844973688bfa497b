import asyncio
import socketserver
import threading

import pytest

from collector.engine import Engine
from collector.model.errors import InputError
from collector.sources.infiniband.ufm_poller import UfmPoller
from collector.sources.infiniband.ufm_settings import UfmSettings
from tests.harness import Clock, Collector
from tests.sources.infiniband.fabrics import GPU1B, GPU2, LEAF, OTHER_SPINE, SPINE, T0, csv, ufm_csv
from tests.support import eventually


class Endpoint(socketserver.TCPServer):
    """Serves `body` as Latin-1. `length` is what it claims: "true", a number, or None for no claim."""

    body, length, status, path = "", "true", 200, ""

    def finish_request(self, request, _):
        with request.makefile("rb") as lines:
            self.path = lines.readline().split()[1].decode()
            while lines.readline().strip():
                pass
        length = len(self.body) if self.length == "true" else self.length
        head = f"HTTP/1.1 {self.status} X\r\n" + (f"Content-Length: {length}\r\n" if length is not None else "")
        request.sendall(f"{head}\r\n{self.body}".encode("latin-1"))

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_address[1]}"

    def poller(self, **settings):
        return UfmPoller(UfmSettings(url=self.url, **settings), "ufm_1")

    def poll(self, body, now=T0, poller=None):
        self.body = body
        return asyncio.run((poller or self.poller()).poll(now))


@pytest.fixture
def ufm():
    with Endpoint(("127.0.0.1", 0), None) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,)).start()
        yield endpoint
        endpoint.shutdown()


def ports(reports):
    return {
        (report.declaration.device, port.name): report.port_values(row)
        for report in reports
        for row, port in enumerate(report.declaration.ports)
        if report.port_values(row)
    }


def test_a_reply_gives_named_ports_with_their_peers_and_exact_counters(ufm):
    reports = ufm.poll(ufm_csv())
    assert ufm.path == "/csv/metrics"
    assert [report.declaration.device for report in reports] == ["leaf1", "gpu1", "gpu2", SPINE, OTHER_SPINE]
    leaf, host = reports[0].declaration, reports[1].declaration
    assert [port.name for port in leaf.ports] == ["1/1/1", "1/1/2", "1/2/1", "1/3/1", "1/3/2"]
    assert (leaf.ports[1].neighbor, leaf.ports[1].aliases, leaf.aliases) == (("gpu1", "HCA-2"), ("2", "1/2"), (LEAF,))
    assert {port.name: port.aliases for port in host.ports}["HCA-2"] == (f"{GPU1B}/1",)
    assert [report.declaration.role for report in reports] == ["leaf", "host", "host", "spine", "spine"]
    assert ports(reports)["gpu2", "mlx5_0"] == {
        **{"oper_up": 1, "subnet_active": 1, "infiniband": 1, "speed_gbps": 400, "lanes": 4, "fec": 544},
        **{"link_retry": 1, "symbol_errors": 0, "crc_errors": 0, "link_downs": 3, "rx_bytes": 2**62 + 1},
        **{"module_temp_c": 58, "symbol_ber": 0},
    }


def test_the_primary_endpoints_names_numbers_and_milliseconds_are_read(ufm):
    titles = ["timestamp", "source_id", "node_guid", "port_num", "logical_state", "link_speed_active"]
    titles += ["fec_mode_active", "raw_ber"]
    row = [T0 * 1000, "x", LEAF[2:].upper(), 7, 2, 128, 13, "4e-9"]
    (report,) = ufm.poll(csv([[*titles, "link_width_active", "hist1"], [*row, 4, 99]]))
    assert (report.declaration.device, report.time) == (LEAF, T0)
    assert report.port_values(0) == {
        **{"oper_up": 1, "subnet_active": 0, "infiniband": 1, "speed_gbps": 400, "lanes": 4, "fec": 271},
        **{"link_retry": 1, "pre_fec_ber": 4e-9},
    }


@pytest.mark.parametrize(
    ("title", "name", "text"),
    [
        *(("PortRcvErrors", "crc_errors", text) for text in ("", "N/A", "-1", "0xfffffffffffffffe", "ERR", "9" * 25)),
        *(("Module_Temperature", "module_temp_c", text) for text in ("0C", "N/A", "hot")),
    ],
)
def test_a_cell_that_is_no_reading_is_absent_and_costs_nothing_else(ufm, title, name, text):
    read, clean = ports(ufm.poll(ufm_csv(cells={(GPU2, 1): {title: text}}))), ports(ufm.poll(ufm_csv()))
    del clean["gpu2", "mlx5_0"][name]
    assert read == clean


def test_a_state_that_is_not_known_is_neither_up_nor_down(ufm, caplog):
    read = ports(ufm.poll(ufm_csv(cells={(GPU2, 1): {"logical_state": "Resting"}})))
    assert ("oper_up" in read["gpu2", "mlx5_0"], "logical_state has codes" in caplog.text) == (False, True)


def test_a_users_rule_names_a_column(ufm):
    poller = ufm.poller(
        columns={"words_out": {"name": "tx_bytes", "scale": 4}, "lane{n}": "fec_corrected_bits_lane{n}"}
    )
    read = ports(ufm.poll(ufm_csv(everywhere={"words_out": 2**60 + 1, "lane3": 7}), poller=poller))
    assert read["gpu2", "mlx5_0"].items() >= {"tx_bytes": 2**62 + 4, "fec_corrected_bits_lane3": 7}.items()


def test_columns_that_are_sums_add_up(ufm):
    poller = ufm.poller(columns={title: {"name": "tx_packets", "sum": True} for title in ("unicast", "multicast")})
    read = ports(ufm.poll(ufm_csv(everywhere={"unicast": 40, "multicast": 2}), poller=poller))
    assert read["gpu2", "mlx5_0"]["tx_packets"] == 42


@pytest.mark.parametrize(
    ("unit", "text", "dbm"), [(None, "1", None), (None, "-2", -2), ("mw", "10", 10), ("dbm", "1", 1)]
)
def test_power_is_read_only_in_a_known_unit(ufm, unit, text, dbm):
    read = ports(ufm.poll(ufm_csv(everywhere={"rx_power_lane_0": text}), poller=ufm.poller(power_unit=unit)))
    assert read["gpu2", "mlx5_0"].get("rx_power_dbm_lane0") == dbm


def test_the_sum_of_a_ports_planes_is_left_out(ufm):
    read = ports(ufm.poll(ufm_csv(everywhere={"port_type": 2}, cells={(LEAF, 5): {"port_type": 4}})))
    assert (("leaf1", "1/3/1") in read, ("leaf1", "1/3/2") in read) == (False, True)


def test_a_repeated_sample_is_not_a_new_one(ufm):
    poller = ufm.poller()
    ufm.poll(ufm_csv(), T0, poller)
    assert ufm.poll(ufm_csv(), T0 + 30, poller) == []
    renewed = ufm_csv(cells={(GPU2, 1): {"timestamp": (T0 + 60) * 10**6}})
    (report,) = ufm.poll(renewed, T0 + 60, poller)
    assert (report.declaration.device, report.time, report.declaration.interval_s) == ("gpu2", T0 + 60, 60)
    with pytest.raises(InputError, match="no new sample"):
        ufm.poll(renewed, T0 + 300, poller)


def test_a_link_that_flaps_keeps_its_declarations_and_a_new_name_is_noticed(ufm):
    poller, bodies = ufm.poller(), [ufm_csv(T0 + 30 * at, unplugged=(LEAF, 2) if at == 3 else None) for at in range(6)]
    bodies[5] = bodies[5].replace("leaf1", "leaf2")
    *_, before, down, up, renamed = (ufm.poll(body, T0 + 30 * at, poller) for at, body in enumerate(bodies))
    assert before[0].declaration is down[0].declaration is up[0].declaration
    assert [ports(each)["gpu1", "HCA-2"]["oper_up"] for each in (before, down, up)] == [1, 0, 1]
    assert ports(renamed)["leaf2", "1/1/2"] == ports(up)["leaf1", "1/1/2"]


def test_an_old_sample_is_believed_only_once_it_moves_on(ufm):
    poller = ufm.poller()
    for now in (T0 + 7200, T0 + 7230):
        with pytest.raises(InputError, match=r"2\.0 h old|no new sample"):
            ufm.poll(ufm_csv(), now, poller)
    report = ufm.poll(ufm_csv(T0 + 60), T0 + 7260, poller)[0]
    assert report.time + report.clock_offset == T0 + 7260


@pytest.mark.parametrize(
    ("body", "served", "problem"),
    [
        (ufm_csv(), {"length": 10**6}, "cut short"),
        (ufm_csv()[:-40], {}, "cut short"),
        (ufm_csv()[:-1], {"length": None}, "cut short"),
        (ufm_csv().partition("\n")[0] + "\n", {}, "no rows"),
        ("", {}, "not UFM"),
        ('raw_ber{node_guid="0x1",port_num="1"} 0 1790000000000\n', {}, "/csv/"),
        (ufm_csv(), {"status": 503}, "503"),
    ],
    ids=["less than its length", "in a row", "with no length", "header", "empty", "prometheus", "status"],
)
def test_a_reply_that_is_not_whole_is_refused(ufm, body, served, problem):
    vars(ufm).update(served)
    with pytest.raises(InputError, match=problem):
        ufm.poll(body)


@pytest.mark.parametrize("period_s", [30, 300])
def test_faults_give_one_alert_each_at_any_period(ufm, period_s):
    poller, engine, alerts = ufm.poller(interval_s=period_s / 2), Engine(), {}
    for now in range(T0 + period_s // 3, T0 + 12 * period_s, period_s // 2):
        sample = (now - T0) // period_s
        errors = {(LEAF, 1): {"Symbol_Errors": max(sample - 3, 0) * 20 * period_s}}
        body = ufm_csv(T0 + sample * period_s, errors, unplugged=(LEAF, 2) if sample > 6 else None)
        alerts |= {alert.id: alert for alert in engine.step(ufm.poll(body, now, poller), now)}
        assert sample > 3 or not alerts
    assert [
        (each.kind, {(each.device, each.port), (each.peer_device, each.peer_port)}) for each in alerts.values()
    ] == [
        ("bad_link", {("leaf1", "1/1/1"), ("gpu1", "mlx5_0")}),
        ("link_down", {("leaf1", "1/1/2"), ("gpu1", "HCA-2")}),
    ]


def test_a_collector_polls_the_endpoint_of_its_config(ufm, tmp_path):
    ufm.body = ufm_csv()
    with Collector(tmp_path, {"ufm": ufm.url}, clock=Clock(T0)) as collector:

        def names():
            collector.feed()
            return {device["name"] for device in collector.http.get("/api/v1/devices").json()["devices"]}

        assert eventually(lambda: len(names()) == 5 and names()) == {"leaf1", "gpu1", "gpu2", SPINE, OTHER_SPINE}
