"""A host's kernel says that one of its adapters has failed."""

import math
import shlex
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.fleet_wide import as_fleet_wide, no_worse_than_most
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.logged_faults import LoggedFault, by_card, logged_faults, root_of
from collector.engine.analysis.together import SEVERAL
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import KERNEL_LOG
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model import log_events as kinds
from collector.model.alert import Alert
from collector.model.facts import DeviceFacts
from collector.model.lateness import overdue_after
from collector.model.wording import plural, some_of
from collector.topology.names import natural_order

_WORKING = 0.001  # of a link's speed; the kernel's own chatter is far less
_SILENT_S, _SILENT_SAMPLES = 60.0, 3  # for which an adapter must send nothing to bear out an old line

# On several hosts these come from how they are built, or from what was installed. Others may be chance.
_BY_DESIGN = (kinds.MODULE_UNPOWERED, kinds.PROBE_FAILED)
_MOST_NAMED = 6


class _FaultWording(NamedTuple):
    cause: str | None
    text: str  # follows the adapter's name
    action: str


_WORDINGS = {
    kinds.FIRMWARE_FATAL: _FaultWording(
        "firmware",
        "has a firmware fault",
        "Save the kernel log for the vendor, then reset the adapter or reboot the host."
        " If it returns, update the firmware, and then replace the adapter.",
    ),
    kinds.ADAPTER_UNREACHABLE: _FaultWording(
        "firmware",
        "has stopped answering on the PCIe bus",
        "Save the kernel log and power-cycle the host. If it returns, reseat the adapter, and then replace it.",
    ),
    kinds.PROBE_FAILED: _FaultWording(
        "driver",
        "never came up, since its driver failed to start it",
        "Read the lines before this one with `journalctl -k -b | grep {address}`, and power-cycle the host."
        " If it fails again, install the firmware and driver that like hosts run, and then replace the adapter.",
    ),
    kinds.ADAPTER_HOT: _FaultWording(
        "temperature",
        "is too hot",
        "Check the host's fans, its air intake and the adapter's heat sink. Reboot the host if the adapter has"
        " shut itself down.",
    ),
    kinds.MODULE_HOT: _FaultWording(
        "temperature",
        "has shut down its module, which is too hot",
        "Check the airflow over the module, and reseat it once it has cooled. If it happens again, replace it.",
    ),
    kinds.MODULE_UNPOWERED: _FaultWording(
        "power",
        "has too little power for its module",
        "Read the slot's power limit with `lspci -vv -s {address}`. Connect the adapter's auxiliary power, move it to"
        " a slot that gives more, or use a module that draws less.",
    ),
    kinds.MODULE_REFUSED: _FaultWording(
        None, "cannot use its cable or module", "Reseat the cable or module. If the line returns, replace it."
    ),
}


class AdapterGrounds(Grounds):
    address: str | None = None


class _FailedCard(NamedTuple):
    device: int
    place: int
    rows: list[int]
    faults: list[LoggedFault]
    is_lost: bool


class Settings(Tuning):
    hold_s: Hold = 60
    recent_s: float = Field(540, gt=0)


