"""The host agent: samples this host's ports once an interval and streams them to a collector."""

import asyncio
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from collector.model.samples import Declaration
from collector.model.tasks import run_until_stopped
from collector.sources.common.programs import Tools
from collector.sources.common.readings import PortReading
from collector.sources.hosts.choice import PortChoice
from collector.sources.hosts.facts import HostFacts
from collector.sources.hosts.nvlink import Nvml
from collector.sources.hosts.ports import HostPorts
from collector.sources.hosts.probes.prober import Prober
from collector.sources.hosts.sampler import Sampler
from collector.sources.hosts.sources import Host
from collector.wire.client import StreamingClient
from collector.wire.schedule import next_sample_at

OWN_SYSFS = Path("/sys")


def host_at(sysfs: Path, choice: PortChoice) -> Host:
    """This machine's tools and GPUs say nothing of the ports in another tree."""
    if sysfs.resolve() != OWN_SYSFS:
        return Host(sysfs, choice=choice)
    return Host(sysfs, Tools(), Nvml(import_module("pynvml")) if find_spec("pynvml") else None, choice)


async def run_agent(
    identity: Declaration, host: Host, client: StreamingClient, probes: bool = False, facts: HostFacts | None = None
) -> None:
    """Until SIGTERM or SIGINT."""
    prober = Prober(host, client, identity.interval_s)
    work = [client.run(), _sample(Sampler(host, identity.interval_s, facts), prober, identity, client)]
    if probes:
        work.append(prober.run())
    try:
        await run_until_stopped(*work)
    finally:
        host.stop()


async def _sample(sampler: Sampler, prober: Prober, identity: Declaration, client: StreamingClient) -> None:
    ports, interval = HostPorts(identity), identity.interval_s
    while True:
        began = time.time()
        readings = await asyncio.to_thread(sampler.sample, time.monotonic())
        readings += [(0, reading) for reading in prober.readings()]
        # An adapter that never came up has no port, and goes by its PCI address.
        events = (sampler.facts and sampler.facts.events) or ()
        readings += [(0, PortReading(each.port)) for each in events if each.port and each.port == each.address]
        report = ports.report(readings, began)
        report.facts = sampler.facts
        client.submit(report)
        due = next_sample_at(identity.device, interval, began + interval / 2)
        await asyncio.sleep(max(0.0, min(interval * 1.5, due - time.time())))
