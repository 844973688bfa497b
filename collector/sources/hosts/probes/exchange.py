"""One port's probes and answers, with no I/O. `now` is on a steady clock, and `..._ns` on the wall clock.

A probe is counted only once the collector has vouched for its peer: the peer had been told of us before the probe, and
was still there after it. So a peer that stops, restarts or loses its link costs no probes.
"""

import math
import secrets
import struct
from collections import deque
from dataclasses import dataclass, field
from statistics import median, median_low

from collector.wire.probing import NamedPeer

PROBE_EVERY_S = 1.0  # to each peer
# A probe and its answer are the same size: the kind, a number that cannot be guessed, and the time that the peer took.
_PACKET = struct.Struct("!4s8sQ")
_PROBE, _ANSWER = b"FWp1", b"FWa1"
_TIMEOUT_S = 2.0
_MOST_UNSETTLED = 60
_ANSWERS_PER_S, _ANSWER_BURST = 2.0, 30.0  # the burst is for probes that waited while this process stood still
_FIRST_TRIES, _RETRY_EVERY_S = 15, 300.0  # of an address that has never answered
_MOST_ADDRESSES = 256
# Under this, a round trip is mostly the time of system calls, which doubles and halves with the hosts' load.
_LEAST_ROUND_TRIP_US = 100.0


@dataclass(slots=True)
class _Reach:
    """What is known of an address. It outlasts the peer, so that being named again earns no new tries."""

    has_answered: bool = False
    tries: int = 0
    tried_at: float = -math.inf


@dataclass(slots=True)
class _Probe:
    sent_at: float
    sent_ns: int
    is_answered: bool = False


@dataclass(slots=True)
class _Peer:
    membership: int
    reach: _Reach
    named_at: float
    listens_since: float = math.inf
    unsettled: dict[bytes, _Probe] = field(default_factory=dict)  # oldest first
    round_trips: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_MOST_UNSETTLED))
    answers_left: float = _ANSWER_BURST
    answered_at: float = -math.inf


class Exchange:
    def __init__(self) -> None:
        self.sent = self.lost = 0
        self._peers: dict[str, _Peer] = {}
        self._reaches: dict[str, _Reach] = {}  # the least lately named first

    @property
    def addresses(self) -> list[str]:
        return list(self._peers)

    @property
    def unreachable(self) -> list[str]:
        reaches = {address: peer.reach for address, peer in self._peers.items()}
        return [address for address, each in reaches.items() if not each.has_answered and each.tries >= _FIRST_TRIES]

    def follow(self, named: list[NamedPeer], now: float) -> None:
        """Take the collector's latest word on who the peers are."""
        before, self._peers = self._peers, {}
        for address, membership, offered_ago_s in named:
            reach = self._reaches[address] = self._reaches.pop(address, _Reach())
            peer = before.get(address)
            if peer is None or peer.membership != membership:
                peer = _Peer(membership, reach, now)
            self._peers[address] = peer
            self._settle(peer, now - offered_ago_s)
        while len(self._reaches) > _MOST_ADDRESSES:
            del self._reaches[next(iter(self._reaches))]

    def probe(self, address: str, now: float, now_ns: int) -> bytes | None:
        """The packet to send at once, if any."""
        if not (peer := self._peers.get(address)):
            return None
        reach = peer.reach
        if not reach.has_answered and reach.tries >= _FIRST_TRIES and now - reach.tried_at < _RETRY_EVERY_S:
            return None
        reach.tries, reach.tried_at = reach.tries + 1, now
        if len(peer.unsettled) >= _MOST_UNSETTLED:
            del peer.unsettled[next(iter(peer.unsettled))]
        number = secrets.token_bytes(8)
        peer.unsettled[number] = _Probe(now, now_ns)
        return _PACKET.pack(_PROBE, number, 0)

    def receive(self, address: str, packet: bytes, arrived_ns: int, now: float, now_ns: int) -> bytes | None:
        """The answer to send at once, if any."""
        peer = self._peers.get(address)
        if peer is None or len(packet) != _PACKET.size:
            return None
        kind, number, held_ns = _PACKET.unpack(packet)
        if kind == _PROBE and _may_answer(peer, now):
            return _PACKET.pack(_ANSWER, number, max(now_ns - arrived_ns, 0))
        probe = peer.unsettled.get(number)
        if kind == _ANSWER and probe and not probe.is_answered:
            probe.is_answered = peer.reach.has_answered = True
            peer.listens_since = min(peer.listens_since, probe.sent_at)
            if (round_trip_ns := arrived_ns - probe.sent_ns - held_ns) > 0:  # or a clock was stepped
                peer.round_trips.append((now, round_trip_ns / 1000))
        return None

    def round_trip_us(self, since: float) -> float | None:
        """That to most peers, so that a queue at one port does not show at the ports that probe it."""
        by_peer = [[trip for at, trip in peer.round_trips if at >= since] for peer in self._peers.values()]
        medians = [median(trips) for trips in by_peer if trips]
        return max(median_low(medians), _LEAST_ROUND_TRIP_US) if medians else None

    def _settle(self, peer: _Peer, offered_at: float) -> None:
        if offered_at > peer.named_at + _TIMEOUT_S:  # the reply to that offer named us
            peer.listens_since = min(peer.listens_since, offered_at + _TIMEOUT_S)
        for number, probe in list(peer.unsettled.items()):
            if probe.sent_at + _TIMEOUT_S > offered_at:
                break
            del peer.unsettled[number]
            if peer.reach.has_answered and probe.sent_at >= peer.listens_since:
                self.sent += 1
                self.lost += not probe.is_answered


def _may_answer(peer: _Peer, now: float) -> bool:
    peer.answers_left = min(peer.answers_left + (now - peer.answered_at) * _ANSWERS_PER_S, _ANSWER_BURST)
    peer.answered_at = now
    if peer.answers_left < 1:
        return False
    peer.answers_left -= 1
    return True
