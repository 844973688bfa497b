"""Agents that sample in real time, for daemons that run as a user runs them."""

import threading
import time
from contextlib import ExitStack

from tests.daemon.processes import Agents, plain_report

# Seconds in place of the defaults' minutes.
QUICK = {"device_silent": {"at_least_s": 15, "hold_s": 1}, "bad_link": {"hold_s": 3}}
BAD_BER = 1e-4


def config_paging(*hooks):
    return {"detectors": QUICK, "notify": {"webhooks": [{"url": hook.url} for hook in hooks]}}


def pages(hook):
    return [(each["event"], each["alert"]["kind"], each["alert"]["device"]) for each in hook.received]


def reporting(served):
    return {each["name"] for each in served.get("/api/v1/devices")["devices"] if each["reporting"]}


class Fleet:
    """Change `faulty` and `stopped` while it runs."""

    def __init__(self, declarations, *addresses):
        self.faulty, self.stopped = set(), set()
        self.names = {each.device for each in declarations}
        self.agents = Agents(addresses, time.time)
        self._declarations, self._done = declarations, threading.Event()

    def __enter__(self):
        self._stack, sampler = ExitStack(), threading.Thread(target=self._sample)
        self._stack.enter_context(self.agents)
        sampler.start()
        self._stack.callback(sampler.join)
        self._stack.callback(self._done.set)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _sample(self):
        due = dict.fromkeys(self.names, time.monotonic())
        while not self._done.wait(0.05):
            for each in self._declarations:
                if time.monotonic() >= due[each.device] and each.device not in self.stopped:
                    due[each.device] = time.monotonic() + each.interval_s
                    ber = BAD_BER if each.device in self.faulty else 1e-9
                    self.agents.submit([plain_report(each, time.time(), ber)])