class AdapterFault(Detector[Settings]):
    name, settings_type = "adapter_fault", Settings
    groups = True
    implies = Implications(fails_cable=True, drains_host=True, downs_links=True)
    needs = (KERNEL_LOG,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._version, self._read = -1, dict[int, DeviceFacts]()
        self._faults: dict[int, list[LoggedFault]] = {}  # by device, for those that have any
        # By device and line, since when its port has sent nothing; None once it has worked again.
        self._silent_since: dict[tuple[int, str], float | None] = {}

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        if scene.fabric.facts_version != self._version:
            self._version = scene.fabric.facts_version
            self._follow(scene.fabric.facts)
        for same in grouped(self._failed_cards(scene), lambda card: root_of(card.faults).first.kind):
            same.sort(key=lambda card: card.place not in self.alerted)
            is_shared = no_worse_than_most(scene, [card.device for card in same], scene.fabric.reads_log)
            if shared := [card for card in same if is_shared[card.device]]:
                yield _fault(scene, shared, is_fleet_wide=True)
            own = [card for card in same if not is_shared[card.device]]
            is_one = len({card.device for card in own}) >= SEVERAL and root_of(own[0].faults).first.kind in _BY_DESIGN
            yield from (_fault(scene, cards) for cards in ([own] if is_one else [[card] for card in own]))

    def _failed_cards(self, scene: Scene) -> Iterator[_FailedCard]:
        for device, faults in self._faults.items():
            places = {each: _place(scene, device, each) for each in faults}
            cards = by_card(each for each in faults if self._holds(scene, device, places[each], each))
            for card in cards:
                root, rows = root_of(card), list(dict.fromkeys(places[each] for each in card if places[each] > NONE))
                # A port's own name goes before a bare address.
                rows.sort(key=lambda row: (row not in self.alerted, ":" in scene.fabric.port_names[row]))
                place = rows[0] if rows else device_place(device)
                is_lost = (
                    root.recovered_at is None
                    and not _is_working(scene, place)
                    and not _is_only_warm(scene, place, card)
                )
                yield _FailedCard(device, place, rows, card, is_lost)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """That the line is no longer stated proves nothing: the kernel overwrites its log."""
        fabric = scene.fabric
        node = fabric.nodes[fabric.device_at(place)]
        time, events = float(fabric.time[node.index]), fabric.facts.get(node.index, DeviceFacts()).events or ()
        address = AdapterGrounds(alert).address
        own = (each for each in events if each.address == address or (each.port and each.port == alert.port))
        has_spoken = any(each.time >= alert.started_at - 1 for each in own)
        enabled_for_s = scene.last("enabled_for_s")[[place] if place > NONE else node.declared_rows]
        has_restarted = len(enabled_for_s) and (time - enabled_for_s > alert.detected_at).all()
        return time if has_spoken or has_restarted or _is_working(scene, place) else None

    def _follow(self, facts: dict[int, DeviceFacts]) -> None:
        changed = {index: each for index, each in facts.items() if each is not self._read.get(index)}
        faults = self._faults | {index: logged_faults(each.events or ()) for index, each in changed.items()}
        self._read, self._faults = dict(facts), {at: each for at, each in faults.items() if each and at in facts}
        lines = {(device, each.last.id) for device, faults in self._faults.items() for each in faults}
        # A log that cannot be read for a moment takes nothing back.
        self._silent_since = {
            key: since
            for key, since in self._silent_since.items()
            if key in lines or not (key[0] in facts and facts[key[0]].events)
        }

    def _holds(self, scene: Scene, device: int, place: int, fault: LoggedFault) -> bool:
        if scene.is_snapshot:
            return fault.recovered_at is None
        time, kind, row = float(scene.fabric.time[device]), fault.first.kind, max(place, NONE)
        is_recent = time - fault.last.time < (
            self.settings.recent_s if row == NONE else self.tuned("recent_s", scene, row)
        )
        if fault.recovered_at is not None:  # even one that was over by the next sample has ended jobs
            return bool(is_recent and time - fault.recovered_at <= 2 * overdue_after(scene.interval(place)))
        key = (device, fault.last.id)
        silent_since = self._silent_since.setdefault(key, time)
        if kind in kinds.MODULE_FAULTS or kind == kinds.ADAPTER_HOT:
            is_over = scene.value("oper_up", row) == 1
        elif place in self.alerted:  # by the average, since a job pauses between its bursts
            is_over = bool(row != NONE and scene.average("tx_utilization", row) > _WORKING)
        else:
            is_over = scene.value("tx_utilization", row) > 0
        if is_recent or silent_since is None:
            return bool(is_recent)
        if is_over:
            self._silent_since[key] = None
            return False
        if kind == kinds.PROBE_FAILED and math.isnan(scene.value("oper_up", row)):
            return True
        # A hung adapter says no more, so only a sign of life ends its fault, however old the line is.
        return place in self.alerted or time - silent_since >= max(_SILENT_S, _SILENT_SAMPLES * scene.interval(place))


def _fault(scene: Scene, cards: list[_FailedCard], is_fleet_wide: bool = False) -> Fault:
    """Where no host has ever had the port up, no job can have been using it."""
    rows = [row for card in cards for row in card.rows]
    lost = (card for card in cards if card.is_lost)
    critical = any(not is_fleet_wide or scene.value("was_up", max(card.place, NONE)) == 1 for card in lost)
    since = min(each.first.time for card in cards for each in card.faults)
    seen_at = float(scene.fabric.time[[card.device for card in cards]].max())
    places = rows if len(cards) == 1 else [place for card in cards for place in card.rows or [card.place]]
    account = partial(_account_of_all, scene, cards, places, is_fleet_wide)
    return Fault(cards[0].place, since, seen_at, critical, account, places, partial(ends, scene, rows))


def _account_of_all(scene: Scene, cards: list[_FailedCard], places: list[int], is_fleet_wide: bool) -> Account:
    account = _account(scene, cards[0].place, cards[0].faults)
    if len(cards) > 1:
        hosts = sorted({scene.fabric.nodes[card.device].name for card in cards}, key=natural_order)
        account.summary += f" The same goes for {plural(len(cards) - 1, 'other adapter')}."
        account.summary += f" The hosts are {some_of(hosts, _MOST_NAMED)}."
        account.evidence["devices"] = len(hosts)
    account.affected = account.faulty = places
    return as_fleet_wide(account, is_fleet_wide)


def _place(scene: Scene, device: int, fault: LoggedFault) -> int:
    row = scene.fabric.row(scene.fabric.nodes[device].name, fault.first.port) if fault.first.port else None
    return device_place(device) if row is None else row


def _is_working(scene: Scene, place: int) -> bool:
    return scene.value("tx_utilization", max(place, NONE)) > _WORKING


def _is_only_warm(scene: Scene, place: int, card: list[LoggedFault]) -> bool:
    return all(each.first.kind == kinds.ADAPTER_HOT for each in card) and scene.value("oper_up", max(place, NONE)) != 0


def _account(scene: Scene, place: int, card: list[LoggedFault]) -> Account:
    fault, fabric = root_of(card), scene.fabric
    event, wording, host = fault.first, _WORDINGS[fault.first.kind], fabric.nodes[fabric.device_at(place)]
    is_named = place > NONE and fabric.port_names[place] != event.address
    adapter = f"of {scene.name(place)}" if is_named else f"at {event.address or event.port} in {host.name}"
    state = " Its link is down." if scene.value("oper_up", max(place, NONE)) == 0 else ""
    if fault.recovered_at is not None:
        state = " The adapter has started again."
    summary = f'The adapter {adapter} {wording.text}.{state} The kernel wrote: "{event.text}"'
    evidence: dict[str, object] = {"event": event.kind, "address": event.address or None, "line": event.text}
    if (functions := len({each.first.address for each in card})) > 1:
        evidence["functions"] = functions
    events = fabric.facts[host.index].events or ()
    if wording.cause == "power":
        slot = (each.text for each in events if each.kind == kinds.SLOT_POWER_LOW and each.address == event.address)
        evidence["slot"] = next(slot, None)
    action = wording.action.format(address=shlex.quote(event.address or "ADDRESS"))
    return Account(summary, action, evidence, wording.cause)
