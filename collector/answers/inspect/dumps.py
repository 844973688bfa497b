"""The dumps among the files of `analyze`. The detectors of a replay wait for several samples, and a dump is one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from collector.answers.inspect.inspection import Inspection, inspect
from collector.engine.selectors import Ignored
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.sources.saved.paths import read_paths
from collector.sources.saved.subnet_runs import last_run
from collector.sources.saved.subnets import is_undated_listing
from collector.topology.graph import Topology

_OF_CABLING = ("miswired", "link_down", "speed_mismatch")


class Dumps:
    """A listing has no time, so it is not among the `recordings`. A run of ibdiagnet has one, and is."""

    def __init__(self, paths: Sequence[Path], plan: Topology) -> None:
        self._plan, self._listings = plan, list(filter(is_undated_listing, paths))
        self.recordings = [path for path in paths if path not in self._listings]

    def inspected(self, now: float, detectors: Mapping[str, Tuning], ignore: Sequence[Ignored]) -> Inspection | None:
        paths, has_plan = self._listings, bool(self._plan.links)
        if not paths and has_plan and (run := last_run(self.recordings)):
            now, paths = run[0], [run[1]]
        if not paths:
            return None
        return inspect(read_paths(paths, has_plan), now, self._plan if has_plan else None, detectors, ignore)

    def with_faults(self, alerts: list[Alert], inspection: Inspection) -> list[Alert]:
        """A fault is left out if an alert of its kind is firing at one of its ports."""
        told = {(each.kind, end) for each in alerts if each.state == "firing" for end in each.faulty_ends}
        return alerts + [
            replace(fault, started_at=fault.detected_at)
            for fault in inspection.faults
            if (self._listings or fault.kind in _OF_CABLING)
            and told.isdisjoint((fault.kind, end) for end in fault.faulty_ends)
        ]
