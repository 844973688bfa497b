"""Is the network at fault, and where?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import scales
from grafana.frame import dashboard, place_variables, web_address
from grafana.panels import LINE_TO_DEVICE, LINE_TO_PAUSES, ROW_TO_DEVICE, Column, alert_table, figure, graph, table
from grafana.queries import alerts, by_device, by_role, count_of, series, worst_devices


def build() -> Dashboard:
    up = by_device("up")

    def firing(severity: str) -> str:
        matcher = f'severity="{severity}"'
        return f"sum({series('alerts', matcher)})"

    whole = "Of the whole job, whatever fabric, rack or device is chosen."
    troubled = f"topk(100, abs({by_device('health')}) > 0)"

    def of_troubled(name: str) -> str:
        return f"{by_device(name)} and on (device) {troubled}"

    def with_setting(state: str) -> str:
        matcher = f'state="{state}"'
        return f"max by (setting) ({series('setting_devices', matcher)})"

    panels = [
        figure(
            "Critical alerts", f"Traffic is being lost or stalled. {whole}", firing("critical"), scales.CRITICAL_COUNT
        ),
        figure("Warnings", f"Faults that cost no traffic yet. {whole}", firing("warning"), scales.WARNING_COUNT),
        figure("Devices reporting", "Switches and hosts whose telemetry arrives.", f"sum({up})", scales.NUMBER),
        figure(
            "Devices silent", "Known or planned, and not reporting.", count_of(f"{up} == 0", up), scales.WARNING_COUNT
        ),
        figure("Ports up", "Both ends of a cable count.", f"sum({by_device('ports_up')})", scales.NUMBER),
        figure(
            "Worst BER",
            "The highest pre-FEC BER of any port.",
            f"max({by_device('max_pre_fec_ber_ratio')})",
            scales.BER,
        ),
        alert_table("Firing alerts", alerts()),
        graph("Alerts by kind", whole, {"{{kind}}": f"sum by (kind) ({series('alerts')}) > 0"}, scales.NUMBER),
        graph(
            "Load by tier",
            "The busiest port of each device, averaged over its tier.",
            {"{{role}}": by_role("avg", "max_tx_utilization_ratio")},
            scales.LOAD,
        ),
        graph(
            "Pre-FEC BER, worst devices",
            "The worst port of each of the ten devices that peaked highest in this range.",
            {"{{device}}": worst_devices("pre_fec_ber_ratio")},
            scales.BER,
        ).data_links([LINE_TO_DEVICE]),
        graph(
            "Time paused, worst devices",
            "The most paused port of each of the ten devices that peaked highest in this range.",
            {"{{device}}": worst_devices("rx_pause_ratio")},
            scales.PAUSE,
        ).data_links([LINE_TO_PAUSES]),
        table(
            "Devices that need a look",
            "Up to 100 that have an alert at either end of a cable, or are silent.",
            ["device"],
            [
                Column("health", of_troubled("health"), scales.HEALTH),
                Column("ports", of_troubled("ports"), scales.NUMBER),
                Column("ports up", of_troubled("ports_up"), scales.NUMBER),
                Column("worst BER", of_troubled("max_pre_fec_ber_ratio"), scales.BER),
                Column("most paused", of_troubled("max_rx_pause_ratio"), scales.PAUSE),
                Column("hottest module", of_troubled("max_module_temperature_celsius"), scales.TEMPERATURE),
            ],
            ROW_TO_DEVICE,
            empty="none",
        ),
        table(
            "Settings",
            f"Devices by how each setting fares. The web page's Settings tab has the values and the hosts. {whole}",
            ["setting"],
            [
                Column("odd", with_setting("wrong"), scales.WARNING_COUNT),
                Column("split", with_setting("split"), scales.NUMBER),
                Column("not read", with_setting("unread"), scales.NUMBER),
                Column("agreed", with_setting("agreed"), scales.NUMBER),
                Column("not compared", with_setting("not_judged"), scales.NUMBER),
            ],
            sort_by=["odd", "split", "not read"],
            width=12,
            height=8,
        ),
        graph(
            "Firmware and drivers",
            f"Devices on each version, which shows how far an upgrade has come. {whole}",
            {"{{setting}} {{value}}": f"max by (setting, value) ({series('setting_version_devices')})"},
            scales.NUMBER,
        ),
    ]
    description = "Alerts, silent devices, load, the worst signals and the settings of the whole fabric."
    return dashboard("overview", "Fabric overview", description, [*place_variables(), web_address()], alerts(), panels)
