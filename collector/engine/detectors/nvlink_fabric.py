"""A host's GPUs have lost NVLinks, their switches, their fabric manager, or their place in the fabric."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.comparison import FEWEST_ALIKE, majority
from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.fleet_wide import as_fleet_wide, no_worse_than_most
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.nvlink_signs import (
    CAUSES,
    CLIQUE,
    FABRIC_MANAGER,
    LINK,
    NOT_REGISTERED,
    SWITCH,
    UNKNOWN,
    HostNvlink,
    NvlinkSign,
)
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import KERNEL_LOG, Need, Remedies
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import DOMAIN_CODES, Hold, Tuning
from collector.model import gap_remedies
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints
from collector.model.catalogue import Domain
from collector.model.device_settings import nvlink
from collector.model.device_settings.nvlink import ServiceState
from collector.model.facts import DeviceFacts
from collector.model.log_events import GPU_DRIVER_LOADED, SXID_FATAL, XID_NVLINK
from collector.model.wording import plural, some_of

_RESET = (
    "Drain the host, save `nvidia-bug-report.sh`'s report, and run `systemctl stop nvidia-fabricmanager; nvidia-smi -r;"
    " systemctl start nvidia-fabricmanager`, or reboot it."
)
_ACTIONS = {
    FABRIC_MANAGER: "Read `journalctl -u nvidia-fabricmanager`. Install its package in the very version of the driver,"
    " and run `systemctl enable --now nvidia-fabricmanager`. In an NVLink rack, it runs on the switches.",
    SWITCH: f"{_RESET} If it returns, have the NVSwitch board replaced, or in a rack check the switch trays.",
    LINK: f"{_RESET} Then check `nvidia-smi nvlink -s`. If it returns, have the GPU or its tray reseated or replaced.",
    NOT_REGISTERED: f"Check `systemctl status nvidia-fabricmanager`, or in a rack the partition. {_RESET}",
    CLIQUE: "Put the host's GPUs into the partition of the others, in the rack's NVLink controller, and reset them with"
    " `nvidia-smi -r`. Where `nvidia-imex-ctl -N` shows a node that is not ready, compare its driver and its"
    " nodes_config.cfg with the others', and there run `systemctl restart nvidia-imex`.",
    UNKNOWN: f"Read the Fabric section of `nvidia-smi -q`, and the fabric manager's log. {_RESET}",
}
_MOST_SPELLED_OUT = 3
_Signs = dict[int, list[NvlinkSign]]  # by device


class Settings(Tuning):
    hold_s: Hold = 60
    # GPUs register, and train their links, in the minutes after a boot.
    lasting_s: float = Field(180, ge=0)
    recent_s: float = Field(540, gt=0)


class NvlinkGrounds(Grounds):
    line: str | None = None  # of the kernel's log, where that showed the fault


def _states(scene: Scene, *names: str) -> Bools:
    return np.asarray(np.logical_or.reduce([scene.fabric.setting_column(name).codes > 0 for name in names]))


def _has_no_nvlink(scene: Scene) -> Bools:
    fabric = scene.fabric
    has_links = scene.device_sum(np.flatnonzero(fabric.domain == DOMAIN_CODES[Domain.SCALE_UP])) > 0
    return np.asarray(~(has_links | _states(scene, "gpus", *nvlink.ROWS)) | (fabric.role > HOST))


class NvlinkFabric(Detector[Settings]):
    name, settings_type = "nvlink_fabric", Settings
    groups = True
    period_s = 10.0
    implies = Implications(drains_host=True)
    needs = (
        Need(
            "the GPUs' fabric state",
            lambda scene: _states(scene, "nvlink_registration"),
            Remedies(gap_remedies.NVML),
        ).unless(_has_no_nvlink),
        KERNEL_LOG.unless(_has_no_nvlink),
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._facts_version = 0
        self._read: dict[int, DeviceFacts] = {}
        self._hosts: dict[int, HostNvlink] = {}
        self._signs: _Signs = {}
        self._since: dict[int, float] = {}

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        if self._facts_version != scene.fabric.facts_version:
            self._follow(scene)
        if not (self._signs or self._since):
            return
        showing = {
            device: kept for device, signs in self._signs.items() if (kept := self._showing(scene, device, signs))
        }
        self._since = {device: self._since.get(device) or float(scene.fabric.time[device]) for device in showing}
        due = [device for device, signs in showing.items() if self._is_due(scene, device, signs)]
        due.sort(key=lambda device: (device_place(device) not in self.alerted, scene.fabric.nodes[device].name))
        shared = self._fleet_wide(scene, showing)

        def fault_of(device: int) -> Hashable:
            sign = showing[device][0]
            return sign.cause, None if device in shared else sign.shared_by or device

        for devices in grouped(sorted(due, key=lambda device: device not in shared), fault_of):
            places, signs = list(map(device_place, devices)), [sign for device in devices for sign in showing[device]]
            yield Fault(
                places[0],
                min(
                    *(self._since[device] for device in devices),
                    *(each.event.time for each in signs if each.event),
                    np.inf,
                ),
                float(scene.fabric.time[devices].max()),
                critical=any(each.stops_jobs for each in signs),
                account=partial(_account, scene, devices, showing[devices[0]], devices[0] in shared),
                also_at=places,
                extent=partial(_nvlinks, scene, devices),
            )

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """That a line is old, or no longer stated, does not show that its GPU was reset."""
        device = device_place(place)
        if NvlinkGrounds(alert).line:
            can_tell = (device in self._hosts and self._hosts[device].is_read) or _has_restarted(scene, alert, device)
        else:
            can_tell = bool(_states(scene, "nvlinks_up", "nvlink_registration")[device])
        return float(scene.fabric.time[device]) if can_tell else None

    def _fleet_wide(self, scene: Scene, showing: _Signs) -> set[int]:
        """Of the hosts whose jobs can run. A fatal error is always a host's own."""
        could_tell, shared = _states(scene, *nvlink.ROWS), set[int]()
        working = (device for device, signs in showing.items() if not any(each.stops_jobs for each in signs))
        for same in grouped(working, lambda device: tuple(each.text for each in showing[device])):
            shared.update(np.flatnonzero(no_worse_than_most(scene, same, could_tell)).tolist())
        return shared

    def _follow(self, scene: Scene) -> None:
        facts, self._facts_version = scene.fabric.facts, scene.fabric.facts_version
        hosts = {device: host for device, host in self._hosts.items() if facts.get(device) is self._read[device]}
        hosts |= {
            device: HostNvlink(each)
            for device, each in facts.items()
            if each is not self._read.get(device) and _says_anything(each)
        }
        if hosts != self._hosts:
            signs = {device: list(host.signs) for device, host in hosts.items() if host.signs}
            for device, sign in (
                *_short_of_like_hosts(hosts),
                *_alone_in_a_clique(hosts),
                *_alone_without_manager(hosts),
            ):
                signs.setdefault(device, []).append(sign)
            self._signs = {
                device: sorted(each, key=lambda sign: CAUSES.index(sign.cause)) for device, each in signs.items()
            }
        self._hosts, self._read = hosts, dict(facts)

    def _showing(self, scene: Scene, device: int, signs: list[NvlinkSign]) -> list[NvlinkSign]:
        if scene.is_snapshot:
            return signs
        if not scene.fresh[device]:
            return []
        oldest, rows = scene.fabric.time[device] - self.settings.recent_s, _nvlinks(scene, [device])
        if self._hosts[device].is_read and all(each.event for each in signs):  # NVML has since shown all to be well
            signs = [each for each in signs if each.event and each.event.time > oldest]
        # A link that was seen to go down is a `link_down`, which names it.
        went_down = ((scene.last("was_up")[rows] == 1) & (scene.last("oper_up")[rows] == 0)).any()
        is_alerted = device_place(device) in self.alerted
        return [] if went_down and not is_alerted and all(each.is_count for each in signs) else signs

    def _is_due(self, scene: Scene, device: int, signs: list[NvlinkSign]) -> bool:
        if scene.is_snapshot or device_place(device) in self.alerted or any(each.event for each in signs):
            return True
        return bool(scene.fabric.time[device] - self._since[device] >= self.settings.lasting_s)


