"""Reads a whole subnet in-band, through the programs of infiniband-diags. None of these commands changes a counter."""

import asyncio
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from collector.model.errors import InputError
from collector.parsing.infiniband import Values
from collector.parsing.names import cleaned_label
from collector.sources.common.programs import Tools, run_program
from collector.sources.infiniband import ibqueryerrors
from collector.sources.infiniband.counters import ERRORS, stream_values
from collector.topology.formats import iblinkinfo, ibnetdiscover
from collector.topology.subnet import Subnet, SubnetPort

_PROGRAMS = ("ibnetdiscover", "iblinkinfo", "ibqueryerrors")
_FAILED_QUERY = re.compile(r"(\w+) query failed on .*, (?:Lid (\d+)|DR path).* port (\d+)")
_ALL_PORTS = 255


class Output(NamedTuple):
    program: str
    text: str = ""
    warnings: str = ""
    problem: str = ""

    def lines(self) -> list[str]:
        if self.problem:
            raise InputError(f"{self.program}: {self.problem}")
        return self.text.split("\n")


@dataclass(slots=True)
class Sweep:
    subnet: Subnet
    values: dict[SubnetPort, Values] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class Diags:
    def __init__(self, timeout_s: float, options: Sequence[str] = ()) -> None:
        """`options`, such as the adapter to ask through, go to every program."""
        self._timeout_s, self._options = timeout_s, options
        self._paths = {name: Tools().find(name) or "" for name in _PROGRAMS}
        if missing := [name for name, path in self._paths.items() if not path]:
            raise InputError(f"cannot find {', '.join(missing)}; install infiniband-diags")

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
            query = ("ibqueryerrors", "--load-cache", cache, "--skip-sl", "--threshold-file", os.devnull)
            outputs = await asyncio.gather(
                self._run("iblinkinfo", "--load-cache", cache, "--line"),
                self._run(*query),
                self._run(*query, "--counters"),
            )
        return await asyncio.to_thread(combine, subnet, *outputs)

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


def combine(subnet: Subnet, links: Output, errors: Output, traffic: Output) -> Sweep:
    sweep = Sweep(subnet)
    # The programs name a port now by its node's GUID, now by its own.
    node_guids = {port.guid: end.guid for end, port in subnet.ports()} | {guid: guid for guid in subnet.nodes}
    for end, port in iblinkinfo.parse(links.lines(), links.program).ports():
        if end.guid in node_guids and end.number:
            own = subnet.port(SubnetPort(node_guids[end.guid], end.number))
            own.state, own.lid = port.state, port.lid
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
