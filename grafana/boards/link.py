"""What is wrong with this cable?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import scales
from grafana.frame import dashboard, one_of, web_address
from grafana.panels import ROW_TO_LINK, Column, alert_table, bars, graph, table, timeline
from grafana.queries import ALERT, matches, series

_NEAR = (matches("device"), matches("port"))
_FAR = (matches("device", "peer_device"), matches("port", "peer_port"))
_END = "{{device}} {{port}}"


def build() -> Dashboard:
    # A shard does not know a far end that is only in the plan; the diagnoser's alert does.
    cable = f'{{__name__=~"fabricwatch_(port_info|{ALERT})", {", ".join([matches("job"), *_NEAR])}}}'
    variables = [
        one_of("device", series("port_info")),
        one_of("port", series("port_info", matches("device"))),
        one_of("peer_device", cable),
        one_of("peer_port", cable),
    ]
    firing = " or ".join(series(ALERT, *end) for end in (_NEAR, _FAR))
    labels = ["device", "port", "module_serial", "description"]
    infos = " or ".join(series("port_info", *end) for end in (_NEAR, _FAR))
    speed = f"8 * {_ends('speed_bytes_per_second')}"
    info = f"topk by (device, port) (1, max by ({', '.join(labels)}) ({infos}))"
    panels = [
        table(
            "Both ends",
            "In a large fabric, only unhealthy and worst ports have series of their own: see `metrics.ports`.",
            labels,
            [
                Column("health", f"{_ends('health')} * on (device, port) group_right () {info}", scales.HEALTH),
                Column("link", _ends("oper_up"), scales.UP),
                Column("speed", speed, scales.BIT_RATE),
            ],
            ROW_TO_LINK,
            empty="no series: the port is healthy and not exported, or its collector is down",
            height=5,
        ),
        alert_table("Alerts on this cable", firing, height=5),
        timeline("Health", "Of each end.", {_END: _ends("health")}, scales.HEALTH, 12),
        timeline(
            "Link state",
            "A flap shorter than a scrape shows only under Flaps.",
            {_END: _ends("oper_up")},
            scales.UP,
            12,
        ),
        graph(
            "Pre-FEC BER",
            "Measured by the receiver, so it judges the light that the other end sends.",
            {_END: _ends("pre_fec_ber_ratio"), f"{_END} normal": _ends("baseline_ber_ratio")},
            scales.BER,
        ),
        graph(
            "Optical power",
            "The weakest lane. If one end receives less while the other sends as before, look at the fibre.",
            {f"{_END} in": _ends("rx_power_dbm"), f"{_END} out": _ends("tx_power_dbm")},
            scales.POWER,
        ),
        *(
            bars(
                f"FEC histogram, {name} end",
                "Share of codewords by their number of bad symbols. RS544 corrects 15: a long tail is a thin margin.",
                _histogram(end),
                "symbols",
                scales.TINY_RATIO,
            )
            for name, end in (("this", _NEAR), ("far", _FAR))
        ),
        graph(
            "Errors past FEC",
            "Each costs a frame.",
            {
                f"{_END} codewords": _rates("fec_uncorrectable_codewords_total"),
                f"{_END} CRC": _rates("crc_errors_total"),
            },
            scales.PER_SECOND,
            8,
        ),
        graph(
            "Predicted frame loss",
            "From the tail of the histogram.",
            {_END: _ends("predicted_frame_loss_ratio")},
            scales.TINY_RATIO,
            8,
        ),
        graph("Flaps", "Per minute.", {_END: f"60 * {_rates('flaps_total')}"}, scales.NUMBER, 8),
        graph("Load", "What each end sends, over its speed.", {_END: _ends("tx_utilization_ratio")}, scales.LOAD, 8),
        graph(
            "Pauses and ECN",
            "Share of time for which each end is paused by the other, and share of its packets that it marks.",
            {f"{_END} paused": _ends("rx_pause_ratio"), f"{_END} marked": _ends("ecn_marked_ratio")},
            scales.RATIO,
            8,
        ),
        graph("Module temperature", "Of each end.", {_END: _ends("module_temperature_celsius")}, scales.TEMPERATURE, 8),
        graph(
            "Retransmissions",
            "With timeouts and sequence errors. Only a host's end counts them, for loss anywhere on the path.",
            {_END: _ends("retransmissions_per_second")},
            scales.PER_SECOND,
        ),
        graph(
            "InfiniBand transmit wait",
            "Ticks in which each end had data to send and could not. Their length differs by hardware.",
            {_END: _ends("transmit_wait_ticks_per_second")},
            scales.PER_SECOND,
        ),
    ]
    return dashboard(
        "link",
        "One link",
        "Both ends of one cable, with their FEC histograms.",
        [*variables, web_address()],
        firing,
        panels,
    )


def _ends(name: str) -> str:
    return f"max by (device, port) ({series(f'port_{name}', *_NEAR)} or {series(f'port_{name}', *_FAR)})"


def _rates(name: str) -> str:
    near, far = (f"rate({series(f'port_{name}', *end)}[$__rate_interval])" for end in (_NEAR, _FAR))
    return f"max by (device, port) ({near} or {far})"


def _histogram(end: tuple[str, str]) -> str:
    """The label is text, so it takes a leading zero to sort in order."""
    return f'label_replace(max by (symbols) ({series("port_fec_bin_ratio", *end)}), "symbols", "0$1", "symbols", "(.)")'
