"""The words of a `pcie_degraded` alert."""

import shlex
from typing import NamedTuple

from collector.engine.analysis.fault import Account
from collector.engine.analysis.fleet_wide import as_fleet_wide
from collector.engine.analysis.narrow_links import CommonNarrowing, Narrowing, NarrowLink, address_of
from collector.engine.fabric.scene import Scene
from collector.model.pcie import AT_LEAST, card_of
from collector.model.wording import plural, some_of
from collector.topology.names import natural_order

_MOST_NAMED = 4
_RESEAT = "Drain the host and power it off. Reseat the adapter, and any riser or cable on its path."
_FIND_ERRORS = (
    f"{_RESEAT} `journalctl -k | grep -A2 'PCIe Bus Error'` shows which link has the errors."
    " If they return, replace the riser, and then the adapter."
)


class PcieSign(NamedTuple):
    """One thing that is wrong with the path of some ports."""

    rows: list[int]
    since: float
    seen_at: float
    narrow: NarrowLink | None = None
    corrected: float = 0
    uncorrected: float = 0
    address: str = ""  # of the function that logged the errors


def errors_in_words(corrected: float, uncorrected: float) -> str:
    counts = ((uncorrected, "uncorrected error"), (corrected, "corrected error"))
    return " and ".join(plural(round(count), noun) for count, noun in counts if count) or "errors"


def account_of_path(scene: Scene, rows: list[int], signs: list[PcieSign]) -> Account:
    host, names = scene.fabric.node_of(rows[0]).name, [scene.fabric.port_names[row] for row in rows]
    ports = f"{host} {some_of(names, _MOST_NAMED)}"
    corrected, uncorrected = max(each.corrected for each in signs), max(each.uncorrected for each in signs)
    if narrow := next((each.narrow for each in signs if each.narrow), None):
        account = _account_of_link(scene, ports, narrow)
    else:
        account = Account("", _FIND_ERRORS, {"address": address_of(scene, rows[0])}, "errors")
    if corrected or uncorrected:
        reporter = next((each.address for each in signs if each.address), "")
        path = "The path" if narrow else f"The PCIe path of {ports}"
        cost = (
            "An uncorrected error can stop the adapter"
            if uncorrected
            else "Each is sent again, so the link is marginal"
        )
        by = f", reported by {reporter}" if reporter else ""
        errors = f"{path} has had {errors_in_words(corrected, uncorrected)}{by}. {cost}."
        account.summary = f"{account.summary} {errors}".strip()
        account.evidence |= {"corrected_errors": corrected, "uncorrected_errors": uncorrected}
        account.evidence |= {"reported_by": reporter} if reporter else {}
    account.affected = account.faulty = rows
    return account


def account_of_many(scene: Scene, rows: list[int], common: CommonNarrowing) -> Account:
    narrow = next(each for each in common.links if any(path.row == rows[0] for path in each.paths))
    account = _account_of_link(scene, scene.name(rows[0]), narrow)
    hosts = sorted({scene.fabric.node_of(row).name for row in rows}, key=natural_order)
    if len(rows) > 1:
        account.summary += f" The same goes for {plural(len(rows) - 1, 'other port')}."
        account.summary += f" The hosts are {some_of(hosts, _MOST_NAMED)}." * (len(hosts) > 1)
    if common.is_fleet_wide:
        account.action = f"Unless the hosts are meant to be this way, try this on one: {account.action}"
    account.evidence["devices"] = len(hosts)
    account.affected = account.faulty = rows
    return as_fleet_wide(account, common.is_fleet_wide)


def _account_of_link(scene: Scene, ports: str, narrow: NarrowLink) -> Account:
    row, address, link, at, *_ = narrow.paths[0]
    target, has_floor = narrow.target, scene.fabric.setting_text(row, "pcie_capability").startswith(AT_LEAST)
    why = {
        Narrowing.MISTRAINED: f"both its ends can do {target}",
        Narrowing.UNLIKE_OTHERS: f"like hosts have {target} there",
        Narrowing.SLOT: f"the adapter can do {target}, which the slot cannot",
        Narrowing.UNEXPLAINED: f"the adapter can do {AT_LEAST * has_floor}{target}",
    }[narrow.why]
    cost = f"It carries {link.gbps:.0f} Gb/s in place of {target.gbps:.0f}, which holds back any port above that."
    if narrow.ports_gbps > link.gbps:
        whose = "the port runs" if len(narrow.paths) == 1 else "the ports together run"
        lost = 1 - link.gbps / narrow.ports_gbps
        cost = f"It carries {link.gbps:.0f} Gb/s, and {whose} at {narrow.ports_gbps:g}:"
        cost += f" at least {lost:.0%} of that is lost."
    where = f" at {at}" if at != address else ""
    summary = f"The PCIe link of {ports} runs at {link}{where}, while {why}. {cost}"
    is_narrow = link.width < target.width
    action = f"{_RESEAT} Check the slot's bifurcation and link speed in the BIOS."
    if narrow.why is Narrowing.SLOT:
        action = f"Move the adapter to a slot of {target}, unless the BIOS is what limits this one."
    if card_of(at):
        action += f" Then check it with `sudo lspci -vv -s {shlex.quote(at)} | grep Lnk`."
    evidence = {
        "link": str(link),
        "expected": str(target),
        "link_gbps": round(link.gbps),
        "ports_gbps": narrow.ports_gbps or None,
        "address": address,
        "link_at": at,
    }
    return Account(summary, action, evidence, "width" if is_narrow else "speed")
