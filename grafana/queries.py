"""Pieces of PromQL that the dashboards share.

Every series of the fabric goes through `max by`, which drops `instance`: a device may be known to several
collectors, or move between shards, and still makes one line.
"""

ALERT = "alert_start_timestamp_seconds"


def matches(label: str, variable: str = "") -> str:
    """Grafana does not escape a quote in a value by default; as a regex in a raw string, it needs none."""
    return f"{label}=~`${{{variable or label}:regex}}`"


def series(name: str, *matchers: str) -> str:
    return f"fabricwatch_{name}{{{', '.join([matches('job'), *matchers])}}}"


_PLACE = (matches("fabric"), matches("rack"), matches("device"))
DEVICES = series("device_info", *_PLACE)


def in_scope(expression: str) -> str:
    return f"({expression} and on (device) {DEVICES})"


def by_device(name: str) -> str:
    return in_scope(f"max by (device) ({series(f'device_{name}', matches('device'))})")


def by_port(name: str) -> str:
    return in_scope(f"max by (device, port) ({series(f'port_{name}', matches('device'))})")


def port_increase(name: str) -> str:
    return in_scope(f"sum by (device, port) (increase({series(f'port_{name}', matches('device'))}[$__range]))")


def alerts(*matchers: str) -> str:
    return series(ALERT, *_PLACE, *matchers)


def of_kinds(*kinds: str) -> str:
    return f'kind=~"{"|".join(kinds)}"'


def worst_devices(name: str, count: int = 10) -> str:
    """Ranked once over the whole range: a plain topk ranks at each step, and so can draw thousands of lines."""
    summary = series(f"device_max_{name}", matches("device"))
    peaks = f"max by (device) (max_over_time({summary}[$__range] @ end()))"
    known = f"last_over_time({DEVICES}[$__range] @ end())"
    return f"max by (device) ({summary}) and on (device) topk({count}, {peaks} and on (device) {known})"


def by_role(aggregate: str, name: str) -> str:
    roles = f"max by (device, role) ({DEVICES})"
    values = f"max by (device) ({series(f'device_{name}', matches('device'))})"
    return f"{aggregate} by (role) ({roles} * on (device) group_left () {values})"


def count_of(expression: str, among: str) -> str:
    """Zero only while `among` has data, so that a collector that is down does not look like a healthy fabric."""
    return f"count({expression}) or 0 * count({among})"
