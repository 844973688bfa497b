"""Who may stream which device, and how much.

A name costs nothing to make up. So a device that no plan names is a newcomer for its first ten minutes: if it is away
when room is needed, it is evicted. If it leaves before its third report, it is forgotten without an alert. An agent
that keeps changing its name then neither locks others out nor raises device_silent.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from grpc import StatusCode

from collector.model.errors import InputError
from collector.model.lateness import SilenceLimit
from collector.model.samples import Declaration
from collector.sources.agents.settings import AgentLimits
from collector.sources.common.clock_offset import SampleClock
from collector.topology.identity import Identities, full_name, named
from collector.topology.names import NameIndex, canonical_guid, is_short_for, plain_name

MESSAGES_PER_S = 10.0
MESSAGE_BURST = 2000.0  # above a full backlog at the shortest interval
DECLARATION_COST = 20.0
NEWCOMER_S = 600.0
REPORTS_TO_BE_MISSED = 3
SWEEP = "sweep"


class Refusal(Exception):
    def __init__(self, code: StatusCode, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.code, self.reason = code, reason


@dataclass(slots=True, eq=False)
class Registration:
    """A device's standing with the collector. It outlives the device's streams."""

    ports: int = 0
    agent_id: str = ""
    holder: object | None = None  # the open stream
    heard_at: float = 0.0
    joined_at: float = -math.inf
    silent_after_s: float = 0.0
    reports: int = REPORTS_TO_BE_MISSED
    numbering: int = 0  # rises whenever the sequence starts again
    sequence: int = 0
    checkpointed: int = 0
    newest_sample_at: float = -math.inf  # on the device's clock
    clock: SampleClock = field(default_factory=SampleClock)
    allowance: float = MESSAGE_BURST
    swept: "Registration | None" = None  # for a sweep's stream, which may run beside that of the device's own agent

    @property
    def streams(self) -> list["Registration"]:
        return [self, self.swept] if self.swept else [self]

    def is_held(self, now: float) -> bool:
        """A half-open connection must not keep others out for long."""
        return self.holder is not None and now - self.heard_at < self.silent_after_s

    def renumber(self) -> None:
        self.numbering += 1
        self.sequence = self.checkpointed = 0
        self.newest_sample_at = -math.inf

    def charge(self, cost: float, now: float) -> None:
        self.allowance = min(self.allowance + max(now - self.heard_at, 0) * MESSAGES_PER_S, MESSAGE_BURST)
        self.heard_at = now
        if self.allowance < cost:
            limit = (
                f"{MESSAGES_PER_S:g} reports a second, or a declaration every {DECLARATION_COST / MESSAGES_PER_S:g} s"
            )
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, "rate", f"over the rate limit of {limit}")
        self.allowance -= cost


class Admission:
    def __init__(
        self,
        limits: AgentLimits,
        identities: dict[str, tuple[str, ...]],
        reserved: Iterable[str],
        is_planned: Callable[[str], bool],
        silence: SilenceLimit,
    ) -> None:
        self.registrations: dict[str, Registration] = {}
        self._names, self._plan_has = Identities(), is_planned
        self.rules_version = 0
        self.set_rules(limits, identities, reserved, silence)
        self._ports = 0
        self._newcomers: dict[str, Registration] = {}  # oldest first
        self._evicted: list[str] = []

    def set_rules(
        self,
        limits: AgentLimits,
        identities: dict[str, tuple[str, ...]],
        reserved: Iterable[str],
        silence: SilenceLimit,
    ) -> None:
        """A lower limit takes nobody's registration. Open streams are to `confirm` their right to go on."""
        self._limits, self._grants, self._silence = limits, identities, silence
        self._reserved = NameIndex[str]()
        for name in reserved:
            self._reserved.add(name, name)
        self.rules_version += 1

    def confirm(self, declaration: Declaration, certified: list[str] | None) -> None:
        """Takes what `identify` returned."""
        if certified is not None:
            self._authorize(full_name(declaration), certified)
        self._refuse_target(declaration)

    def identify(self, declaration: Declaration, certified: list[str] | None) -> Declaration:
        """The declaration under the name of its registration. `certified` is None where agents show no certificates."""
        if declaration.source not in ("", SWEEP):
            raise InputError(f"source must be empty or {SWEEP}")
        if certified is None:
            return self._resolve(declaration)
        self._authorize(declaration.device, certified)
        # A GUID is in no certificate. Any other alias is a name, and needs the same right as one.
        aliases = tuple(each for each in declaration.aliases if canonical_guid(each) or self._may(each, certified))
        if aliases != declaration.aliases:
            declaration = replace(declaration, aliases=aliases)
        if not self._is_granted(declaration.device, certified):
            declaration = named(declaration, declaration.device, self._certified_name(declaration.device, certified))
        declaration = self._resolve(declaration)
        self._authorize(full_name(declaration), certified)  # a short name may have led to another's registration
        return declaration

    def claim(self, declaration: Declaration, agent_id: str, stream: object, now: float) -> Registration:
        """Takes what `identify` returned."""
        device, registration = declaration.device, self.registrations.get(declaration.device)
        is_new, is_swept = registration is None, declaration.source == SWEEP
        if registration and is_swept:
            registration = registration.swept
        self._refuse_target(declaration)
        if (
            registration
            and registration.is_held(now)
            and registration.holder is not stream
            and (registration.agent_id != agent_id or not agent_id)
        ):
            raise Refusal(StatusCode.ALREADY_EXISTS, "conflict", f"another agent is streaming {device}")
        if registration:
            registration.charge(DECLARATION_COST, now)
        self._make_room(declaration, now)
        registration = self.reserve(declaration)
        if is_swept:
            registration.swept = registration = registration.swept or Registration()
        if self._newcomers.get(device, registration) is not registration:
            del self._newcomers[device]  # two sources vouch for it
        if is_new and not self._is_planned(device):
            registration.joined_at, registration.reports, self._newcomers[device] = now, 0, registration
        if registration.agent_id != agent_id or (not agent_id and registration.holder is not stream):
            registration.renumber()
        if registration.holder is not stream:
            registration.clock.reconnect()
        registration.agent_id, registration.holder, registration.heard_at = agent_id, stream, now
        registration.silent_after_s = float(self._silence.silent_after(declaration.interval_s))
        return registration

    def reserve(self, declaration: Declaration) -> Registration:
        """Whatever the limits: a device that was known before a restart keeps its registration."""
        registration = self.registrations.setdefault(self._names.settle(declaration).device, Registration())
        self._ports += len(declaration.ports) - registration.ports
        registration.ports = len(declaration.ports)
        return registration

    def is_streaming(self, device: str) -> bool:
        registration = self.registrations.get(device)
        return registration is not None and any(stream.holder for stream in registration.streams)

    def release(self, device: str) -> None:
        self._newcomers.pop(device, None)
        self._names.forget(device)
        if registration := self.registrations.pop(device, None):
            self._ports -= registration.ports
            for stream in registration.streams:
                stream.holder = None

    def evict_short_lived(self, now: float) -> None:
        """Sooner than device_silent would fire for them."""
        for device, registration in list(self._newcomers.items()):
            if registration.reports >= REPORTS_TO_BE_MISSED:
                if registration.heard_at - registration.joined_at >= NEWCOMER_S:
                    del self._newcomers[device]
            elif now - registration.heard_at > registration.silent_after_s * 2 / 3 and not self._is_planned(device):
                self._evict(device)

    def take_evicted(self) -> list[str]:
        """The devices that have lost their registrations, for the engine and the store to forget."""
        evicted, self._evicted = self._evicted, []
        return [device for device in dict.fromkeys(evicted) if device not in self.registrations]

    def _resolve(self, declaration: Declaration) -> Declaration:
        """A short-lived newcomer that has left does not leave its spelling to the device that comes after it."""
        name = self._names.resolve(declaration).device
        registration = self._newcomers.get(name)
        if (
            registration
            and name != declaration.device
            and registration.holder is None
            and registration.reports < REPORTS_TO_BE_MISSED
        ):
            self._evict(name)
        return self._names.resolve(declaration)

    def _refuse_target(self, declaration: Declaration) -> None:
        if declaration.source != SWEEP and (targets := self._reserved.candidates(full_name(declaration))):
            raise Refusal(StatusCode.ALREADY_EXISTS, "conflict", f"{targets[0]} is read over gNMI")

    def _authorize(self, device: str, certified: list[str]) -> None:
        if not self._may(device, certified):
            detail = f"the certificate of {', '.join(certified[:3])} may not report {device}; see grpc.identities"
            raise Refusal(StatusCode.PERMISSION_DENIED, "identity", detail)

    def _may(self, device: str, certified: list[str]) -> bool:
        """A certificate is good for the device that it names, and for those that the config grants to it."""
        return any(_covers(name, device) for name in certified) or self._is_granted(device, certified)

    def _is_granted(self, device: str, certified: list[str]) -> bool:
        patterns = (pattern for name in certified for pattern in self._grants.get(name, ()))
        return any(
            fnmatchcase(device, pattern) or fnmatchcase(plain_name(device), plain_name(pattern)) for pattern in patterns
        )

    def _certified_name(self, device: str, certified: list[str]) -> str:
        """The full name behind a short one. Of a certificate's several domains, the one that is known here."""
        names = [name for name in certified if is_short_for(device, name)]
        names = [name for name in names if not any(is_short_for(name, other) for other in names)]
        return max(names, key=lambda name: (bool(self._names.find(name)), self._plan_has(name)), default=device)

    def _is_planned(self, device: str) -> bool:
        declaration = self._names.find(device)
        return self._plan_has(full_name(declaration) if declaration else device)

    def _make_room(self, declaration: Declaration, now: float) -> None:
        own = self.registrations.get(declaration.device)
        more_ports = len(declaration.ports) - (own.ports if own else 0)
        excess_devices = 0 if own else len(self.registrations) + 1 - self._limits.devices
        excess_ports = self._ports + more_ports - self._limits.ports if more_ports > 0 else 0
        leaving = []
        for device, registration in self._newcomers.items():
            if excess_devices <= 0 and excess_ports <= 0:
                break
            if not (device == declaration.device or registration.is_held(now) or self._is_planned(device)):
                leaving.append(device)
                excess_devices, excess_ports = excess_devices - 1, excess_ports - self.registrations[device].ports
        if excess_devices > 0:
            detail = f"the collector has its limit of {self._limits.devices:,} devices (limits.devices)"
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, "limit", detail)
        if excess_ports > 0:
            detail = f"that would pass the collector's limit of {self._limits.ports:,} ports (limits.ports)"
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, "limit", detail)
        for device in leaving:
            self._evict(device)

    def _evict(self, device: str) -> None:
        self.release(device)
        self._evicted.append(device)


def _covers(certified: str, device: str) -> bool:
    """A certificate for a short name does not reach the same name in other domains."""
    return plain_name(device) == plain_name(certified) or is_short_for(device, certified)
