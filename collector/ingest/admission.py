"""Who may stream which device, and how much."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from grpc import StatusCode

from collector.config import Limits
from collector.model.samples import Declaration
from collector.topology.names import same_device

MESSAGES_PER_S = 10.0
MESSAGE_BURST = 2000.0  # above a full backlog at the shortest interval
DECLARATION_COST = 20.0


class Refusal(Exception):
    def __init__(self, code: StatusCode, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.code, self.reason = code, reason


@dataclass(slots=True, eq=False)
class Seat:
    """A device's standing with the collector. It outlives the device's streams."""

    ports: int = 0
    agent_id: str = ""
    holder: object | None = None  # the open stream
    heard_at: float = 0.0
    patience_s: float = 0.0
    sequence: int = 0
    checkpointed: int = 0
    allowance: float = MESSAGE_BURST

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
    def __init__(self, limits: Limits, identities: dict[str, tuple[str, ...]], reserved: Iterable[str] = ()) -> None:
        self.seats: dict[str, Seat] = {}
        self._limits, self._identities, self._reserved = limits, identities, set(reserved)
        self._ports = 0

    def authorize(self, device: str, certified: list[str]) -> None:
        """A certificate is good for the device that it names, and for those that the config grants to it."""
        patterns = [pattern for name in certified for pattern in self._identities.get(name, ())]
        # A certificate for a short name does not reach the same name in other domains.
        own = any(same_device(name, device) and len(name) >= len(device) for name in certified)
        if not own and not any(fnmatchcase(device, pattern) for pattern in patterns):
            detail = f"the certificate of {', '.join(certified[:3])} may not report {device}; see grpc.identities"
            raise Refusal(StatusCode.PERMISSION_DENIED, "identity", detail)

    def claim(self, declaration: Declaration, agent_id: str, stream: object, now: float) -> Seat:
        device, seat = declaration.device, self.seats.get(declaration.device)
        if device in self._reserved:
            raise Refusal(StatusCode.ALREADY_EXISTS, "conflict", f"{device} is read over gNMI")
        # A half-open connection must not lock a restarted agent out for long.
        taken = seat and seat.holder not in (None, stream) and now - seat.heard_at < seat.patience_s
        if seat and taken and (seat.agent_id != agent_id or not agent_id):
            raise Refusal(StatusCode.ALREADY_EXISTS, "conflict", f"another agent is streaming {device}")
        if seat:
            seat.charge(DECLARATION_COST, now)
        seat = self.reserve(declaration)
        if seat.agent_id != agent_id or (not agent_id and seat.holder is not stream):
            seat.sequence = seat.checkpointed = 0
        seat.agent_id, seat.holder, seat.heard_at = agent_id, stream, now
        seat.patience_s = max(3 * declaration.interval_s, 30)
        return seat

    def reserve(self, declaration: Declaration, enforce: bool = True) -> Seat:
        seat = self.seats.get(declaration.device)
        more_ports = len(declaration.ports) - (seat.ports if seat else 0)
        if enforce and not seat and len(self.seats) >= self._limits.devices:
            detail = f"the collector has its limit of {self._limits.devices:,} devices (limits.devices)"
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, "limit", detail)
        if enforce and more_ports > 0 and self._ports + more_ports > self._limits.ports:
            detail = f"that would pass the collector's limit of {self._limits.ports:,} ports (limits.ports)"
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, "limit", detail)
        seat = self.seats[declaration.device] = seat or Seat()
        seat.ports, self._ports = len(declaration.ports), self._ports + more_ports
        return seat

    def release(self, device: str) -> None:
        if seat := self.seats.pop(device, None):
            self._ports -= seat.ports
            seat.holder = None
