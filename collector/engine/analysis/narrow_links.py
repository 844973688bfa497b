"""The PCIe links that carry less than their adapters' ports could send."""

import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from collector.engine.analysis.comparison import groups, majority, numbered
from collector.engine.analysis.fault import grouped
from collector.engine.analysis.fleet_wide import no_worse_than_most
from collector.engine.analysis.like_hosts import is_spare_function, like_hosts
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.analysis.together import SEVERAL
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.model.pcie import PcieLink, card_of, pcie_link

_LOGGED_BRIDGE = re.compile(r" at ([0-9a-f:]{10,11}\.[0-7])")
_OF_A_PATH = (
    "pci_address",
    "pcie_link",
    "pcie_link_at",
    "pcie_link_best",
    "pcie_capability",
    "pcie_at_boot",
    "pcie_bridges",
)
_FASTEST_ROOT = PcieLink(32, 16)  # an adapter that can do more has the rest for its GPU, or for a second slot


class Narrowing(Enum):
    MISTRAINED = auto()  # both ends can do more
    UNLIKE_OTHERS = auto()
    SLOT = auto()  # the upper end can do no more
    UNEXPLAINED = auto()  # the upper end was not read


class PciePath(NamedTuple):
    row: int
    address: str
    link: PcieLink  # the narrowest
    at: str  # the address of its upper end, or of its lower where only that is known
    best: PcieLink | None  # that its two ends allow
    capability: PcieLink  # of the adapter; the link itself where it was not read
    is_capability_read: bool = True

    @property
    def card(self) -> str:
        return card_of(self.address) or self.address

    @property
    def place(self) -> str:
        """The same for all ports behind the narrowest link."""
        return self.card if self.at == self.address else self.at


class NarrowLink(NamedTuple):
    paths: list[PciePath]  # of all ports behind it
    why: Narrowing
    target: PcieLink
    ports_gbps: float  # 0 where it is not known


class CommonNarrowing(NamedTuple):
    """Links of many hosts that are narrow in one way, which has one cause."""

    links: list[NarrowLink]
    rows: list[int]
    is_fleet_wide: bool


class LinkVerdicts(NamedTuple):
    narrow: list[NarrowLink]  # each a fault of its own
    common: list[CommonNarrowing]
    is_read: Bools  # by port
    is_in_doubt: Bools  # by port: only its speed would tell


def judge_links(scene: Scene) -> LinkVerdicts:
    """Ask through `remembered`."""
    fabric = scene.fabric
    verdicts = LinkVerdicts([], [], np.zeros(len(fabric.owner), bool), np.zeros(len(fabric.owner), bool))
    rows, known, which = _distinct_paths(scene)
    if not len(rows):
        return verdicts
    verdicts.is_read[rows] = True
    links = sorted({each.link for each in known}, key=lambda each: each.gbps)
    figures = [(each.link.gbps, (each.best or each.link).gbps, _most_gbps(each.capability)) for each in known]
    gbps, best_gbps, most_gbps = np.array(figures)[which].T
    host, rank = fabric.owner[rows], np.array([links.index(each.link) for each in known])[which]
    like = like_hosts(scene)[host]
    slot = numbered((each.address, each.is_capability_read and each.capability) for each in known)[which]
    votes = majority(rank, like, slot)
    has_usual = votes.is_clear & (like != NONE)
    is_odd = has_usual & (rank < votes.usual)
    # Another generation of server has slower slots throughout.
    card = numbered(each.card for each in known)[which]
    cards = np.bincount(host[np.unique(groups(host, card), return_index=True)[1]])[host]
    is_older = (cards > 1) & (np.bincount(host, ~is_odd)[host] == 0)
    has_usual &= ~(is_older & np.array([each.best is not None for each in known])[which])
    is_enough = gbps >= scene.last("speed_gbps")[rows]
    verdicts.is_in_doubt[rows] = ~(np.array([each.is_capability_read for each in known])[which] | has_usual | is_enough)
    is_short = (gbps < best_gbps) | is_odd | ((gbps < most_gbps) & ~is_enough)
    for same in grouped(np.flatnonzero(is_short).tolist(), lambda at: (host[at], known[which[at]].place)):
        behind = [known[which[at]]._replace(row=int(rows[at])) for at in same]
        _judge(scene, behind, links[votes.usual[same[0]]] if has_usual[same[0]] else None, verdicts)
    return _with_common(scene, verdicts) if verdicts.narrow else verdicts


def _with_common(scene: Scene, verdicts: LinkVerdicts) -> LinkVerdicts:
    own, could_tell = [], scene.device_sum(np.flatnonzero(states_link(scene))) > 0
    for same in grouped(verdicts.narrow, lambda each: (each.why, each.paths[0].link, each.target)):
        hosts = scene.fabric.owner[[each.paths[0].row for each in same]]
        is_shared = no_worse_than_most(scene, hosts, could_tell, same[0].why is not Narrowing.MISTRAINED)[hosts]
        for is_fleet_wide in (True, False):
            at = np.flatnonzero(is_shared == is_fleet_wide)
            links = [same[each] for each in at.tolist()]
            if len(np.unique(hosts[at])) >= (1 if is_fleet_wide else SEVERAL):
                rows = [path.row for link in links for path in link.paths]
                verdicts.common.append(CommonNarrowing(links, rows, is_fleet_wide))
            else:
                own += links
    return verdicts._replace(narrow=own)


