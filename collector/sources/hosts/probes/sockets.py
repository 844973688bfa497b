"""A netdev's address, and a UDP socket that is bound to both. Linux only."""

import fcntl
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from collector.wire.probing import probe_address

# Fixed, so that no agent can aim its peers at another service.
UDP_PORT = 9471
_SIOCGIFFLAGS, _SIOCGIFADDR, _IFF_RUNNING = 0x8913, 0x8915, 0x40
_SO_TIMESTAMPNS = 35  # which the socket module lacks
_IFREQ, _TIMESPEC = struct.Struct("16s24x"), struct.Struct("ll")
_IPV6_ADDRESSES = Path("/proc/net/if_inet6")
_READS_AT_ONCE, _READ_BYTES = 256, 64


def address_if_up(netdev: str) -> str | None:
    """IPv4 where it has both."""
    request = _IFREQ.pack(netdev.encode())
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
        (flags,) = struct.unpack_from("16xH", fcntl.ioctl(asker, _SIOCGIFFLAGS, request))
        if not flags & _IFF_RUNNING:
            return None
        with suppress(OSError):
            if address := probe_address(socket.inet_ntoa(fcntl.ioctl(asker, _SIOCGIFADDR, request)[20:24])):
                return address
        rows = [line.split() for line in _IPV6_ADDRESSES.read_text().splitlines()]
        own = [socket.inet_ntop(socket.AF_INET6, bytes.fromhex(row[0])) for row in rows if row[-1] == netdev]
        return min(filter(None, map(probe_address, own)), default=None)
    return None


class ProbeSocket:
    def __init__(self, netdev: str, address: str) -> None:
        self.netdev, self.address = netdev, address
        self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, netdev.encode())
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            self._socket.bind((address, UDP_PORT))
        except OSError:
            self._socket.close()
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, packet: bytes, address: str) -> None:
        """One that the kernel refuses, as it does a subnet's broadcast address, is simply never answered."""
        with suppress(OSError):
            self._socket.sendto(packet, (address, UDP_PORT))

    def waiting(self) -> Iterator[tuple[str, bytes, int]]:
        """Each packet's sender and bytes, and when the kernel got it: our own delays are no part of a round trip."""
        for _ in range(_READS_AT_ONCE):
            try:
                packet, stamps, _, sender = self._socket.recvmsg(_READ_BYTES, socket.CMSG_SPACE(_TIMESPEC.size))
            except OSError:
                return
            seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2]) if stamps else (0, time.time_ns())
            if sender[1] == UDP_PORT:
                yield probe_address(sender[0]) or "", packet, seconds * 10**9 + nanoseconds
