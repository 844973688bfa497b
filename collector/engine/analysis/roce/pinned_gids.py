"""GID indexes rightly differ, so a port's table is judged only at the index that NCCL_IB_GID_INDEX pins."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from collector.engine.analysis.like_hosts import like_hosts
from collector.engine.analysis.odd_settings import SettingComparison
from collector.engine.analysis.roce.ports import alike_rows, codes_of, ports_in_use, used_by_nccl
from collector.engine.analysis.wrong_settings import WrongSetting
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints
from collector.model.device_settings import Alike
from collector.model.roce_values import ADDRESS_KINDS, EMPTY_SLOT, LINK_LOCAL, GidTable

_WORST_FIRST = [f"{address}/{version}" for version in ("v1", "v2") for address in ADDRESS_KINDS]
_UNPIN = "remove `NCCL_IB_GID_INDEX` from nccl.conf and the jobs' environment, if NCCL is 2.21 or later"


def check_pinned_gids(scene: Scene, compared: Mapping[str, SettingComparison]) -> Iterator[WrongSetting]:
    fabric = scene.fabric
    if "gids" not in fabric.settings or "nccl_gid_index" not in fabric.settings:
        return
    rows = np.flatnonzero(ports_in_use(scene))
    rows = rows[(codes_of(scene, "gids", rows) > 0) & (codes_of(scene, "nccl_gid_index", rows) > 0)]
    rows = rows[used_by_nccl(scene, rows)]
    # A port without a cable keeps its link-local GIDs, and NCCL passes it over.
    is_meant = (scene.last("oper_up")[rows] == 1) | (codes_of(scene, "nccl_adapters", rows) > 0)
    is_bare = fabric.setting_is("gid_address", LINK_LOCAL)[rows]
    rows = rows[is_meant | ~is_bare | is_bare.all()]
    if "gid_address" in compared:
        rows = rows[~compared["gid_address"].is_wrong[rows]]
    for fleet in alike_rows(rows, like_hosts(scene, Alike.PLATFORM)[fabric.owner[rows]]):
        yield from _check_fleet(scene, fleet)


def _check_fleet(scene: Scene, rows: Ints) -> Iterator[WrongSetting]:
    """Whatever most ports have at their index is what the others must talk to, be it link-local or RoCE v1."""
    fabric, pinned, votes = scene.fabric, [], Counter[str]()
    for same in alike_rows(rows, codes_of(scene, "gids", rows), codes_of(scene, "nccl_gid_index", rows)):
        text, pin = (fabric.setting_text(int(same[0]), name) for name in ("gids", "nccl_gid_index"))
        table = GidTable.of_text(text)
        if pin.isascii() and pin.isdecimal() and (kind := table.at(int(pin))):
            pinned.append((same, table, int(pin), kind))
            votes[kind] += len(same)
    usual = max(reversed(_WORST_FIRST), key=votes.__getitem__)
    for same, table, index, kind in pinned:
        if kind == usual:
            continue
        offered = [each for each in reversed(_WORST_FIRST) if each in table.kinds.values()]
        wanted = usual if votes[usual] or not offered else offered[0]
        there = next((at for at, each in sorted(table.kinds.items()) if each == wanted), None)
        reason = "NCCL_IB_GID_INDEX pins that index"
        reason += f". Other ports have {usual} there" if votes[usual] else ""
        reason += f". Its own {wanted} GID is at index {there}" if there is not None else f". It has no {wanted} GID"
        remedy = _UNPIN + "; or rebuild the table with `ip link set dev {netdev} down && ip link set dev {netdev} up`"
        if there is None:
            remedy = "give the port its address back, with `ip addr add ADDRESS/LENGTH dev {netdev}`"
        found = f"with {'nothing' if kind == EMPTY_SLOT else kind} at index {index}"
        evidence = {"pinned_index": index} | ({} if there is None else {"right_index": there})
        for row in same.tolist():
            yield WrongSetting(row, "gids", found, f"{wanted} at index {index}", reason, remedy, evidence=evidence)
