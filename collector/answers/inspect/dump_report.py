"""Every cable of one dump against the plan. A dump can fail a cable, and can never pass one."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from collector.answers.acceptance.checks import Objection
from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.faults import Faults
from collector.answers.acceptance.judged_cables import FIGURES, FirstObjections, JudgedCables
from collector.answers.inspect.totals import LIFETIME
from collector.answers.inspect.verdicts import Judgement
from collector.engine.analysis.down_accounts import KIND as LINK_DOWN
from collector.engine.analysis.down_accounts import lost_account
from collector.engine.analysis.fault import Grade
from collector.engine.analysis.together import Cables
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints
from collector.model.samples import Endpoint
from collector.topology.names import natural_order

_Cable = tuple[Endpoint, Endpoint]
_CRITERIA = (
    "In the place that the plan gives it, and no slower than the plan or its like links.",
    "No link fault or hot module.",
    "Watched through error or FEC counters over a period, which takes a collector and its report.",
)


class PlanComparison(NamedTuple):
    """Cables that are misplaced are among the faults."""

    cables: int  # of the plan
    in_place: int
    missing: list[_Cable]  # planned, and down
    unplanned: list[_Cable]
    unseen: list[_Cable]  # planned, and shown neither in place nor at fault
    renamed: list[_Cable]  # at the planned device, which does not know the plan's name for the port


class DumpReport(JudgedCables):
    is_of_a_dump = True

    def __init__(
        self,
        scene: Scene,
        faults: list[Alert],
        ports: Iterable[tuple[Endpoint, Judgement]],
        inner_devices: Collection[str],
    ) -> None:
        fabric = self._fabric = scene.fabric
        self._scene = scene
        self.since = self.until = self.judged_at = scene.time
        self.criteria, self.criteria_in_words, self.advice = Criteria(), list(_CRITERIA), []
        self._copy(scene)
        far, self._is_seen = self._far, fabric.observed != NONE
        self._in_plan &= self._is_seen
        is_inner = np.isin(fabric.owner, [node.index for name in inner_devices if (node := fabric.node(name))])
        self._is_inner = is_inner | is_inner[far]
        self._is_renamed = self._find_renamed()
        self._faults = Faults(self._inventory, (), self.since, self.until)
        self._faults.sort_out(faults, runs_to_now=True)
        unplanned = self._unplanned.breach(self._is_seen)
        self._breaches, self._doubts = FirstObjections([unplanned]), FirstObjections(list(self._find_doubts(ports)))
        ber = self._signals["pre_fec_ber"]
        self._figures = dict.fromkeys(FIGURES, np.full(len(far), np.nan)) | {"pre_fec_ber": np.fmax(ber, ber[far])}
        self.comparison = self._compare(self._rank("pre_fec_ber"))

    def is_spare(self, place: Endpoint, port: Judgement) -> bool:
        """A cage of a planned device that is empty, as the plan has it."""
        row = self._fabric.row(*place) if port.reading.values.get("oper_up") == 0 else None
        if row is None or self._planned[row] != NONE or not self._fabric.node_of(row).planned:
            return False
        return sum(grade >= Grade.SUSPECT for grade, _ in port.reasons) <= 1  # which is that it is down

    def _earlier_incidents(self, cables: set[int]) -> dict[int, int]:
        return {}

    def _cables(self) -> Ints:
        rows = super()._cables()
        return np.asarray(rows[~self._is_inner[rows]])

    def _explain(self, cable: int) -> tuple[int, str, str | None]:
        """Links that are down on like devices are one fault, but each is a piece of work."""
        alert = self._faults.open.get(cable)
        if not alert or alert.kind != LINK_DOWN or self._cables_of_alert[alert.id] == 1:
            return super()._explain(cable)
        row = cable if self._signals["oper_up"][cable] == 0 else int(self._far[cable])
        account = lost_account(self._scene, Cables([row], self._fabric.node_of(row), 1))
        return row, account.summary, account.action

    def _find_renamed(self) -> Bools:
        fabric = self._fabric
        rows = np.flatnonzero((fabric.planned != NONE) & (fabric.seen != NONE) & (fabric.seen != fabric.planned))
        renamed = np.zeros(len(self._far), bool)
        renamed[rows] = fabric.owner[fabric.seen[rows]] == fabric.owner[fabric.planned[rows]]
        return renamed

    def _find_doubts(self, ports: Iterable[tuple[Endpoint, Judgement]]) -> Iterator[Objection]:
        signals, inventory, far = self._signals, self._inventory, self._far
        yield self._doubt_of_ignored()
        yield Objection(signals["admin_up"] == 0, "{port} is shut.")
        yield Objection(signals["oper_up"] == 0, "{port} is down.")
        yield self._unplanned.doubt()
        yield Objection(
            self._is_renamed,
            "{port} leads to the right device, but nothing shows that its port is the plan's {figure}.",
            lambda row: inventory.port_names[self._planned[row]],
        )
        is_unseen = ~self._is_seen
        yield Objection(is_unseen & ~inventory.reporting[inventory.owner], "{device} is not in the dump.")
        yield Objection(is_unseen, "The dump does not show where {port} leads.")
        suspects = {
            row: judgement.reasons[0][1].removesuffix(f"; {LIFETIME}")
            for place, judgement in ports
            if judgement.verdict >= Grade.SUSPECT and (row := self._fabric.row(*place)) is not None
        }
        yield Objection(
            np.isin(np.arange(len(far)), list(suspects)), "{port} is suspect: {figure}.", suspects.__getitem__
        )
        speed = np.fmin(signals["speed_gbps"], signals["speed_gbps"][far])
        yield Objection(
            np.ones(len(far), bool),
            "It is in place{figure}. One dump cannot show that it runs clean.",
            lambda row: "" if np.isnan(speed[row]) else f", at {speed[row]:g} Gb/s",
        )

    def _compare(self, rows: Ints) -> PlanComparison:
        far, is_planned = self._far, self._planned != NONE
        rows = rows[far[rows] != rows]
        free = rows[~np.isin(rows, list(self._faults.open))]
        is_renamed = (self._is_renamed | self._is_renamed[far])[free]
        is_unplanned = self._unplanned.doubt().ports
        return PlanComparison(
            int((is_planned & ~self._is_inner).sum()) // 2,
            self.planned,
            self._named(
                rows[np.isin(rows, [row for row, fault in self._faults.open.items() if fault.kind == LINK_DOWN])]
            ),
            self._named(rows[is_unplanned[rows] & is_unplanned[far[rows]]]),
            self._named(free[is_planned[free] & ~self._is_seen[free] & ~is_renamed]),
            self._named(free[is_renamed]),
        )

    def _named(self, rows: Ints) -> list[_Cable]:
        name = self._inventory.endpoint
        cables = ((name(row), name(self._far[row])) for row in rows.tolist())
        return sorted(cables, key=lambda cable: natural_order(str(cable[0])))
