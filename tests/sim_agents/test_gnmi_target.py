import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
import yaml

from collector.model.errors import InputError
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from sim_agents.gnmi_target import SwitchTargets
from sim_agents.simulation import Simulation
from tests.sources.gnmi.targets import T0, ports_of, subscribed, until

pytestmark = pytest.mark.anyio

# pygnmi's stubs and ours cannot load in one process.
PYGNMI = """
import json, sys
from pygnmi.client import gNMIclient

with gNMIclient(target=("127.0.0.1", int(sys.argv[1])), insecure=True) as client:
    paths = [{"path": "interfaces/interface[name=swp1]/state/counters"}, {"path": "lldp"}]
    stream = client.subscribe2({"subscription": paths, "mode": "once", "encoding": sys.argv[2]}, target="leaf1")
    updates = [message.get("update") for message in stream]
    leaves = {leaf["path"]: leaf["val"] for each in updates if each for leaf in each["update"]}
    print(json.dumps([client.capabilities()["supported_encodings"], leaves]))
"""


@asynccontextmanager
async def switches(names):
    targets = SwitchTargets("127.0.0.1:0", names)
    await targets.start()
    try:
        yield targets
    finally:
        await targets.stop()


def report_of(time, **values):
    columns = (Column("rx_bytes"), Column("crc_errors"))
    declaration = Declaration("leaf1", (Port("swp1", Endpoint("gpu1", "eth0")), Port("swp2")), columns)
    return Report.from_values(declaration, time, [values, values])


def configured(targets):
    return yaml.safe_load(targets.config_snippet())["gnmi"]["targets"]


@pytest.mark.parametrize(("encoding", "octets"), [("proto", 2**63 + 5), ("json_ietf", str(2**63 + 5))])
async def test_an_independent_client_reads_the_paths_that_it_asks_for(encoding, octets):
    async with switches(["leaf1", "leaf2"]) as targets:
        targets.publish(report_of(T0, rx_bytes=2**63 + 5, crc_errors=1))
        command = [sys.executable, "-c", PYGNMI, targets.address.partition(":")[2], encoding]
        result = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    encodings, leaves = json.loads(result.stdout)
    neighbor = "lldp/interfaces/interface[name=swp1]/neighbors/neighbor[id=1]/state"
    assert encoding in encodings
    assert leaves == {
        "interfaces/interface[name=swp1]/state/counters/in-octets": octets,
        f"{neighbor}/system-name": "gpu1",
        f"{neighbor}/port-id": "eth0",
    }


async def test_the_collector_reads_back_what_a_switch_published():
    sent = next(report for report in Simulation().step() if report.declaration.role == "leaf")
    async with switches([sent.declaration.device]) as targets:
        targets.publish(sent)
        async with subscribed(*configured(targets)) as (_, reports):
            (got,) = await until(lambda: reports)
    not_in_dialect = {"pfc_watchdog_events"}
    assert ports_of(got) == {
        port: {name: value for name, value in values.items() if name not in not_in_dialect}
        for port, values in ports_of(sent).items()
    }
    assert set(got.declaration.ports) == {port._replace(domain=None) for port in sent.declaration.ports}
    assert (got.declaration.role, got.declaration.rack) == (sent.declaration.role, sent.declaration.rack)


async def test_a_value_that_becomes_unreadable_is_deleted():
    now = [T0]
    async with switches(["leaf1"]) as targets:
        targets.publish(report_of(T0, rx_bytes=1, crc_errors=1))
        async with subscribed(*configured(targets), clock=lambda: now[0]) as (_, reports):
            await until(lambda: reports)
            now[0] += 10
            targets.publish(report_of(now[0], rx_bytes=2))
            await until(lambda: len(reports) == 2)
    assert reports[1].port_values(0) == {"rx_bytes": 2}


async def test_an_address_in_use_is_named():
    async with switches(["leaf1"]) as targets:
        with pytest.raises(InputError, match="in use"):
            await SwitchTargets(targets.address, ["leaf2"]).start()
