"""NATS nodes, shards and diagnosers as processes on loopback, for the demo, the benchmark and the tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import httpx
import yaml

from collector.model.errors import InputError
from collector.wire.client import StreamingClient
from sim_agents.live import LiveFabric
from sim_agents.simulation import Simulation


class LocalCluster:
    """Members are known by name. One that was stopped starts again with the same addresses and data."""

    def __init__(self, folder: Path, nodes: int = 3) -> None:
        # Debian puts it where only root's PATH looks.
        program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
        if program is None:
            raise InputError("this needs nats-server 2.9 or later; on Debian or Ubuntu: apt install nats-server")
        self.folder, self.processes = folder, dict[str, subprocess.Popen[bytes]]()
        self.urls, self.grpc = dict[str, str](), dict[str, str]()
        self._commands: dict[str, list[str]] = {}
        self._held = ExitStack()
        self._http = self._held.enter_context(httpx.Client(timeout=30, trust_env=False))
        self.nodes = [f"nats-{number}" for number in range(1, nodes + 1)]
        self.servers = [f"nats://{self.address()}" for _ in self.nodes]
        routes = [self.address() for _ in self.nodes]
        for name, server, route in zip(self.nodes, self.servers, routes, strict=True):
            lines = [f"server_name: {name}", f'listen: "{server.removeprefix("nats://")}"']
            lines.append(f'jetstream {{ store_dir: "{folder / name}", max_file_store: 8GB }}')
            if nodes > 1:
                peers = ", ".join(f'"nats://{each}"' for each in routes)
                lines.append(f'cluster {{ name: fabricwatch, listen: "{route}", routes: [{peers}] }}')
            (folder / f"{name}.conf").write_text("\n".join(lines) + "\n")
            self._commands[name] = [program, "--config", str(folder / f"{name}.conf")]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.processes)
        self._held.close()

    def address(self) -> str:
        """A free port. It stays bound, without listening, so that nothing else gets it while its member is down."""
        held = self._held.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{held.getsockname()[1]}"

    def settings(self, role: str, name: str, **cluster: Any) -> dict[str, Any]:
        return {"role": role, "name": name, "servers": self.servers, "replicas": len(self.nodes), **cluster}

    def add(self, role: str, name: str, config: Mapping[str, Any] | None = None, **cluster: Any) -> None:
        http, grpc, path = self.address(), self.address(), self.folder / f"{name}.yaml"
        document = {"data_dir": str(self.folder / name), "http": {"listen": http}, "grpc": {"listen": grpc}}
        path.write_text(yaml.safe_dump({**document, "cluster": self.settings(role, name, **cluster), **(config or {})}))
        self._commands[name] = [sys.executable, "-m", "collector", "serve", "--config", str(path)]
        self.urls[name] = f"http://{http}"
        if role == "shard":
            self.grpc[name] = grpc

    def start(self, *names: str) -> None:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("FABRICWATCH_")}
        for name in names:
            with (self.folder / f"{name}.log").open("a") as log:
                self.processes[name] = subprocess.Popen(self._commands[name], stdout=log, stderr=log, env=environment)

    def stop(self, *names: str, how: signal.Signals = signal.SIGKILL) -> None:
        for name in names:
            self.processes[name].send_signal(how)
        for name in names:
            self.processes.pop(name).wait()

    def get(self, name: str, path: str) -> httpx.Response:
        return self._http.get(self.urls[name] + path)

    def status(self, name: str) -> str:
        """As /readyz has it, or "down"."""
        try:
            return str(self._http.get(f"{self.urls[name]}/readyz", timeout=5).json()["status"])
        except httpx.TransportError:
            return "down"

    def active(self, *diagnosers: str) -> str | None:
        return next((name for name in diagnosers if self.status(name) in ("ready", "degraded")), None)


def sharded_fabric(simulation: Simulation, collectors: Mapping[str, list[str]], **options: Any) -> LiveFabric:
    """`collectors` has each device's own list. Devices' clocks are right, so make the simulation without nuisances."""
    live = LiveFabric(simulation, [], streamed=(), **options)
    live.clients = {device: StreamingClient(addresses) for device, addresses in collectors.items()}
    return live
