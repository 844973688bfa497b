"""`fabricwatch serve` as an operator runs it: a config file, a log, real time and real signals."""

import asyncio
import os
import signal
import time
from contextlib import ExitStack, contextmanager

import httpx
import yaml
from anyio.from_thread import start_blocking_portal

from sim_agents.gnmi_target import SwitchTargets
from tests.daemon.processes import plain_device, plain_report
from tests.support import FABRICWATCH, eventually, free_port, running


class Served:
    """Its addresses are flags, and `config` is the file. Relative paths start at `folder`."""

    def __init__(self, folder, config, environment=None, **client):
        folder.mkdir(exist_ok=True)
        self.folder, self._environment = folder, os.environ | (environment or {})
        self.grpc_address, self.http_address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.arguments = ["serve", "--config", "config.yaml", "--grpc", self.grpc_address, "--http", self.http_address]
        scheme = "https" if "verify" in client else "http"
        self.http = httpx.Client(base_url=f"{scheme}://{self.http_address}", timeout=30, trust_env=False, **client)
        self.write(config)

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.http)
            log = stack.enter_context((self.folder / "log").open("w"))
            command = [*FABRICWATCH, *self.arguments]
            self.process = stack.enter_context(running(command, cwd=self.folder, stderr=log, env=self._environment))
            eventually(lambda: "HTTP on" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failure, *_):
        with self._stack:
            print(self.log)
            if not failure:
                self.process.terminate()
                assert self.process.wait(60) == 0 and "Traceback" not in self.log

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def write(self, config):
        (self.folder / "config.yaml").write_text(config if isinstance(config, str) else yaml.safe_dump(config))

    def reload(self, config=None):
        """Returns what the log says of it."""
        if config is not None:
            self.write(config)
        start = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: any(words in self.log[start:] for words in ("reloaded", "keeping the old settings")))
        return self.log[start:]

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def alerts(self, **query):
        return self.get("/api/v1/alerts", **query)["alerts"]

    def problems(self):
        return self.get("/readyz")["problems"]


class Switches(SwitchTargets):
    """One-port switches that sample once a second. `subscriptions` counts the streams that were opened."""

    def __init__(self, *names):
        super().__init__("127.0.0.1:0", names)
        self.ber, self.subscriptions = dict.fromkeys(names, 1e-9), dict.fromkeys(names, 0)

    @property
    def defaults(self):
        return {"profile": "cumulus", "plaintext": True, "interval_s": 1}

    def listed(self, *names):
        return [{"name": name, "address": self.address, "path_target": name} for name in names]

    async def _admit(self, wanted, context):
        device = await super()._admit(wanted, context)
        self.subscriptions[device] += 1
        return device

    async def keep_sampling(self):
        while True:
            for name, ber in self.ber.items():
                self.publish(plain_report(plain_device(name, interval_s=1), time.time(), ber))
            await asyncio.sleep(1)


@contextmanager
def switches(*names):
    with start_blocking_portal() as portal:
        targets = Switches(*names)
        portal.call(targets.start)
        sampling = portal.start_task_soon(targets.keep_sampling)
        try:
            yield targets
        finally:
            sampling.cancel()
            portal.call(targets.stop)
