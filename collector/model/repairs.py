"""Work that was done on a cable and whether it held, and the installations of modules in their ports."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from collector.model.repair_terms import Action, Status
from collector.model.samples import Endpoint, Make


@dataclass(frozen=True, slots=True)
class Repair:
    """`device` and `port` are the end that was worked on. Times are Unix seconds."""

    id: str
    device: str
    port: str
    action: Action
    at: float
    peer_device: str | None = None
    peer_port: str | None = None
    by: str = ""
    ticket: str = ""
    note: str = ""
    # Serials, where the port reported the change.
    removed: str | None = None
    fitted: str | None = None
    status: Status = "soaking"
    decided_at: float | None = None
    reason: str = ""  # for its status
    soak_from: float | None = None  # when the link has had time to settle; None until the collector has looked
    recorded_at: float | None = None  # by a technician; None where only a new serial tells of the work
    request_id: str = ""
    at_both_ends: bool = False  # the far end reported the same two serials

    @property
    def end(self) -> Endpoint:
        return Endpoint(self.device, self.port)

    @property
    def ends(self) -> list[Endpoint]:
        far = [Endpoint(self.peer_device, self.peer_port)] if self.peer_device and self.peer_port else []
        return [self.end, *far]

    def as_at(self, time: float) -> "Repair":
        """One that was decided later was still soaking then."""
        is_later = self.decided_at is not None and self.decided_at > time
        return replace(self, status="soaking", decided_at=None, reason="") if is_later else self


class Installation(NamedTuple):
    """One module's time in one port, as far as the collector saw it."""

    device: str
    port: str
    serial: str
    vendor: str
    part_number: str
    firmware: str
    since: float
    until: float | None = None  # None while the port reports it

    @property
    def make(self) -> Make:
        return Make(self.vendor, self.part_number, self.firmware)

    @property
    def end(self) -> Endpoint:
        return Endpoint(self.device, self.port)


def standing(repairs: Iterable[Repair]) -> list[Repair]:
    """The last repair of each cable, oldest first. One that was reopened stays so, also once a later one has held."""
    last: list[Repair] = []
    taken: set[Endpoint] = set()
    for repair in sorted(repairs, key=lambda repair: repair.at)[::-1]:
        if taken.isdisjoint(repair.ends):
            last.append(repair)
        taken.update(repair.ends)
    return last[::-1]
