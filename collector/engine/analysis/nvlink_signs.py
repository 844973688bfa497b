"""What one host's settings and log say is wrong with its NVLink fabric."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from collector.model import log_events as kinds
from collector.model.by_gpu import gpu_ranges, values_by_gpu
from collector.model.device_settings.nvlink import NO_FABRIC, REGISTERED, FabricHealthSign, ServiceState
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent

FABRIC_MANAGER, NOT_REGISTERED, CLIQUE, LINK, SWITCH = "fabric_manager", "not_registered", "clique", "link", "switch"
UNKNOWN = "unknown"
CAUSES = (FABRIC_MANAGER, SWITCH, LINK, NOT_REGISTERED, CLIQUE, UNKNOWN)  # each can bring about those after it
_HEALTH_CAUSES: dict[str, str] = {
    FabricHealthSign.NO_MANAGER: FABRIC_MANAGER,
    FabricHealthSign.FEW_LINKS: LINK,
    FabricHealthSign.DEGRADED: LINK,
    FabricHealthSign.BAD_ROUTE: SWITCH,
    FabricHealthSign.RECOVERING: SWITCH,
    FabricHealthSign.NO_PARTITION: CLIQUE,
    FabricHealthSign.MISCONFIGURED: UNKNOWN,
    FabricHealthSign.UNHEALTHY: UNKNOWN,
}
_FELL_OFF_THE_BUS = 79
_BEFORE_A_FALL_S, _AFTER_A_FALL_S = 10.0, 300.0  # in which the errors of its links are its symptoms
_FEWEST_COMPARED = 8  # older GPUs, with fewer links, are joined unevenly
_FEWEST_GPUS_WITH_SWITCHES = 8  # fewer may be joined directly, or lent to a virtual machine
_TRAY = re.compile(r"\bGB[23]00\b")  # its fabric manager runs on the rack's switches
_CARD = re.compile(r"(?i)PCIe|\bNVL\b|RTX|Quadro|TITAN|\b(?:A[134]0|L4|L40S?|T4)\b")  # which may have no bridge


class NvlinkBoard(NamedTuple):
    """A board whose GPUs meet in NVSwitches."""

    model: str  # a pattern for the GPU's name
    links: int  # of each GPU


_BOARDS = (
    NvlinkBoard(r"\bA100-SXM", 12),
    NvlinkBoard(r"\b(?:A800-SXM|H800\b)", 8),
    NvlinkBoard(r"\b(?:H100|H200|H20|B200|B300)\b", 18),
)


class NvlinkSign(NamedTuple):
    cause: str
    text: str  # follows "On gpu01,"
    stops_jobs: bool
    event: LogEvent | None = None  # then it counts until the GPUs are seen to be well
    is_count: bool = False  # of links, which says no more than the links' own states
    shared_by: str = ""  # hosts with the same word here have one fault between them


class HostNvlink:
    def __init__(self, facts: DeviceFacts) -> None:
        self._settings, self._events = facts.settings, kinds.since_gpu_driver_loaded(facts.events or ())
        self.model = self._stated("gpu_model")
        self._registration = self._by_gpu("nvlink_registration")
        partitioned = self._by_gpu("gpu_mig")
        self.links = {
            gpu: int(count)
            for gpu, count in self._by_gpu("nvlinks_up").items()
            if gpu not in partitioned and count.isdecimal() and (int(count) or not _CARD.search(self.model))
        }
        clusters, cliques = self._by_gpu("nvlink_cluster"), self._by_gpu("nvlink_clique")
        self._cliques = {gpu: (cluster, cliques.get(gpu, "")) for gpu, cluster in clusters.items()}
        self.cluster, self.clique = Counter(self._cliques.values()).most_common(1)[0][0] if clusters else ("", "")
        self._gpus = max(int(self._stated("gpus") or 0), len(self.links), len(self._registration))
        boards = (each for each in _BOARDS if re.search(each.model, self.model))
        self._board = (
            None if _CARD.search(self.model) or self._gpus < _FEWEST_GPUS_WITH_SWITCHES else next(boards, None)
        )
        self._falls = [
            each.time
            for each in self._events
            if each.kind == kinds.XID_GPU and kinds.xid_code(each) == _FELL_OFF_THE_BUS
        ]
        self.signs = [
            *self._of_manager(),
            *self._of_log(),
            *self.short_of(max(self._board.links if self._board else 0, *self.links.values(), 0)),
            *self._of_gpus(),
            *self._of_imex(),
        ]

    @property
    def is_read(self) -> bool:
        """Both its GPUs' links and their registration are known."""
        return bool(self._stated("nvlinks_up") and self._registration)

    def short_of(self, expected: int) -> Iterator[NvlinkSign]:
        short = {gpu: count for gpu, count in self.links.items() if count < expected}
        # On a mesh, the others lose their links to a GPU that has gone.
        if short and expected >= _FEWEST_COMPARED and not self._falls:
            text = _said_of(short, "{gpus} {have} {value} of " + f"{expected} NVLinks up")
            # A GPU has links to every switch.
            is_a_switch = len(short) == len(self.links) > 2 and len(set(short.values())) == 1 and all(short.values())
            yield NvlinkSign(
                SWITCH if is_a_switch else LINK,
                text,
                not all(short.values()),
                is_count=True,
                shared_by=self.cluster * is_a_switch,
            )

    def manager_state(self) -> str:
        """Empty where more is known of the host than that, since it is then judged by itself."""
        return "" if self.model or self._registration or self.links or self.signs else self._stated("fabric_manager")

    def _of_manager(self) -> Iterator[NvlinkSign]:
        state, reason = self._stated("fabric_manager"), self._stated("fabric_manager_error")
        registration, sees_switches = set(self._registration.values()), self._stated("has_nvswitch")
        has_switches = sees_switches or self._board
        may_have_switches = (
            not (_CARD.search(self.model) or _TRAY.search(self.model))
            and not 0 < self._gpus < _FEWEST_GPUS_WITH_SWITCHES
        )
        is_registered = registration == {REGISTERED}
        works = is_registered or (registration <= {NO_FABRIC} and self.links and all(self.links.values()))
        is_run_for_it = works and not sees_switches and self._stated("platform") == "virtual_machine"
        if state == ServiceState.FAILED and (has_switches or may_have_switches) and not is_run_for_it:
            text = "the fabric manager has failed" + f": {reason.rstrip('.')}" * bool(reason)
            yield NvlinkSign(FABRIC_MANAGER, text, not is_registered, shared_by=text)
        # One that is stopped while the fabric works runs in a container, or outside this virtual machine.
        elif state == ServiceState.STOPPED and has_switches and not works:
            yield NvlinkSign(FABRIC_MANAGER, "the fabric manager is not running", True, shared_by=state)

    def _of_log(self) -> Iterator[NvlinkSign]:
        for kind, cause, part in ((kinds.XID_NVLINK, LINK, "NVLink"), (kinds.SXID_FATAL, SWITCH, "NVSwitch")):
            if errors := [each for each in self._events if each.kind == kind and not self._follows_a_fall(each)]:
                yield self._logged(errors, cause, part)
        if (
            (line := self._stated("nvswitch_error"))
            and not self._falls
            and not any(each.kind == kinds.XID_NVLINK for each in self._events)
        ):
            yield NvlinkSign(SWITCH, f'the fabric manager wrote: "{line}"', True)

    def _logged(self, errors: Sequence[LogEvent], cause: str, part: str) -> NvlinkSign:
        # A GPU's failed link is logged by the switch at its other end too.
        if cause == SWITCH and any(
            each.kind == kinds.XID_NVLINK and each.time <= errors[0].time for each in self._events
        ):
            cause = LINK
        addresses = ", ".join(list(dict.fromkeys(each.address for each in errors if each.address))[:8])
        text = f'the kernel logged a fatal {part} error{f" at {addresses}" * bool(addresses)}: "{errors[0].text}"'
        return NvlinkSign(cause, text, True, errors[-1])

    def _follows_a_fall(self, event: LogEvent) -> bool:
        return any(-_BEFORE_A_FALL_S <= event.time - time <= _AFTER_A_FALL_S for time in self._falls)

    def _of_gpus(self) -> Iterator[NvlinkSign]:
        if outside := {gpu: each for gpu, each in self._registration.items() if each not in (REGISTERED, NO_FABRIC)}:
            text = _said_of(outside, "{gpus} {have} not joined the fabric ({value})")
            yield NvlinkSign(NOT_REGISTERED, text, True, shared_by=text * (len(outside) == len(self._registration)))
        health = self._by_gpu("nvlink_health")
        for sign, cause in _HEALTH_CAUSES.items():
            if gpus := {gpu: each for gpu, each in health.items() if each == sign}:
                text = _said_of(gpus, "the fabric's state for {gpus} is: {value}")
                is_slower = sign in (FabricHealthSign.DEGRADED, FabricHealthSign.RECOVERING)
                yield NvlinkSign(cause, text, not is_slower, shared_by=self.cluster)
        if apart := {
            gpu: " of cluster ".join(each[::-1])
            for gpu, each in self._cliques.items()
            if each != (self.cluster, self.clique)
        }:
            text = _said_of(apart, "{gpus} {have} clique {value}") + f", while the others have clique {self.clique}"
            yield NvlinkSign(CLIQUE, text, False)

    def _of_imex(self) -> Iterator[NvlinkSign]:
        domain, unready = self._stated("imex_domain"), ", ".join(self._stated("imex_unready").split())
        if unready or domain not in ("", "up"):
            text = (
                f"the IMEX domain is {domain if domain not in ('', 'up') else 'not whole'}"
                + f", without {unready}" * bool(unready)
            )
            yield NvlinkSign(CLIQUE, text, True, shared_by=f"IMEX {unready}")

    def _stated(self, name: str) -> str:
        return self._settings.get(("", name), "")

    def _by_gpu(self, name: str) -> dict[int, str]:
        return values_by_gpu(self._stated(name))


def _said_of(values: Mapping[int, object], wording: str) -> str:
    """One clause for each value."""
    holders: dict[object, list[int]] = {}
    for gpu, value in sorted(values.items()):
        holders.setdefault(value, []).append(gpu)
    return ", and ".join(
        wording.format(
            gpus=f"GPU{'s' * (len(gpus) > 1)} {gpu_ranges(gpus)}", have="have" if len(gpus) > 1 else "has", value=value
        )
        for value, gpus in holders.items()
    )
