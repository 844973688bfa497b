"""Adapters of one host in one subnet. By default any of them answers ARP for all, and one route serves them all."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Interface, IPv4Network
from typing import NamedTuple

import numpy as np

from collector.engine.analysis.comparison import groups
from collector.engine.analysis.odd_settings import SettingComparison
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.analysis.roce.ports import alike_rows, codes_of, is_of_host, ports_in_use
from collector.engine.analysis.setting_accounts import as_literal
from collector.engine.analysis.wrong_settings import WrongSetting
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.roce_values import OFF
from collector.model.wording import some_of

_FIRST_TABLE = 100
_STRICT = 1  # rp_filter then drops what comes in by another port than the route back leaves by
_MOST_NAMED = 4
_KEYS = ("arp_ignore", "arp_filter", "rp_filter")


class _Sharing(NamedTuple):
    """The ports of one host that share a subnet."""

    place: int
    subnet: str
    addresses: dict[int, str]  # by row
    unruled: list[int] | None  # the rows whose address has no source rule; None if the rules were not read
    answers_for_all: bool | None  # None: `all` does not prevent it, and the interfaces' own values were not read
    lives_without_rules: bool


def check_shared_subnets(scene: Scene, compared: Mapping[str, SettingComparison]) -> Iterator[WrongSetting]:
    sharings = list(_sharings(scene)) if "addresses" in scene.fabric.settings else []
    # Where a reading leaves doubt, what most hosts have settles it.
    most_have_rules = 2 * sum(each.unruled == [] for each in sharings) > len(sharings)
    all_arp = scene.fabric.setting_column("all_arp_ignore").numbers[[device_place(each.place) for each in sharings]]
    most_guard_arp = 2 * (all_arp > 0).sum() > len(sharings)
    for each, arp_ignore in zip(sharings, all_arp.tolist(), strict=True):
        lacks_rules = each.unruled and (most_have_rules or not each.lives_without_rules)
        lacks_guard = each.answers_for_all or (each.answers_for_all is None and most_guard_arp and arp_ignore == 0)
        if not (lacks_rules or lacks_guard):
            continue
        names = some_of([scene.fabric.port_names[row] for row in each.addresses], _MOST_NAMED)
        shared, evidence = f"{names} share the subnet {each.subnet}", {"subnet": each.subnet}
        if each.unruled and lacks_rules:
            found = OFF if len(each.unruled) == len(each.addresses) else "for only some addresses"
            reason = f"{shared}, so their traffic leaves by one of them" + ". Most hosts have them" * most_have_rules
            remedy = _add_rules(scene, each, each.unruled)
            yield WrongSetting(each.place, "source_rules", found, "for each address", reason, remedy, evidence=evidence)
        if lacks_guard:
            reason = f"{'they share that subnet' if lacks_rules else shared}, so any of them answers ARP for the others"
            if each.answers_for_all is None:
                reason += " unless its own arp_ignore, which was not read, is set. Most hosts set it for all"
            elif not scene.fabric.setting_text(each.place, "all_arp_filter"):
                reason += " unless arp_filter, which was not read, is set"
            yield WrongSetting(each.place, "all_arp_ignore", "0", "1", reason, evidence=evidence)


def _sharings(scene: Scene) -> Iterator[_Sharing]:
    fabric = scene.fabric
    rows = np.flatnonzero(ports_in_use(scene) & is_of_host(scene) & (fabric.setting_column("addresses").codes > 0))
    # Where a host's RDMA ports are known, its other ports are no part of the fabric.
    is_rdma = np.logical_or.reduce([codes_of(scene, name, rows) > 0 for name in ("link_layer", "gids", "netdev")])
    rows = rows[is_rdma | (scene.device_sum(rows[is_rdma])[fabric.owner[rows]] == 0)]
    subnets = np.array([_subnet(text) for text in fabric.setting_column("addresses").texts])[
        codes_of(scene, "addresses", rows)
    ]
    rows, subnets = rows[subnets > 0], subnets[subnets > 0]
    shared = groups(fabric.owner[rows], subnets, codes_of(scene, "netdev_master", rows))
    has_fellows = np.bincount(shared)[shared] > 1
    for same in alike_rows(rows[has_fellows], shared[has_fellows]):
        if sharing := _sharing(scene, same.tolist()):
            yield sharing


def _sharing(scene: Scene, rows: list[int]) -> _Sharing | None:
    text = scene.fabric.setting_text
    # The ports of a bond have one address between them.
    by_address = {text(row, "addresses").split()[0]: row for row in rows}
    rules = text(rows[0], "source_rules").split()
    if len(by_address) < 2 or "vrf" in rules or is_outside_fabric(scene, rows[0]):
        return None
    addresses = {row: address.partition("/")[0] for address, row in by_address.items()}
    unruled = [row for row, address in addresses.items() if not _has_rule(rules, address, _netdev(scene, row))]
    # In effect each is the greater of the value for all and the interface's own.
    ignore, filters, reverse = ([(text(row, f"all_{key}"), text(row, key)) for row in addresses] for key in _KEYS)
    ignores, is_filtered = (
        [max(map(int, filter(None, pair)), default=0) for pair in each] for each in (ignore, filters)
    )
    is_open = [not (own in (1, 2) or other) for own, other in zip(ignores, is_filtered, strict=True)]
    is_surely_open = any(opens and all(pair) for opens, pair in zip(is_open, ignore, strict=True))
    is_strict = any(max(pair) == str(_STRICT) for pair in reverse)
    return _Sharing(
        device_place(scene.fabric.device_at(rows[0])),
        str(IPv4Interface(next(iter(by_address))).network),
        addresses,
        unruled if rules else None,
        is_surely_open or (None if any(is_open) else False),
        # The first can do without a rule, since its route leads the main table.
        unruled == [min(addresses)]
        or (all(each in (1, 2) for each in ignores) and not (is_strict or any(is_filtered))),
    )


def _netdev(scene: Scene, row: int) -> str:
    return scene.fabric.setting_text(row, "netdev") or scene.fabric.port_names[row]


def _has_rule(rules: list[str], address: str, netdev: str) -> bool:
    if address in rules or netdev in rules:
        return True
    for rule in rules:
        with suppress(ValueError):
            if "/" in rule and IPv4Interface(address).ip in IPv4Network(rule, strict=False):
                return True
    return False


@lru_cache(maxsize=1 << 17)
def _subnet(addresses: str) -> int:
    """A number for the subnet of the first address; 0 if there is none."""
    try:
        network = IPv4Interface(addresses.partition(" ")[0]).network
    except ValueError:
        return 0
    return int(network.network_address) << 6 | network.prefixlen


def _add_rules(scene: Scene, sharing: _Sharing, rows: list[int]) -> str:
    commands = []
    for row in rows:
        table, address = _FIRST_TABLE + list(sharing.addresses).index(row) + 1, sharing.addresses[row]
        netdev = as_literal(shlex.quote(_netdev(scene, row)))
        commands += [f"ip route add {sharing.subnet} dev {netdev} src {address} table {table}"]
        commands += [f"ip rule add from {address} table {table}"]
    return f"run `{'; '.join(commands)}`, with other table numbers if those are taken"
