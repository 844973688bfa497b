"""The output of pdsh, clush and dshbak, which covers many hosts, as each host's own."""

import re
from collections import Counter

from collector.model.errors import InputError
from collector.parsing.saved_text import MAX_FILE_BYTES
from collector.topology.hostlist import expand_hostlist

MOST_HOSTS = 20_000
_HOSTS = r"[A-Za-z0-9][\w.\[\],-]{0,4000}+"
# Lines that follow each other with the same name before them, as pdsh and clush print them.
_OF_ONE_HOST = re.compile(rf"(?m)^({_HOSTS}):(?: .*)?\n(?:\1:(?: .*)?\n){{0,500}}")
# dshbak and `clush -b` print the output of the hosts that agree once, under their names.
_GATHERED = re.compile(rf"(?m)^-{{15,16}}\n({_HOSTS})(?: \([0-9]+\))?\n-{{15,16}}\n")
_NUMBERED_HOST = re.compile(r"(?=[a-z.\[-]{0,63}[0-9])(?![0-9a-f]+$)[a-z0-9.\[\],-]{2,}")
_PLAIN_HOST = re.compile(r"[a-z][a-z0-9.-]+")
# ifconfig, and the kernel in a log without times, begin lines with the name of a device.
_OF_A_DEVICE = re.compile(r"(?:eth|ib[ps]?|en[ops]|bond|nvme|nvidia-nvswitch|docker|veth|br)[0-9]")
_LAUNCHERS = ("clush", "pdsh", "pdcp")
_FEWEST_LINES_A_HOST = 4
_EXITED_WITH_1 = re.compile(
    rf"(?m)^(?:pdsh@[\w.-]++|clush): ({_HOSTS})(?: \([0-9]+\))?: (?:ssh )?exited with exit code 1$"
)


def by_host(output: str, is_launched: bool) -> dict[str, str]:
    """Lines of no host are under the empty name. `is_launched`: the command line was that of such a program."""
    parts = _gathered(output, is_launched) or _prefixed(output if output.endswith("\n") else output + "\n", is_launched)
    texts: dict[str, list[str]] = {}
    left = MAX_FILE_BYTES
    for names, text in parts:
        hosts = expand_hostlist(names, MOST_HOSTS) if "[" in names or "," in names else (names,)
        if (left := left - len(text) * len(hosts)) < 0 or len(texts) > MOST_HOSTS:
            raise InputError(f"past the limit of {MOST_HOSTS:,} hosts, or of {MAX_FILE_BYTES >> 20} MiB for them all")
        for host in hosts:
            texts.setdefault(host, []).append(text)
    return {host: "".join(own) for host, own in texts.items()} or {"": output}


def hosts_without_a_match(output: str) -> list[str]:
    """grep exits with 1 where it finds nothing, and ssh with 255 where it does not get through."""
    hosts: dict[str, None] = {}
    for names in _EXITED_WITH_1.findall(output):
        hosts |= dict.fromkeys(expand_hostlist(names, MOST_HOSTS))
        if len(hosts) > MOST_HOSTS:
            raise InputError(f"past the limit of {MOST_HOSTS:,} hosts")
    return list(hosts)


def _gathered(output: str, is_launched: bool) -> list[tuple[str, str]]:
    before, *rest = _GATHERED.split(output) if "-" * 15 + "\n" in output else [output]
    parts = list(zip(rest[::2], rest[1::2], strict=True))
    return [("", before), *parts] if any(is_launched or _NUMBERED_HOST.fullmatch(name) for name, _ in parts) else []


def _prefixed(output: str, is_launched: bool) -> list[tuple[str, str]]:
    if not (is_launched or _OF_ONE_HOST.search(output[:20_000]) or _OF_ONE_HOST.search(output[-20_000:])):
        return []
    spans = [(found[1], *found.span()) for found in _OF_ONE_HOST.finditer(output)]
    lines = Counter[str]()
    for name, start, end in spans:
        lines[name] += output.count("\n", start, end)
    hosts = _hosts_among(lines, output.count("\n") - output.count("\n\n"), is_launched)
    parts, position = [], 0
    for name, start, end in (span for span in spans if span[0] in hosts):
        own = ("\n" + output[start:end]).replace(f"\n{name}: ", "\n").replace(f"\n{name}:\n", "\n\n")
        parts += [("", output[position:start]), (name, own[1:])]
        position = end
    return [*parts, ("", output[position:])] if parts else []


def _hosts_among(lines: Counter[str], total: int, is_launched: bool) -> set[str]:
    """Without the command line, a name must look like a host's, since many tools print `label: value`."""
    if is_launched and 2 * lines.total() >= total:
        return lines.keys() - _LAUNCHERS
    numbered = {name for name in lines if _NUMBERED_HOST.fullmatch(name) and not _OF_A_DEVICE.match(name)}
    if numbered and 2 * sum(map(lines.__getitem__, numbered)) >= total:
        return numbered
    plain = {name for name in lines if _PLAIN_HOST.fullmatch(name) and not _OF_A_DEVICE.match(name)}
    covered = sum(map(lines.__getitem__, plain))
    is_all_of_it = len(plain) > 1 and covered >= max(0.9 * total, _FEWEST_LINES_A_HOST * len(plain))
    return plain.difference(_LAUNCHERS) if is_all_of_it else set()