def _has_restarted(scene: Scene, alert: Alert, device: int) -> bool:
    """The GPU driver was loaded since the alert began, as at every boot."""
    events = scene.fabric.facts.get(device, DeviceFacts()).events or ()
    return any(each.kind == GPU_DRIVER_LOADED and each.time > alert.started_at for each in events)


def _says_anything(facts: DeviceFacts) -> bool:
    has_error = any(each.kind in (XID_NVLINK, SXID_FATAL) for each in facts.events or ())
    return has_error or any(("", name) in facts.settings for name in nvlink.ROWS)


def _short_of_like_hosts(hosts: dict[int, HostNvlink]) -> Iterator[tuple[int, NvlinkSign]]:
    """For a board that is not known, all of whose GPUs lack as many links."""
    whole = [device for device, host in hosts.items() if host.links and not any(each.is_count for each in host.signs)]
    for devices in grouped(whole, lambda device: (hosts[device].model, len(hosts[device].links))):
        most = {device: max(hosts[device].links.values()) for device in devices}
        if (usual := _of_nearly_all(most)) is not None:
            short = (device for device, count in most.items() if count < usual)
            yield from ((device, sign) for device in short for sign in hosts[device].short_of(usual))


def _alone_in_a_clique(hosts: dict[int, HostNvlink]) -> Iterator[tuple[int, NvlinkSign]]:
    """A rack may be cut into partitions, so only a single host beside one that has all the others is odd."""
    for devices in grouped(
        (device for device, host in hosts.items() if host.clique), lambda device: hosts[device].cluster
    ):
        cliques = Counter(hosts[device].clique for device in devices).most_common()
        if len(devices) >= FEWEST_ALIKE and len(cliques) == 2 and cliques[1][1] == 1:
            (usual, count), (odd, _) = cliques
            text = f"the GPUs are in clique {odd}, while the {count} other hosts of their cluster are in {usual}"
            yield next(device for device in devices if hosts[device].clique == odd), NvlinkSign(CLIQUE, text, False)