def _distinct_paths(scene: Scene) -> tuple[Ints, list[PciePath], Ints]:
    """The rows that state a path, the few paths that a fleet has, and which of them each row has."""
    fabric = scene.fabric
    rows = np.flatnonzero(states_link(scene) & ~is_spare_function(scene))
    if not len(rows):
        return rows, [], rows
    codes = [fabric.setting_column(name).codes[rows] for name in _OF_A_PATH]
    unaddressed = np.where(fabric.setting_column("pci_address").codes[rows] > 0, NONE, rows)
    _, first, which = np.unique(groups(unaddressed, *codes), return_index=True, return_inverse=True)
    paths = [_path(scene, row) for row in rows[first].tolist()]
    is_understood = np.array([each is not None for each in paths])
    kept = is_understood[which]
    return rows[kept], [each for each in paths if each], (is_understood.cumsum() - 1)[which[kept]]


def states_link(scene: Scene) -> Bools:
    """By port."""
    link, logged = map(scene.fabric.setting_column, ("pcie_link", "pcie_at_boot"))
    return np.asarray(((link.codes > 0) | (logged.codes > 0)) & (scene.fabric.position != NONE))


def _most_gbps(capability: PcieLink) -> float:
    return min(capability.gbps, _FASTEST_ROOT.gbps)


def logged_bridge(scene: Scene, row: int) -> str:
    found = _LOGGED_BRIDGE.search(scene.fabric.setting_text(row, "pcie_at_boot"))
    return found[1] if found else ""


def address_of(scene: Scene, row: int) -> str:
    """The port's own name where no address is known."""
    return scene.fabric.setting_text(row, "pci_address") or scene.fabric.port_names[row]


def _path(scene: Scene, row: int) -> PciePath | None:
    """The kernel's line is from the last boot, so it counts only for the part of the path that was not read since."""
    text, address = scene.fabric.setting_text, address_of(scene, row)
    link, capability = pcie_link(text(row, "pcie_link")), pcie_link(text(row, "pcie_capability"))
    limit, _, whole = text(row, "pcie_at_boot").partition("capable of")
    logged = None if link and text(row, "pcie_bridges") else pcie_link(limit)
    if logged and (not link or link.gbps >= (capability or link).gbps > logged.gbps):
        return PciePath(row, address, logged, logged_bridge(scene, row) or address, None, pcie_link(whole) or logged)
    if not link:
        return None
    at, best = text(row, "pcie_link_at") or address, pcie_link(text(row, "pcie_link_best"))
    return PciePath(row, address, link, at, best, capability or link, bool(capability))


def _judge(scene: Scene, behind: list[PciePath], usual: PcieLink | None, verdicts: LinkVerdicts) -> None:
    """A port that is down costs nothing, and its speed is a placeholder."""
    paths = [
        each for each in behind if scene.value("oper_up", each.row) != 0 and not is_outside_fabric(scene, each.row)
    ]
    if not paths:
        verdicts.is_read[[each.row for each in behind]] = False
        return
    row, _, link, _, best, capability, _ = paths[0]
    speeds = np.nan_to_num([scene.value("speed_gbps", each.row) for each in paths])
    is_guest = scene.fabric.setting_text(row, "platform") == "virtual_machine"  # whose bridges are made up
    if best and link.gbps < best.gbps and not is_guest:
        why, target = Narrowing.MISTRAINED, best
    elif usual and link.gbps < usual.gbps:
        why, target = Narrowing.UNLIKE_OTHERS, usual
    elif is_guest or link.gbps >= _most_gbps(capability):
        return
    else:
        why, target = Narrowing.SLOT if best else Narrowing.UNEXPLAINED, capability
    if why in (Narrowing.MISTRAINED, Narrowing.UNLIKE_OTHERS):
        cards = {each.card: (each.capability if each.is_capability_read else target).gbps for each in paths}
        is_narrow = link.gbps < (speeds.sum() if speeds.all() else sum(cards.values()))
    elif speeds.any():
        # It may be built so, and servers are often built to fill one port of a card at a time.
        is_narrow = link.gbps * int(scene.fabric.setting_text(row, "pcie_slots") or 1) < speeds.max()
    else:
        # Many adapters serve slower ports than they could, from a slot of an earlier generation.
        least_share = 0.25 if best else 0.5 if usual else 1
        is_narrow = link.gbps < least_share * _most_gbps(capability)
        verdicts.is_in_doubt[[each.row for each in paths]] = not is_narrow
    if is_narrow:
        verdicts.narrow.append(NarrowLink(paths, why, target, float(speeds.sum())))
