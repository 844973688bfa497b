"""A collector whose hosts have a fault of each kind that is no cable's, and whose coverage has gaps."""

from contextlib import contextmanager

from collector.model.catalogue import Role
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.harness import Collector
from tests.setting_fleet import ADAPTER, NEW

HOSTS, WRONG_MTU = [f"gpu{number}" for number in range(168)], [f"gpu{number}" for number in range(100, 140)]
ADDRESS = "0000:9b:00.0"
LINE = f"mlx5_core {ADDRESS}: probe failed <img src=x onerror=alert(1)> now run `reboot`"
ODD_NETDEV = "eth`id`"
_COLUMNS = (Column("oper_up"), Column("speed_gbps"))
_WIDE = dict.fromkeys(("pcie_link", "pcie_link_best", "pcie_capability"), "32 GT/s x16")
_CONFIG = {"ignore": [{"device": "gpu9", "reason": "on the bench"}]}


def _adapter(number, nic, is_late):
    stated = ADAPTER | _WIDE | {"netdev": f"eth{nic}", "pci_address": f"0000:2{nic}:00.0"}
    if number % 2:
        stated["firmware"] = NEW
    if is_late and nic == 1 and f"gpu{number}" in WRONG_MTU:
        stated["mtu"] = 1500
    return stated | {
        (2, 0): {"pcie_link": "32 GT/s x8"},
        (6, 1): {"sm_lid": 1, "sm_state": "silent"},
        (101, 1): {"netdev": ODD_NETDEV},
    }.get((number, nic), {})


def _host(number, now, started_at):
    nics = range(1 if number == 3 else 2)
    # No agent reads the leaves, which are known only as neighbours.
    ports = tuple(
        Port(f"mlx5_{nic}", Endpoint(f"leaf{number // 24 * 2 + nic}", f"swp{number % 24 + 1}")) for nic in nics
    )
    if number == 7:  # as the agent declares an adapter that never came up
        ports += (Port(ADDRESS),)
    declaration = Declaration(f"gpu{number}", ports, _COLUMNS, 30, role=Role.HOST)
    report = Report.from_values(
        declaration, now, [{"oper_up": 1, "speed_gbps": 400}] * len(nics) + [{}] * (number == 7)
    )
    settings = {
        (f"mlx5_{nic}", name): str(value)
        for nic in nics
        for name, value in _adapter(number, nic, now > started_at).items()
    }
    if number == 5:
        settings["", "fabric_manager"] = "failed"
    events = (LogEvent("1", started_at, "probe_failed", LINE, ADDRESS * (number == 7), ADDRESS),) * (number in (4, 7))
    report.facts = DeviceFacts(settings, None if number == 101 else events)
    return report


@contextmanager
def troubled_hosts(folder):
    with Collector(folder, _CONFIG) as collector:
        started_at = collector.clock.now
        for now in (started_at + 30 * step for step in range(9)):
            collector.feed([_host(number, now, started_at) for number in range(len(HOSTS))], now)
        yield collector
