"""The committed dashboards, and what Grafana does to a query before it sends it."""

import json
import re

from tests.support import ROOT

BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "grafana/dashboards").glob("*.json"))}


def interpolate(query, chosen, range_s):
    """A variable that is not in `chosen` is at All."""

    def as_regex(match):
        return re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", chosen[match[1]]) if match[1] in chosen else ".*"

    query = query.replace("$__range", f"{range_s}s").replace("$__rate_interval", "2m")
    return re.sub(r"\$\{(\w+):regex\}", as_regex, query)
