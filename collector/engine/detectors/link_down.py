"""A link that should be up is down."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.link_faults import ends, link_symptoms
from collector.engine.analysis.optics import optical_evidence
from collector.engine.analysis.outages import Outages
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import LINK_STATE
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.catalogue import Domain


class Settings(Tuning):
    hold_s: Hold = 60
    lasting_s: float = Field(18, ge=0)
    training_s: float = Field(60, ge=0)
    # Coherent optics take minutes to lock.
    built_in_overrides = ({"domain": Domain.SCALE_ACROSS, "training_s": 240.0},)


class LinkDown(Detector[Settings]):
    name, settings_type = "link_down", Settings
    family, rank = "link", 4
    implies = replace(CABLE_FAULT, downs_links=True)
    needs = (LINK_STATE,)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        outages, fabric = scene.view(Outages), scene.fabric
        rows = outages.rows
        if not len(rows):
            return
        peers, training_s = fabric.peer[rows], self.tuned("training_s", scene, rows)
        due = scene.last("down_for_s")[rows] >= np.maximum(self.tuned("lasting_s", scene, rows), 1e-3)
        due &= scene.last("enabled_for_s")[rows] >= training_s
        due &= ~((peers != NONE) & (scene.last("enabled_for_s")[peers] < training_s))
        # Only the far end can say whether an operator shut the link, or its whole device died.
        settled = [row for row in rows[due].tolist() if self._far_end_is_known(scene, row, outages.since(row))]
        cables = grouped(settled, lambda row: row if scene.peer(row) == NONE else min(row, scene.peer(row)))
        first_ends = [min(both, key=lambda row: (outages.since(row), fabric.endpoint(row))) for both in cables]
        for group in grouped(first_ends, lambda row: outages.cut_off_device(row) or row):
            device = outages.cut_off_device(group[0])
            group = sorted(
                next((end for end in ends(scene, [row]) if fabric.node_of(end) is device), row) for row in group
            )
            places = ends(scene, group)
            yield Fault(
                group[0],
                min(outages.since(end) for end in places),
                max(scene.sampled_at(end) for end in places),
                critical=any(scene.value("was_up", end) == 1 for end in places),
                account=partial(_account, scene, group),
                also_at=places,
                explains=link_symptoms(scene, places),
            )

    @staticmethod
    def _far_end_is_known(scene: Scene, row: int, since: float) -> bool:
        peer = scene.peer(row)
        if peer == NONE or not scene.fabric.monitored[scene.fabric.owner[peer]]:
            return True
        return scene.sampled_at(peer) > since + scene.interval(row) or scene.fabric.owner[peer] in scene.silent

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        both = ends(scene, [place])
        over = [end for end in both if scene.value("oper_up", end) == 1 or scene.value("admin_up", end) == 0]
        if scene.fabric.planned[place] == NONE:  # it has been taken out of the plan
            over += [end for end in both if scene.value("was_up", end) == 0]
        return max(map(scene.sampled_at, over), default=None)


def _account(scene: Scene, group: list[int]) -> Account:
    row = group[0]
    here, there = scene.name(row), scene.name(scene.peer(row))
    was_up = any(scene.value("was_up", end) == 1 for end in ends(scene, [row]))
    evidence = {"was_up": was_up, **optical_evidence(scene, row)}
    if len(group) > 1:
        device = scene.fabric.node_of(row).name
        action = f"Check the adapters, driver and power of {device}: so many cables do not fail at once."
        return Account(
            f"All {len(group)} links of {device} are down, though it still reports.",
            action,
            evidence,
            affected=group,
            faulty=group,
        )
    summary = f"The link from {here} to {there} " + ("is down." if was_up else "is in the plan, but has not come up.")
    action = (
        f"Check that the cable is plugged in at {here} and at {there}, and reseat it. If it stays down, replace it."
    )
    return Account(summary, action, evidence)
