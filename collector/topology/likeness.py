"""When one name may be a slip of the keyboard for another. `names.py` says when two spellings are both right."""

import re
from functools import lru_cache

from collector.topology.names import canonical_guid, device_key, plain_name, port_key

# Netdevs, RDMA devices, and InfiniBand's port numbers.
_NIC_NAME = re.compile(r"(eth|en|em|ib|bond|rdma|roce|efa|mlx\d_|bnxt_re|ionic_|irdma|hfi1_|hca|0x|\d).*")


def differ_only_in_style(one: str, other: str) -> bool:
    """In leading zeros or punctuation, as `leaf1` and `leaf-01` do."""
    one, other = _comparable(one, other)
    return _words(one) == _words(other)


def are_one_key_apart(one: str, other: str) -> bool:
    """A character is missing, added, wrong or out of place."""
    one, other = _comparable(one, other)
    return not _less_one(one).isdisjoint(_less_one(other))


def likeness_keys(device: str) -> set[str]:
    """Two devices whose names are alike in either way share one of these. A GUID is like no other."""
    key = device_key(device)
    return set() if canonical_guid(key) else {_words(key), *_less_one(key)}


def shape(device: str) -> str:
    """Equal for the devices of one series, such as `gpu007` and `gpu112`."""
    return re.sub(r"\d", "#", plain_name(device))


def port_numbers(port: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"[0-9]{1,18}", port_key(port)))


def is_nic_name(port: str) -> bool:
    """A NIC rightly has several such names at once, and a plan may use any."""
    return bool(_NIC_NAME.fullmatch(port_key(port)))


def _comparable(one: str, other: str) -> tuple[str, str]:
    """Domains count only where both names have one."""
    full, short = (plain_name(one), plain_name(other)), (device_key(one), device_key(other))
    return full if full[0] != short[0] and full[1] != short[1] else short


@lru_cache(maxsize=8192)
def _words(name: str) -> str:
    return " ".join(word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", name))


def _less_one(name: str) -> set[str]:
    return {name, *(name[:at] + name[at + 1 :] for at in range(len(name)))}
