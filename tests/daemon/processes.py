"""The daemon as a process of its own that can be killed, and real agents for it, all on one clock that a test moves."""

import asyncio
import io
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack

import httpx
import uvloop
from anyio.from_thread import start_blocking_portal
from fastapi import APIRouter
from prometheus_client.parser import text_string_to_metric_families

from collector.daemon.process import prepare_process, serve_until_stopped
from collector.daemon.single_role import SingleCollector
from collector.daemon.wiring import Daemon
from collector.model.samples import Column, Declaration, Port, Report
from collector.service.config import Config
from collector.wire.client import StreamingClient
from sim_agents.simulation import DEFAULT_START
from tests.support import eventually, free_port

# Each daemon is forked from a process that has done the imports, which take longer than all else in its life.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["collector.daemon.process", "uvloop", "tests.daemon.processes"])
_COLUMNS = (Column("oper_up"), Column("rx_bytes"), Column("pre_fec_ber"))


def plain_device(name, ports=1, interval_s=10):
    return Declaration(name, tuple(Port(f"swp{n}") for n in range(1, ports + 1)), _COLUMNS, interval_s)


def plain_report(declaration, time, ber=1e-9):
    values = {"oper_up": 1, "rx_bytes": int(time) * 1000, "pre_fec_ber": ber}
    return Report.from_values(declaration, time, [values] * len(declaration.ports))


def metric(http, name, **labels):
    samples = (each for family in text_string_to_metric_families(http.get("/metrics").text) for each in family.samples)
    return sum(
        each.value for each in samples if each.name == f"fabricwatch_{name}" and labels.items() <= each.labels.items()
    )


class DaemonProcess:
    """Keeps its ports, store and clock from one `start` to the next. `checkpoint_s` is in real seconds."""

    def __init__(self, data_dir, config=None, checkpoint_s=None):
        self.grpc_address, http = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self._settings = {"data_dir": data_dir, "grpc": {"listen": self.grpc_address}, "http": {"listen": http}}
        self._settings |= config or {}
        self._now, self._checkpoint_s = _CONTEXT.RawValue("d", DEFAULT_START), checkpoint_s
        self.http = httpx.Client(base_url=f"http://{http}", timeout=60, trust_env=False)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def clock(self):
        return self._now.value

    def set_clock(self, now):
        self._now.value = now

    def start(self, wait=True):
        self.process = _CONTEXT.Process(target=_serve, args=(self._settings, self._now, self._checkpoint_s))
        self.process.start()
        if wait:
            eventually(lambda: not self.process.is_alive() or self.http.get("/healthz").is_success)
            assert self.process.is_alive(), "the daemon did not start"
        return self

    def kill(self):
        self.process.kill()
        self.process.join()

    def terminate(self):
        os.kill(self.process.pid, signal.SIGTERM)
        self.process.join(60)
        return self.process.exitcode

    def control(self, action, **arguments):
        return self.http.get(f"/test/{action}", params=arguments).raise_for_status().json()

    def alerts(self, **query):
        return self.http.get("/api/v1/alerts", params={"limit": 1000, **query}).raise_for_status().json()["alerts"]

    def problems(self):
        return self.http.get("/readyz").raise_for_status().json()["problems"]

    def wait_for(self, agents, timeout_s=60):
        """Until all that the connected agents hold has been examined. Raises TransportError if the daemon dies."""
        sent, deadline = agents.sequences(), time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            if sent.items() <= self.control("examine").items():
                return
            threading.Event().wait(0.01 + len(sent) / 5000)
        raise AssertionError("the agents' reports did not all arrive")

    def play(self, simulation, agents, seconds):
        for _ in range(round(seconds / simulation.interval_s)):
            reports = simulation.step()
            self.set_clock(simulation.now)
            agents.submit(reports)
            self.wait_for(agents)


class Agents:
    """One StreamingClient per device, in a background thread. Each connects when its first report is submitted."""

    def __init__(self, addresses, clock, **options):
        self.clients, self._tasks = {}, {}
        self._new_client = lambda: StreamingClient(addresses, clock=clock, **options)

    def __enter__(self):
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
        return self

    def __exit__(self, *_):
        with self._stack:
            self.disconnect()

    def submit(self, reports):
        def submit():
            for report in reports:
                if (device := report.declaration.device) not in self.clients:
                    self.clients[device] = self._new_client()
                    self._connect([device])
                self.clients[device].submit(report)

        self._portal.call(submit)

    def connect(self, *devices):
        self._portal.call(self._connect, devices or self.clients)

    def disconnect(self, *devices):
        """Returns the number of agents that would not stop."""

        async def cancel():
            tasks = [self._tasks.pop(device) for device in devices or list(self._tasks)]
            for task in tasks:
                task.cancel()
                await asyncio.sleep(0)
            return len((await asyncio.wait(tasks, timeout=30))[1]) if tasks else 0

        return self._portal.call(cancel)

    def sequences(self):
        return {device: self.clients[device].sequence for device in self._tasks}

    def _connect(self, devices):
        self._tasks |= {
            each: asyncio.create_task(self.clients[each].run()) for each in devices if each not in self._tasks
        }


def _serve(settings, now, checkpoint_s):
    class Hurried(SingleCollector):
        async def start(self):
            await super().start()
            if checkpoint_s:
                self.service.runtime.background(self._keep_saving(), "saving")

        async def _keep_saving(self):
            while True:
                await asyncio.sleep(checkpoint_s)
                await self.service.port_side.checkpoint()

    # Our log is pytest's file, which a test's full disk stops too. A line left in a buffer would fail the exit.
    sys.stderr = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), write_through=True)
    prepare_process("warning")
    controls = _controls(lambda: daemon.role.service)
    daemon = Daemon(Config.model_validate(settings), lambda: now.value, [controls], Hurried)
    uvloop.run(serve_until_stopped(daemon))


def _controls(the_service):
    router, free_to_work, stalls = APIRouter(prefix="/test"), threading.Event(), []

    @router.get("/examine")
    async def examine():
        service = the_service()
        taken = {
            device: registration.sequence for device, registration in service.port_side.admission.registrations.items()
        }
        await service.runtime.worker.call(service.runtime.worker.round)
        await asyncio.gather(service.fabric_side.make_durable(), return_exceptions=True)  # the disk may be full
        return taken

    @router.get("/checkpoint")
    async def checkpoint():
        await the_service().port_side.checkpoint(everything=True)

    @router.get("/sweep")
    async def sweep():
        await the_service().port_side.forget_evicted()

    @router.get("/stall")
    async def stall():
        stalls.append(asyncio.create_task(the_service().runtime.worker.call(free_to_work.wait)))

    @router.get("/resume")
    async def resume():
        free_to_work.set()

    @router.get("/queue")
    async def queue():
        return {"ports": the_service().runtime.worker.queued_ports, "waits": the_service().runtime.worker.waits}

    @router.get("/break")
    async def break_detector(kind: str, method: str):
        # On the class, as each stage has its own detectors.
        setattr(type(the_service().fabric_side.diagnoser.detectors[kind]), method, lambda *_: 1 / 0)

    return router
