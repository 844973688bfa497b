"""Reads a whole subnet in-band, through the programs of infiniband-diags. None of these commands changes a counter."""

import asyncio
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field

from collector.model.errors import InputError
from collector.parsing.infiniband import Values
from collector.parsing.names import cleaned_label
from collector.sources.common.programs import Tools, run_program
from collector.sources.infiniband import ibqueryerrors
from collector.sources.infiniband.counters import ERRORS, stream_values
from collector.sources.infiniband.managers import ManagerWatch
from collector.sources.infiniband.output import Output
from collector.topology.formats import iblinkinfo, ibnetdiscover
from collector.topology.subnet import Subnet, SubnetPort, guid_of

_PROGRAMS = ("ibnetdiscover", "iblinkinfo", "ibqueryerrors", "sminfo", "saquery")
_ORIGIN = re.compile(r"Initiated from node ([0-9a-f]{1,16}) port ([0-9a-f]{1,16})")
_FAILED_QUERY = re.compile(r"(\w+) query failed on .*, (?:Lid (\d+)|DR path).* port (\d+)")
_ALL_PORTS = 255


@dataclass(slots=True)
class Sweep:
    subnet: Subnet
    values: dict[SubnetPort, Values] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    unanswered: list[SubnetPort] = field(default_factory=list)  # ports that are up, and whose far end gives no answer
    settings: dict[SubnetPort, dict[str, str]] = field(default_factory=dict)


class Diags:
    def __init__(self, timeout_s: float, options: Sequence[str] = ()) -> None:
        """`options`, such as the adapter to ask through, go to every program."""
        self._timeout_s, self._options = timeout_s, options
        self._paths = {name: Tools().find(name) or "" for name in _PROGRAMS}
        if missing := [name for name, path in self._paths.items() if not path]:
            raise InputError(f"cannot find {', '.join(missing)}; install infiniband-diags")
        self._managers = ManagerWatch(self._run)

    async def sweep(self) -> Sweep:
        """Raises InputError if the cabling or the links' states cannot be read."""
        with tempfile.TemporaryDirectory(prefix="fabricwatch-") as folder:
            # The subnet is walked once, and the other programs work from that.
            cache = f"{folder}/subnet"
            cabling = await self._run("ibnetdiscover", "--cache", cache)
            subnet = await asyncio.to_thread(ibnetdiscover.parse, cabling.lines(), cabling.program)
            if not subnet.cables:
                raise InputError("ibnetdiscover found no cable: this host's own link may be down")
            # The site's thresholds would hide small counts.
            query = ("ibqueryerrors", "--skip-sl", "--threshold-file", os.devnull)
            links, errors, traffic, (manager, problem) = await asyncio.gather(
                self._run_on(cache, "iblinkinfo", "--line"),
                self._run_on(cache, *query),
                self._run_on(cache, *query, "--counters"),
                self._managers.settings(),
            )
        sweep = await asyncio.to_thread(combine, subnet, links, errors, traffic)
        sweep.problems += [problem] * bool(problem)
        sweep.settings[_entrance(subnet, cabling.text)] = _by_node_guid(manager, subnet)
        return sweep

    async def _run_on(self, cache: str, program: str, *arguments: str) -> Output:
        """A node that answers only in part spoils the cache, and then the program must walk the subnet itself."""
        output = await self._run(program, "--load-cache", cache, *arguments)
        return await self._run(program, *arguments) if "cached fabric" in output.problem else output

    async def _run(self, program: str, *arguments: str) -> Output:
        try:
            async with asyncio.timeout(self._timeout_s):
                status, output, warnings = await run_program([self._paths[program], *self._options, *arguments])
        except TimeoutError:
            return Output(program, problem=f"no answer in {self._timeout_s:g} s")
        text = output.decode(errors="replace")
        # ibqueryerrors exits with 1 when it has found errors.
        if status == 0 or (status == 1 and "## Summary" in text):
            return Output(program, text, warnings)
        last_words = re.sub(r"\[\d+\] ", "", (warnings or text).strip().rpartition("\n")[2])
        return Output(program, problem=cleaned_label(last_words, 200) or f"exit status {status}")


