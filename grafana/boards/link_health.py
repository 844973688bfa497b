"""Which cables should be repaired first?"""

from grafana_foundation_sdk.builders.table import Panel
from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import scales
from grafana.frame import dashboard, place_variables, web_address
from grafana.panels import LINE_TO_DEVICE, ROW_TO_LINK, Column, alert_table, graph, table
from grafana.queries import alerts, by_port, matches, of_kinds, port_increase, series, worst_devices

_KINDS = of_kinds(
    "bad_link",
    "link_degrading",
    "link_down",
    "link_flapping",
    "speed_mismatch",
    "miswired",
    "overheating",
    "adapter_fault",
    "adapter_missing",
)


def build() -> Dashboard:
    panels = [
        _worst_links(),
        alert_table("Link alerts", alerts(_KINDS)),
        graph(
            "Pre-FEC BER, worst devices",
            "The worst port of each device. The lines mark the default alert threshold and the limit of RS544.",
            {"{{device}}": worst_devices("pre_fec_ber_ratio")},
            scales.BER,
        ).data_links([LINE_TO_DEVICE]),
        graph(
            "Hottest modules",
            "The hottest module of each of the ten devices that peaked highest in this range.",
            {"{{device}}": worst_devices("module_temperature_celsius")},
            scales.TEMPERATURE,
        ).data_links([LINE_TO_DEVICE]),
        _offenders("Lost codewords", "What FEC could not correct", "fec_uncorrectable_codewords_total"),
        _offenders("CRC errors", "Damaged frames", "crc_errors_total"),
        _offenders("Flaps", "Times that the link went down", "flaps_total"),
    ]
    description = "The worst links, by health and then by pre-FEC BER, and those that lose frames or flap."
    return dashboard(
        "link-health", "Link health", description, [*place_variables(), web_address()], alerts(_KINDS), panels
    )


def _worst_links() -> Panel:
    def level(severity: str, value: int) -> str:
        matchers = (f'severity="{severity}"', 'port!=""')
        return f"0 * max by (device, port) ({alerts(*matchers)}) + {value}"

    # A shard's health holds only its own findings, so the diagnoser's alerts come first.
    health = f"({level('critical', 2)} or {level('warning', 1)} or {by_port('health')})"
    ber = by_port("pre_fec_ber_ratio")
    worst = f"topk(50, clamp_min({health}, 0) + {ber} or clamp_min({health}, 0))"
    info = series("port_info", matches("device"))
    cables = f"topk by (device, port) (1, max by (device, port, peer_device, peer_port, module_serial) ({info}))"
    speed = f"8 * {by_port('speed_bytes_per_second')}"
    described = f"({speed} * on (device, port) group_left (peer_device, peer_port, module_serial) {cables})"
    columns = [
        Column("health", health, scales.HEALTH),
        Column("BER", ber, scales.BER),
        Column("normal BER", by_port("baseline_ber_ratio"), scales.BER),
        Column("predicted loss", by_port("predicted_frame_loss_ratio"), scales.TINY_RATIO),
        Column("light in", by_port("rx_power_dbm"), scales.POWER),
        Column("link", by_port("oper_up"), scales.UP),
        Column("speed", described, scales.BIT_RATE),
    ]
    return table(
        "Worst links",
        "The 50 worst receiving ends. Click a port to see both ends of its cable.",
        ["device", "port", "peer_device", "peer_port", "module_serial"],
        [column._replace(query=f"{column.query} and on (device, port) {worst}") for column in columns],
        ROW_TO_LINK,
        sort_by=["health", "BER"],
        height=13,
    )


def _offenders(title: str, what: str, counter: str) -> Panel:
    column = Column("in this range", f"topk(20, round({port_increase(counter)}) > 0)", scales.WARNING_COUNT)
    description = f"{what}, while the port had series of its own; the 20 highest."
    return table(title, description, ["device", "port"], [column], ROW_TO_LINK, empty="none", width=8)
