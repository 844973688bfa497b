"""One libcurl transfer on a connection of its own, moved on from the event loop only when its reader asks."""

import asyncio
import re
import threading
from typing import TypeAlias

import pycurl

Options: TypeAlias = dict[int, object]
_DURATION = re.compile(r" after \d+ (ms|milliseconds)")  # would make each failure look like a new one


class Transfer:
    """pycurl's own asyncio driver reads whenever a byte arrives. This one lets the reader wait for more to gather."""

    def __init__(self, options: Options) -> None:
        self.ended = False
        self.failure = ""  # libcurl's reason, if it ended badly
        self.distrusted = False  # the failure is the peer's certificate
        self._sockets: dict[int, int] = {}
        self._curl, self._multi = pycurl.Curl(), pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        for option, value in options.items():
            self._curl.setopt(option, value)
        self._multi.add_handle(self._curl)

    async def advance(self) -> None:
        """Waits until libcurl has something to do, and lets it. The callbacks among the options run here only."""
        _, running = self._multi.socket_action(await self._next_ready(), 0)
        if not running:
            self.ended = True
            for _, code, reason in self._multi.info_read()[2]:
                self.failure = _DURATION.sub("", reason) or pycurl.easy_strerror(code)
                self.distrusted = code == pycurl.E_PEER_FAILED_VERIFICATION

    def peer_certificate(self) -> dict[str, str]:
        """Its fields as OpenSSL prints them, and the PEM under `Cert`. Needs `OPT_CERTINFO`."""
        chain = self._curl.getinfo_raw(pycurl.INFO_CERTINFO)
        return {name.decode(): value.decode(errors="replace") for name, value in chain[0]} if chain else {}

    def close(self) -> None:
        if self._curl.getinfo(pycurl.PRIMARY_IP):
            self._release()
        else:  # libcurl waits for a name look-up that is under way
            threading.Thread(target=self._release, name="close-transfer", daemon=True).start()

    def _release(self) -> None:
        self._multi.remove_handle(self._curl)
        self._curl.close()
        self._multi.close()

    def _watch(self, events: int, socket: int, *_: object) -> None:
        if events == pycurl.POLL_REMOVE:
            self._sockets.pop(socket, None)
        else:
            self._sockets[socket] = events

    async def _next_ready(self) -> int:
        """A socket, or `SOCKET_TIMEOUT`. The loop watches no socket while libcurl runs, and so might close it."""
        loop = asyncio.get_running_loop()
        ready: asyncio.Future[int] = loop.create_future()

        def wake(socket: int) -> None:
            if not ready.done():
                ready.set_result(socket)

        for socket, events in self._sockets.items():
            if events & pycurl.POLL_IN:
                loop.add_reader(socket, wake, socket)
            if events & pycurl.POLL_OUT:
                loop.add_writer(socket, wake, socket)
        wait_ms = self._multi.timeout()
        timer = loop.call_later(wait_ms / 1000, wake, pycurl.SOCKET_TIMEOUT) if wait_ms >= 0 else None
        try:
            return await ready
        finally:
            if timer:
                timer.cancel()
            for socket in self._sockets:
                loop.remove_reader(socket)
                loop.remove_writer(socket)
