"""The agent's probing: a socket and an exchange for each Ethernet port that is up and has an address."""

import asyncio
import logging
import time
from collections import defaultdict

from collector.model.tasks import alongside
from collector.parsing.names import cleaned_label
from collector.sources.common.readings import PortReading
from collector.sources.hosts.probes.exchange import PROBE_EVERY_S, Exchange
from collector.sources.hosts.probes.sockets import UDP_PORT, ProbeSocket, address_if_up
from collector.sources.hosts.sources import Host
from collector.wire.client import StreamingClient
from collector.wire.probing import MAX_PROBING_PORTS, OFFER_EVERY_S, Plan

log = logging.getLogger(__name__)

_PLAN_HOLDS_S = 60.0
_LEAST_WINDOW_S = 5.0  # for a round trip, so that every peer has several in it


class Prober:
    def __init__(self, host: Host, client: StreamingClient, interval_s: float) -> None:
        self._host, self._client, self._interval_s = host, client, interval_s
        self._sockets: dict[str, ProbeSocket] = {}
        self._exchanges: defaultdict[str, Exchange] = defaultdict(Exchange)
        self._planned_at = time.monotonic()
        self._problems: set[str] = set()

    async def run(self) -> None:
        try:
            async with alongside(self._keep_offering(), self._keep_probing()):
                await asyncio.Event().wait()
        finally:
            for port in list(self._sockets):
                self._close(port)

    def readings(self) -> list[PortReading]:
        """A port that has had no answer yet gives no values: nothing is known of it."""
        since, readings = time.monotonic() - max(self._interval_s, _LEAST_WINDOW_S), []
        for port, exchange in self._exchanges.items():
            values: dict[str, float] = {}
            if exchange.sent and port in self._sockets:
                values |= {"probes_sent": exchange.sent, "probes_lost": exchange.lost}
            if round_trip_us := exchange.round_trip_us(since):
                values["rtt_us"] = round_trip_us
            if values:
                readings.append(PortReading(port, values=values))
        return readings

    async def _keep_offering(self) -> None:
        while True:
            problems = self._bind(await asyncio.to_thread(self._usable_ports))
            self._client.offer_probes({port: each.address for port, each in self._sockets.items()}, self._follow)
            if time.monotonic() - self._planned_at > _PLAN_HOLDS_S:
                problems.add("the collector names no peers: it is away, or of an earlier release")
                for exchange in self._exchanges.values():
                    exchange.follow([], time.monotonic())
            for port, exchange in self._exchanges.items():
                for address in exchange.unreachable:
                    problems.add(f"{address} has never answered {port}; check the route, and UDP port {UDP_PORT}")
            for problem in sorted(problems - self._problems):
                log.warning("probes: %s", problem)
            self._problems = problems
            await asyncio.sleep(min(self._interval_s, OFFER_EVERY_S))

    async def _keep_probing(self) -> None:
        while True:
            await asyncio.sleep(PROBE_EVERY_S)
            for port, socket in self._sockets.items():
                exchange = self._exchanges[port]
                for address in exchange.addresses:
                    if packet := exchange.probe(address, time.monotonic(), time.time_ns()):
                        socket.send(packet, address)

    def _usable_ports(self) -> dict[str, tuple[str, str]]:
        """By port, its netdev and address. It runs in a thread, since a busy driver can hold up either question."""
        netdevs = {cleaned_label(nic.name): nic.netdev.name for nic in self._host.nics() if nic.netdev}
        usable = [(port, (netdev, address)) for port, netdev in netdevs.items() if (address := address_if_up(netdev))]
        return dict(usable[:MAX_PROBING_PORTS])

    def _bind(self, usable: dict[str, tuple[str, str]]) -> set[str]:
        """Returns what went wrong."""
        problems = set() if usable else {"no Ethernet port is up with an address of its own"}
        for port, socket in list(self._sockets.items()):
            if usable.get(port) != (socket.netdev, socket.address):
                self._close(port)
        for port in usable.keys() - self._sockets.keys():
            try:
                self._sockets[port] = ProbeSocket(*usable[port])
            except OSError as error:
                problems.add(f"cannot bind UDP port {UDP_PORT} on {usable[port][0]}: {error.strerror}")
            else:
                asyncio.get_running_loop().add_reader(self._sockets[port], self._read, port)
        return problems

    def _close(self, port: str) -> None:
        socket = self._sockets.pop(port)
        asyncio.get_running_loop().remove_reader(socket)
        socket.close()
        self._exchanges[port].follow([], time.monotonic())

    def _follow(self, plan: Plan) -> None:
        self._planned_at = now = time.monotonic()
        for port in self._sockets:
            self._read(port)  # an answer that waits to be read is not lost
            self._exchanges[port].follow(plan.get(port, []), now)

    def _read(self, port: str) -> None:
        socket, exchange = self._sockets[port], self._exchanges[port]
        for address, packet, arrived_ns in socket.waiting():
            if answer := exchange.receive(address, packet, arrived_ns, time.monotonic(), time.time_ns()):
                socket.send(answer, address)