def _entrance(subnet: Subnet, listing: str) -> SubnetPort:
    """The port to which this host is cabled. It states the manager, since this host's own agent speaks for ours."""
    node, own = map(guid_of, origin.groups()) if (origin := _ORIGIN.search(listing)) else ("", "")
    if node not in subnet.nodes:
        return subnet.cables[0].a
    cabled = [(end, port) for end, port in subnet.ports() if end.guid == node and port.peer]
    if subnet.nodes[node].is_switch:
        return cabled[0][0]
    return next((port.peer for _, port in cabled if port.peer and port.guid in (own, "")), subnet.cables[0].a)


def _by_node_guid(manager: dict[str, str], subnet: Subnet) -> dict[str, str]:
    """A manager gives its port's GUID, and a device is known by its nodes'."""
    guid = manager.get("sm_guid", "")
    node = next((end.guid for end, port in subnet.ports() if guid and port.guid == guid), guid)
    return {name: text for name, text in (manager | {"sm_guid": node}).items() if text}


def combine(subnet: Subnet, links: Output, errors: Output, traffic: Output) -> Sweep:
    sweep = Sweep(subnet)
    # The programs name a port now by its node's GUID, now by its own.
    node_guids = {port.guid: end.guid for end, port in subnet.ports()} | {guid: guid for guid in subnet.nodes}
    # A port that gives no state has a line of nonsense.
    lines = [line for line in links.lines() if "NoChange/" not in line]
    for end, port in iblinkinfo.parse(lines, links.program).ports():
        if end.guid in node_guids and end.number:
            own = subnet.port(SubnetPort(node_guids[end.guid], end.number))
            own.state, own.lid = port.state, port.lid
    for end, port in subnet.ports():
        if port.state.get("oper_up") and not (port.peer and subnet.port(port.peer).state):
            sweep.unanswered.append(end)
    counts, unread = _counts(sweep, errors, node_guids)
    amounts, _ = _counts(sweep, traffic, node_guids)
    zeros, missed = dict.fromkeys(ERRORS.values(), 0), 0
    for end, port in subnet.ports():
        state = {"infiniband": 1, **port.state}
        if port.state and end not in unread:
            sweep.values[end] = state | (counts.get(end) or zeros) | amounts.get(end, {})
        elif port.state.get("subnet_active") == 0 or port.state.get("oper_up") == 0:
            sweep.values[end] = state  # bad news needs no counters
        else:
            missed += 1
    if missed:
        sweep.problems.append(f"ports whose counters cannot be read, and that are left out: {missed:,}")
    return sweep


def _counts(
    sweep: Sweep, output: Output, node_guids: dict[str, str]
) -> tuple[dict[SubnetPort, Values], set[SubnetPort]]:
    """What ibqueryerrors lists, and the ports of which its silence does not mean zero."""
    subnet = sweep.subnet
    try:
        listing = ibqueryerrors.parse(output.lines(), output.program)
        failures = _FAILED_QUERY.findall(output.warnings)
        if listing.nodes_checked != len(subnet.nodes) or listing.failures > len(failures):
            raise InputError(f"{output.program}: did not say which of the {len(subnet.nodes):,} nodes it has read")
    except InputError as error:
        sweep.problems.append(str(error))
        return {}, {end for end, _ in subnet.ports()}
    failed_ports = {(int(lid or 0), int(number)) for _, lid, number in failures}
    # Without a node's capabilities the program falls back to narrower counters, whose totals differ.
    failed_lids = {
        int(lid or 0) for query, lid, port in failures if query == "classportinfo" or int(port) == _ALL_PORTS
    }
    failed_nodes = {end.guid for end, port in subnet.ports() if port.lid in failed_lids}
    unread = {
        end
        for end, port in subnet.ports()
        if not port.lid or end.guid in failed_nodes or (port.lid, end.number) in failed_ports
    }
    listed = (
        (SubnetPort(node_guids.get(guid, guid), number), each) for (guid, number), each in listing.readings.items()
    )
    return {end: stream_values(reading) for end, reading in listed if end not in unread}, unread
