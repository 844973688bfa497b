"""Can the collector's silence be trusted?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana import scales
from grafana.frame import any_of, dashboard
from grafana.panels import Column, figure, graph, table, timeline
from grafana.queries import ALERT, count_of, matches, of_kinds, series

_INSTANCE = "{{instance}}"


def build() -> Dashboard:
    # `up` has no prefix to tell our targets by, and All matches every job.
    ours = f"last_over_time({_own('build_info')}[1d])"
    scraped = f"up{{{matches('job')}, {matches('instance')}}} and on (job, instance) {ours}"
    components = _own("component_up")
    panels = [
        figure(
            "Collectors down",
            "Of those seen in the last day.",
            count_of(f"({scraped}) == 0", scraped),
            scales.CRITICAL_COUNT,
        ),
        figure(
            "Degraded parts", "/readyz says why.", count_of(f"{components} == 0", components), scales.CRITICAL_COUNT
        ),
        figure(
            "Owners of alerts",
            "Single collectors and active diagnosers.",
            f"sum({_own('active')})",
            scales.AT_LEAST_ONE,
        ),
        figure("Agent streams", "Open now.", f"sum({_own('streams')})", scales.NUMBER),
        figure("Ports", "Watched now.", f"sum({_own('ports')})", scales.NUMBER),
        figure(
            "Waiting notifications",
            "Not yet taken by every receiver.",
            f"sum({_own('outbox_notices')})",
            scales.WARNING_COUNT,
        ),
        timeline("Scrapes", "Whether Prometheus reaches each collector.", {_INSTANCE: scraped}, scales.UP, 12),
        timeline(
            "Parts",
            "The worst state among the collectors.",
            {"{{component}}": f"min by (component) ({components})"},
            scales.WORKING,
            12,
        ),
        graph("Port samples", "Examined each second.", {_INSTANCE: _rate("port_samples_total")}, scales.PER_SECOND, 8),
        graph(
            "Latency, 99th percentile",
            "From a report's arrival to the end of its diagnosis, and the engine's own time for a round.",
            {
                f"{_INSTANCE} report": _slowest("report_latency_seconds"),
                f"{_INSTANCE} round": _slowest("round_seconds"),
            },
            scales.LATENCY,
            8,
        ),
        graph(
            "Queue",
            "Port samples that wait for the engine.",
            {_INSTANCE: _own("queued_port_samples")},
            scales.NUMBER,
            8,
        ),
        graph(
            "Processor",
            "Share of one core, for the whole process and for its engine, which is one thread.",
            {_INSTANCE: _rate("process_cpu_seconds_total"), f"{_INSTANCE} engine": _rate("round_seconds_sum")},
            scales.RATIO,
            8,
        ),
        graph("Memory", "Resident.", {_INSTANCE: _own("process_resident_memory_bytes")}, scales.BYTES, 8),
        graph(
            "Open files",
            "Share of the limit. Each agent holds one.",
            {_INSTANCE: f"{_own('process_open_fds')} / {_own('process_max_fds')}"},
            scales.LOAD,
            8,
        ),
        *(
            graph(title, description, {"{{reason}}": f"sum by (reason) ({_rate(name)})"}, scales.PER_SECOND, 8)
            for title, description, name in (
                ("Streams refused", "The log names each agent.", "streams_refused_total"),
                ("Reports dropped", "Never examined.", "reports_dropped_total"),
                ("Odd readings", "Set aside, or taken as a new base.", "reading_anomalies_total"),
            )
        ),
        table(
            "Collectors",
            "Release and role.",
            ["instance", "role", "version"],
            [
                Column(
                    "started",
                    f"1000 * {_own('process_start_time_seconds')} * on (job, instance) group_right () "
                    f"max by (job, instance, role, version) ({_own('build_info')})",
                    scales.AGE,
                )
            ],
            width=12,
            height=7,
        ),
        table(
            "gNMI targets that are down",
            "/api/v1/targets has the last error of each.",
            ["target"],
            [Column("subscription", f"max by (target) ({_own('gnmi_target_up')}) == 0", scales.UP)],
            empty="none",
            width=12,
            height=7,
        ),
    ]
    variables = [any_of("instance", series("build_info"))]
    blind = series(ALERT, of_kinds("shard_lost", "device_silent"))
    description = "Intake, latency, resources and notifications of each collector."
    return dashboard("collector", "Collector health", description, variables, blind, panels)


def _own(name: str) -> str:
    return series(name, matches("instance"))


def _rate(name: str) -> str:
    return f"rate({_own(name)}[$__rate_interval])"


def _slowest(histogram: str) -> str:
    return f"histogram_quantile(0.99, {_rate(f'{histogram}_bucket')})"
