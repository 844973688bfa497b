"""A RoCE link that only node_exporter shows, under two names that nothing ties together.

Its RDMA device says Disabled, or Polling, whenever the link is down. Only the netdev knows whether an operator shut
it. So where a netdev goes down at that moment, it speaks for the cable. Where none does, the RDMA device must.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple


class RocePortState(NamedTuple):
    down_since: float | None  # None while it is up, and if it never was
    has_left: bool = False


def admin_states(
    adapters: Mapping[str, RocePortState],
    netdevs: Mapping[str, RocePortState],
    layers: Mapping[str, str],
    within_s: float,
) -> Iterator[tuple[str, int]]:
    """The `admin_up` of one host's adapters that have gone down, where it is not what their drivers say."""
    falls = sorted(each.down_since for each in netdevs.values() if each.down_since is not None and not each.has_left)
    # Containers take the netdevs of RoCE adapters. Those of InfiniBand are not read at all.
    unstated = "ethernet" if any(each.has_left for each in netdevs.values()) else ""
    for port, (since, _) in adapters.items():
        if since is not None and (layers[port] or unstated) == "ethernet":
            together = next((each for each in falls if abs(each - since) <= within_s), None)
            if together is not None:
                falls.remove(together)
            yield port, int(together is None)
