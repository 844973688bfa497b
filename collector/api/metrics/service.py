"""The collector's own figures, through prometheus_client."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Histogram, Info, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from collector.engine.detectors.registry import KINDS
from collector.service.running import Service

_BUCKETS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 1, 1.5, 2.5, 5, 15, 60)
_ANOMALIES = ("reset", "bad_read", "impossible_rise", "repeated", "out_of_order")
_REFUSALS = ("malformed", "conflict", "limit", "rate", "identity", "idle", "replaced")


def service_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(namespace="fabricwatch", registry=registry)
    role = service.runtime.config.cluster.role if service.runtime.config.cluster else "single"
    Info("fabricwatch_build", "Release and role.", registry=registry).info(
        {"version": version("fabricwatch"), "role": role}
    )
    busy = Histogram(
        "fabricwatch_round_seconds", "Time that a round of the engine takes.", buckets=_BUCKETS, registry=registry
    )
    text = "From the arrival of a round's oldest report to the end of its diagnosis."
    waited = Histogram("fabricwatch_report_latency_seconds", text, buckets=_BUCKETS, registry=registry)

    def on_round(busy_s: float, waited_s: float) -> None:
        busy.observe(busy_s)
        waited.observe(waited_s)

    service.runtime.worker.listeners.append(on_round)
    registry.register(_Figures(service))
    return registry


def _metric(name: str, description: str, values: float | Mapping[str, float], label: str = "") -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"fabricwatch_{name}", description, labels=[label] if label else [])
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        metric.add_metric([key] if label else [], value)
    return metric


class _Figures(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, worker, failures = self._service, self._service.runtime.worker, self._service.detector_failures()
        working = {name: problem is None for name, problem in service.problems().items()}
        yield _metric(
            "component_up", "0 while a part of the collector is degraded; /readyz says why.", working, "component"
        )
        counts = {kind: failures.get(kind, (0, 0))[0] for kind in KINDS}
        yield _metric("detector_failures_total", "Times that a detector threw.", counts, "detector")
        yield _metric("queued_port_samples", "Port samples that wait for the engine.", worker.queued_ports)
        yield _metric("backpressure_waits_total", "Reports that had to wait for room in the queue.", worker.waits)
        for name, (description, read) in service.runtime.figures.items():
            yield _metric(name, description, read())
        if service.fabric_side:
            ledger = service.fabric_side.ledger
            yield _metric("active", "1 if this daemon owns the alerts, 0 on standby.", ledger.writable)
            waiting = len(ledger.live.notices)
            yield _metric("outbox_notices", "Notifications that some receiver has yet to take.", waiting)
        if port_side := service.port_side:
            tally, server, targets = port_side.stage.tally, port_side.grpc, port_side.gnmi.status()
            yield _metric("streams", "Open agent streams.", server.streams)
            yield _metric("ports", "Ports that this daemon watches.", len(port_side.stage.state))
            yield _metric("port_samples_total", "Port samples examined.", tally["port_samples"])
            anomalies = {name: tally[name] for name in _ANOMALIES}
            yield _metric(
                "reading_anomalies_total", "Readings that were set aside or made a new base.", anomalies, "reason"
            )
            refusals = {name: server.refusals[name] for name in _REFUSALS}
            yield _metric("streams_refused_total", "Streams ended with an error.", refusals, "reason")
            dropped = {name: server.dropped[name] for name in ("by_agent", "from_the_future")}
            yield _metric("reports_dropped_total", "Reports that were never examined.", dropped, "reason")
            if polled := port_side.fetched.polled:
                devices = {source.name: source.devices for source in polled}
                yield _metric("source_devices", "Devices in a polled source's last good reply.", devices, "source")
                read_at = {source.name: source.succeeded_at for source in polled}
                yield _metric(
                    "source_success_timestamp_seconds", "When it was last read; 0 if never.", read_at, "source"
                )
            up = {target.name: target.up for target in targets if not target.standby}
            yield _metric(
                "gnmi_target_up", "1 if the subscription is live; /api/v1/targets has the last error.", up, "target"
            )
            yield _metric("gnmi_updates_total", "gNMI updates received.", sum(target.updates for target in targets))
