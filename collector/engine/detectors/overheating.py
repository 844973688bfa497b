"""A module is too hot: by itself, or with the rest of its rack."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, Grade, Proof, grouped
from collector.engine.analysis.link_faults import counted_loss
from collector.engine.analysis.modules import are_neighbours, module_in, serial_of
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import TEMPERATURE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.limits import HOT_MODULE_C, SPREAD_C, WARMED_C, hottest_c
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import StreakColumns
from collector.engine.tuning import Tuning
from collector.model.arrays import Ints
from collector.model.updates import Finding
from collector.model.wording import plural

_HOT, _WARMING = StreakColumns("overheating.hot"), StreakColumns("overheating.warming")


class Settings(Tuning):
    limit_c: float = HOT_MODULE_C


class Overheating(Detector[Settings]):
    name, settings_type = "overheating", Settings
    groups = True
    implies = Implications(fails_cable=True, early_warning=True)
    needs = (TEMPERATURE,)
    scans = ()
    watches = ("module_temp_c",)

    def watch(self, samples: Batch) -> Suspects | None:
        if not samples.ever_had("module_temp_c"):
            return None
        temp = samples["module_temp_c"]
        limit = hottest_c(samples["module_temp_high_c"], self.settings.value("limit_c", samples.traits))
        hot = samples.streak(_HOT, temp >= limit, temp < limit - 2)
        rise = samples["temp_rise_c"]
        warming = samples.streak(_WARMING, rise >= WARMED_C, rise < WARMED_C - 1)
        since = np.fmin(hot.since, np.where(warming.samples > 0, warming.since, np.nan))

        def evidence(port: int) -> dict[str, float]:
            return {"module_temp_c": temp[port], "limit_c": limit[port], "temp_rise_c": rise[port]}

        return Suspects(hot.lasts(2, 10), since, hot.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, findings = scene.fabric, scene.findings(self.name)
        order = sorted(findings, key=lambda row: (findings[row].since, fabric.endpoint(row)))
        for hot in grouped(order, lambda row: fabric.node_of(row).rack or fabric.node_of(row)):
            first = fabric.node_of(hot[0])
            nodes = [node for node in fabric.nodes.values() if node.rack == first.rack] if first.rack else [first]
            rows = np.concatenate([node.declared_rows for node in nodes])
            warmed = np.union1d(rows[scene.last("temp_rise_c")[rows] >= WARMED_C], hot)
            sensed = rows[~np.isnan(scene.last("module_temp_c")[rows])]
            # A module that serves two ports is one module, and one part to touch.
            modules = _modules(scene, warmed.tolist())
            alike = _modules(scene, _as_warm(scene, warmed, hot))
            if len(alike) >= max(2, min((len(sensed) - len(warmed) + len(modules)) / 2, 4)):
                places = [*(device_place(node.index) for node in nodes), *warmed.tolist()]
                account = partial(_cooling, scene, hot, modules, findings)
                yield self._fault(
                    scene, device_place(first.index), [findings[row] for row in hot], warmed, account, places
                )
                continue
            for ports in modules:
                if own := [row for row in hot if row in ports]:
                    account = partial(_module, scene, own[0], ports, findings[own[0]])
                    yield self._fault(scene, own[0], [findings[row] for row in own], np.array(ports), account, ports)

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        for finding in self.found_in(snapshot):
            yield Proof(finding.port, Grade.BAD, _too_hot("the port", finding.evidence["module_temp_c"], finding) + ".")

    @staticmethod
    def _fault(
        scene: Scene, place: int, hot: list[Finding], warmed: Ints, account: partial[Account], places: list[int]
    ) -> Fault:
        links = scene.fabric.with_peers(warmed)
        errors = scene.findings("bad_link")
        losing = any(errors[row].critical for row in links.tolist() if row in errors)
        since, seen_at = min(each.since for each in hot), max(each.seen_at for each in hot)
        loss = counted_loss(scene, links.tolist())
        return Fault(place, since, seen_at, losing, account, places, warmed.copy, loses_per_s=loss)


def _as_warm(scene: Scene, warmed: Ints, hot: list[int]) -> list[int]:
    """A job warms every module too. Bad cooling warms the others about as much as it does the hot ones."""
    temp, rise = scene.last("module_temp_c"), scene.last("temp_rise_c")
    lags = (rise[warmed] < np.fmin.reduce(rise[hot]) / 2) | (temp[warmed] < temp[hot].min() - SPREAD_C)
    return list(warmed[~lags].tolist())


def _modules(scene: Scene, rows: list[int]) -> list[list[int]]:
    """The ports of each module. Without serials, two neighbours on a switch with the very same reading are one."""
    modules: list[list[int]] = []
    fabric = scene.fabric
    for ports in grouped(
        rows, lambda row: (fabric.owner[row], serial_of(fabric, row) or scene.value("module_temp_c", row))
    ):
        if serial_of(fabric, ports[0]) or (
            len(ports) == 2 and are_neighbours(fabric, *ports) and fabric.role[fabric.owner[ports[0]]] != HOST
        ):
            modules.append(ports)
        else:
            modules += [[port] for port in ports]
    return modules


def _too_hot(port: str, temp: float, finding: Finding) -> str:
    return f"The module in {port} is at {temp:.0f} °C (limit {finding.evidence['limit_c']:.0f})"


def _module(scene: Scene, row: int, ports: list[int], finding: Finding) -> Account:
    temp, part = scene.value("module_temp_c", row), module_in(scene.fabric, row)
    summary = f"{_too_hot(scene.name(row), temp, finding)}, while its neighbours are normal."
    action = f"Check that {part} is fully seated and that nothing blocks its cage; else replace it."
    return Account(summary, action, finding.evidence | {"part": part}, "module", 1, ports, ports)


def _cooling(scene: Scene, hot: list[int], modules: list[list[int]], findings: dict[int, Finding]) -> Account:
    warmed = sorted(port for ports in modules for port in ports)
    hottest = max(hot, key=lambda row: scene.value("module_temp_c", row))
    node = scene.fabric.node_of(hottest)
    where = f"rack {node.rack}" if node.rack else node.name
    summary = (
        f"{plural(len(modules), 'module')} in {where} have warmed together, up to"
        f" {scene.value('module_temp_c', hottest):.0f} °C."
    )
    evidence = findings[hottest].evidence | {
        "modules_warmed": len(modules),
        "modules_over_limit": sum(not findings.keys().isdisjoint(ports) for ports in modules),
    }
    return Account(
        summary,
        f"Check the fans, airflow and coolant of {where}. Replace no module.",
        evidence,
        "cooling",
        2,
        affected=warmed,
        faulty=warmed,
    )
