"""Who is pausing whom, and who started it?"""

from grafana_foundation_sdk.builders import nodegraph
from grafana_foundation_sdk.builders import table as tables
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import scales
from grafana.frame import dashboard, place_variables, web_address
from grafana.panels import LINE_TO_PAUSES, ROW_TO_LINK, Column, alert_table, graph, node_graph, table
from grafana.queries import ALERT, alerts, by_port, by_role, of_kinds, series, worst_devices

_STORMS = ("pause_storm", "pfc_deadlock")
_LOAD_HINT = "With load, a queue is at work; without, the port is stalled."
_KINDS = of_kinds(
    *_STORMS,
    "congestion",
    "ecn_ineffective",
    "lossless_drops",
    "uplink_imbalance",
    "retransmissions",
    "probe_loss",
    "latency",
)


def build() -> Dashboard:
    worst = "The worst port of each of the ten devices that peaked highest in this range."
    panels = [
        alert_table("Storms and congestion", alerts(_KINDS), height=6),
        _storm_graph(),
        *(
            graph(title, worst, {"{{device}}": worst_devices(name)}, scale).data_links([LINE_TO_PAUSES])
            for title, name, scale in (
                ("Time pausing the peer", "tx_pause_ratio", scales.PAUSE),
                ("Time paused by the peer", "rx_pause_ratio", scales.PAUSE),
                ("Packets marked with ECN", "ecn_marked_ratio", scales.RATIO),
                ("Retransmissions", "retransmissions_per_second", scales.PER_SECOND),
                ("InfiniBand transmit wait, in ticks", "transmit_wait_ticks_per_second", scales.PER_SECOND),
            )
        ),
        graph(
            "Time paused, by tier",
            "The most paused port of each device, averaged over its tier: how far the pauses have spread.",
            {"{{role}}": by_role("avg", "max_rx_pause_ratio")},
            scales.PAUSE,
        ),
        _ports("Ports that pause most", "pausing", "tx_pause_ratio", scales.PAUSE, "rx"),
        _ports("Ports that mark most", "marked", "ecn_marked_ratio", scales.RATIO, "tx"),
        _ports(
            "Ports that retransmit most",
            "retransmissions",
            "retransmissions_per_second",
            scales.PER_SECOND,
            "tx",
            "Only hosts count these. The loss may be anywhere on the path.",
        ),
        _ports("InfiniBand ports that wait most", "ticks", "transmit_wait_ticks_per_second", scales.PER_SECOND, "tx"),
    ]
    description = "Pause storms from root to victims, and the ports that pause, mark, retransmit or wait most."
    return dashboard(
        "congestion", "PFC and ECN", description, [*place_variables(), web_address()], alerts(_KINDS), panels
    )


def _storm_graph() -> nodegraph.Panel:
    """The nodes are made from the edges, since one edge to a missing node blanks the panel."""
    pairs = f"max by (source, target) ({series('pause_edge_ratio')})"
    devices = f"max by (id) ({_copy(pairs, 'source', 'id')} or {_copy(f'0 * {pairs}', 'target', 'id')})"
    roots = _copy(series(ALERT, of_kinds(*_STORMS)), "device", "id")
    tiers = (
        (f"{devices} and on (id) {roots}", "red", "root"),
        (f"{devices} > 0", "orange", "pausing"),
        (devices, "gray", "paused"),
    )
    nodes = " or on (id) ".join(_set(_set(chosen, "color", color), "subtitle", word) for chosen, color, word in tiers)
    return node_graph(
        "Who pauses whom",
        "An arrow runs from the device that pauses to the one that waits; a storm's root is red. It shows the whole "
        "job at the end of the time range, and is empty while no link is paused for 5% of the time.",
        _copy(nodes, "id", "title"),
        f'label_join({pairs}, "id", " pauses ", "source", "target")',
    )


def _ports(title: str, heading: str, name: str, scale: scales.Scale, way: str, hint: str = _LOAD_HINT) -> tables.Panel:
    worst = f"topk(20, {by_port(name)} > 0)"
    load = f"{by_port(f'{way}_utilization_ratio')} and on (device, port) {worst}"
    columns = [Column(heading, worst, scale), Column("load in" if way == "rx" else "load out", load, scales.LOAD)]
    description = f"The 20 highest now. {hint}"
    return table(title, description, ["device", "port"], columns, ROW_TO_LINK, empty="none", width=12)


def _copy(expression: str, source: str, target: str) -> str:
    return f'label_replace({expression}, "{target}", "$1", "{source}", "(.+)")'


def _set(expression: str, label: str, value: str) -> str:
    return f'label_replace({expression}, "{label}", "{value}", "", "")'