def _alone_without_manager(hosts: dict[int, HostNvlink]) -> Iterator[tuple[int, NvlinkSign]]:
    """Where nothing says whether a host has NVSwitches, the others show that it needs one."""
    states = {device: state for device, host in hosts.items() if (state := host.manager_state())}
    if states and _of_nearly_all({device: int(state == ServiceState.RUNNING) for device, state in states.items()}):
        sign = NvlinkSign(FABRIC_MANAGER, "the fabric manager is not running, unlike on the other hosts", False)
        yield from ((device, sign) for device, state in states.items() if state == ServiceState.STOPPED)


def _of_nearly_all(values: dict[int, int]) -> int | None:
    votes = majority(np.array(list(values.values())))
    return int(votes.usual[0]) if votes.is_clear[0] else None


def _nvlinks(scene: Scene, devices: list[int]) -> Ints:
    rows = np.concatenate([scene.fabric.nodes[device].declared_rows for device in devices])
    return scene.fabric.with_peers(rows[scene.fabric.domain[rows] == DOMAIN_CODES[Domain.SCALE_UP]])


def _account(scene: Scene, devices: list[int], signs: list[NvlinkSign], is_fleet_wide: bool) -> Account:
    names, places = [scene.fabric.nodes[device].name for device in devices], list(map(device_place, devices))
    summary = f"On {names[0]}, {'. Also, '.join(each.text for each in signs[:_MOST_SPELLED_OUT])}."
    if len(names) > 1:
        summary += f" The same goes for {plural(len(names) - 1, 'other host')}: {some_of(names[1:], 6)}."
    stated = {
        name: text for name in ("gpu_model", *nvlink.ROWS) if (text := scene.fabric.setting_text(places[0], name))
    }
    evidence = {"devices": len(names), "line": signs[0].event.text if signs[0].event else None, **stated}
    account = Account(summary, _ACTIONS[signs[0].cause], evidence, signs[0].cause, affected=places, faulty=places)
    return as_fleet_wide(account, is_fleet_wide)
