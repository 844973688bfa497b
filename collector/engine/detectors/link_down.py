"""A link that should be up is down."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.down_accounts import (
    KIND,
    NO_MANAGER,
    any_was_up,
    lost_account,
)
from collector.engine.analysis.fault import Fault, Grade, Proof
from collector.engine.analysis.link_faults import ends, per_cable
from collector.engine.analysis.missing_ports import lacking_rows
from collector.engine.analysis.outages import Outages
from collector.engine.analysis.together import Cables, by_cause, links_of
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import LINK_STATE
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.catalogue import Domain
from collector.model.samples import MAX_INTERVAL_S

_MERELY_DOWN = "the link is down, which is a fault if the port is meant to be in use"


class Settings(Tuning):
    hold_s: Hold = 60
    lasting_s: float = Field(18, ge=0)
    training_s: float = Field(60, ge=0)
    # Coherent optics take minutes to lock.
    built_in_overrides = ({"domain": Domain.SCALE_ACROSS, "training_s": 240.0},)


class LinkDown(Detector[Settings]):
    name, settings_type = KIND, Settings
    groups = True
    implies = replace(CABLE_FAULT, downs_links=True, good_cable_causes=(NO_MANAGER,))
    needs = (LINK_STATE,)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        return self._lost_links(scene, scene.view(Outages))

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        """With no plan and no past, a cage that is meant to be empty looks the same."""
        for port in np.flatnonzero(snapshot["oper_up"] == 0).tolist():
            yield Proof(port, Grade.SUSPECT, _MERELY_DOWN, is_fault=False)

    def _lost_links(self, scene: Scene, outages: Outages) -> Iterator[Fault]:
        fabric, rows = scene.fabric, outages.rows
        if not len(rows):
            return
        if lacking := scene.view(lacking_rows):  # these are `adapter_missing`
            rows = rows[~np.isin(rows, ends(scene, lacking))]
        if scene.is_snapshot:  # with no order of events, a port whose cable is seen elsewhere is left to `miswired`
            planned = fabric.planned[rows]
            rows = rows[(planned == NONE) | (fabric.observed[planned] == NONE) | (fabric.observed[planned] == rows)]
        peers, training_s = fabric.peer[rows], self.tuned("training_s", scene, rows)
        trained = scene.last("enabled_for_s")[rows] >= training_s
        # Where the far end was enabled and is up again, this end may be an exporter's old reading.
        far_wait_s = np.where(scene.read("oper_up", peers) == 1, training_s + MAX_INTERVAL_S, training_s)
        trained &= ~((peers != NONE) & (scene.last("enabled_for_s")[peers] < far_wait_s))
        lasting = scene.last("down_for_s")[rows] >= np.maximum(self.tuned("lasting_s", scene, rows), 1e-3)
        due = set(rows[trained & lasting].tolist())
        cables = per_cable(scene, rows[trained].tolist())
        first_ends = [min(both, key=lambda row: (outages.since(row), fabric.endpoint(row))) for both in cables]
        of_lost_devices = self._of_lost_devices(scene, outages, first_ends)
        # A link that never came up has not failed together with one that did.
        moments = {
            row: (outages.since(row) if any_was_up(scene, [row]) else 0.0,)
            for row in first_ends
            if row not in of_lost_devices
        }
        groups = by_cause(scene, moments, self.alerted)
        # These are stated only so that the alert of their device takes over any that they have.
        groups += [Cables([row], fabric.node_of(row), 1) for row in of_lost_devices if row in self.alerted]
        for group in groups:
            places = ends(scene, group.rows)
            if any(self._is_settled(scene, outages, group, row) for row in places if row in due):
                yield Fault(
                    group.rows[0],
                    min(outages.since(end) for end in places),
                    max(scene.sampled_at(end) for end in places),
                    critical=any_was_up(scene, group.rows),
                    account=partial(lost_account, scene, group),
                    also_at=places,
                    extent=places.copy,
                )

    @staticmethod
    def _of_lost_devices(scene: Scene, outages: Outages, rows: list[int]) -> set[int]:
        lost = outages.dead.keys() | outages.undecided
        loose = {row for ports in outages.loose_ends.values() for row in ports}
        return {
            row for row in rows if row in loose or not lost.isdisjoint(scene.fabric.owner[ends(scene, [row])].tolist())
        }

    def _is_settled(self, scene: Scene, outages: Outages, group: Cables, row: int) -> bool:
        """Only the far end can say whether an operator shut the link, or its whole device died."""
        if scene.is_snapshot:
            return True
        fabric, peer, since = scene.fabric, scene.peer(row), outages.since(row)
        host, lasting_s = group.device, float(self.tuned("lasting_s", scene, row))
        # A host that is shutting down goes on reporting for a while after it has stopped its adapters.
        may_be_stopping = outages.awaits(host.index) and fabric.time[host.index] < since + 2 * lasting_s
        is_new_on_a_host = fabric.role[host.index] == HOST and row not in self.alerted
        if may_be_stopping and is_new_on_a_host and group.on_device >= max(2, links_of(scene, host)):
            return False
        if peer == NONE:
            return True
        far = fabric.node_of(peer)
        if outages.awaits(far.index):
            return scene.sampled_at(peer) > since + min(scene.interval(row), lasting_s)
        return row in self.alerted or all(scene.has_answered(end, since) for end in fabric.peer[far.rows].tolist())

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        both = ends(scene, [place])
        is_waiting = alert.cause == NO_MANAGER and (scene.last("subnet_active")[both] == 0).any()
        over = [end for end in both if scene.value("oper_up", end) == 1 and not is_waiting]
        over += [end for end in both if scene.value("admin_up", end) == 0]
        if scene.fabric.planned[place] == NONE:  # it has been taken out of the plan
            over += [end for end in both if scene.value("was_up", end) == 0]
        return max(map(scene.sampled_at, over), default=None)
