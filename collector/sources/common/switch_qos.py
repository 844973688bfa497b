"""A switch's QoS, which it states as named maps that its ports refer to, as the settings of each port."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from collector.model.catalogue import PRIORITIES
from collector.model.roce_values import DSCPS, OFF, map_text, numbers_in, numbers_text

ALL_PORTS = "global"
# What a port can state: a setting, or the name of a map. `queue_profile` is stated for each queue.
PORT_FIELDS = (
    *("mtu", "fec_mode", "pfc", "global_pause"),
    *("dscp_classifier", "pcp_classifier", "priority_map", "queue_map", "queue_profile"),
)
# What a named map can hold under a key. OpenConfig's classifiers give DSCPs and their class under a term's name.
MAP_FIELDS = ("dscp_class", "term_dscps", "term_class", "class_priority", "class_queue", "group_queue", "profile_ecn")
_FEC_MODES = {"rs": "rs", "fc": "baser", "none": OFF, "disabled": OFF}
_PAUSE = {"true": "on", "false": "off"}
_MARKING = ("true", "ecn_all", "ecn_green", "ecn_green_yellow", "ecn_green_red")  # unpoliced packets are green


class SwitchQos:
    def __init__(self) -> None:
        self._ports = defaultdict[str, dict[str, str]](dict)
        self._queue_profiles = defaultdict[str, dict[str, str]](dict)
        self._maps = defaultdict[tuple[str, str], dict[str, str]](dict)

    def state_of_port(self, ports: str, field: str, value: str, queues: str = "") -> None:
        """SONiC may list several ports with commas, and queues as a range."""
        for port in ports.split(",")[:1024]:
            if field != "queue_profile":
                self._ports[port][field] = value
                continue
            own = map(str, numbers_in(queues)) if re.fullmatch("[0-9]+-[0-9]+", queues) else [queues]
            self._queue_profiles[port] |= dict.fromkeys(own, _name_in(value))

    def state_of_map(self, name: str, field: str, key: str, value: str) -> None:
        self._maps[field, name][key] = value

    def settings(self) -> dict[tuple[str, str], str]:
        """What depends on a table that was not read is left out."""
        derived: dict[object, dict[str, str]] = {}  # most ports are set alike
        settings: dict[tuple[str, str], str] = {}
        # A port that SONiC's table of QoS leaves out, or lists without priorities, has no PFC.
        for_all = {"pfc": ""} if any("pfc" in each for each in self._ports.values()) else {}
        for_all |= self._ports.get(ALL_PORTS, {})
        for port in self._ports.keys() - {ALL_PORTS}:
            fields, profiles = for_all | self._ports[port], self._queue_profiles.get(port, {})
            if (key := (tuple(fields.items()), tuple(profiles.items()))) not in derived:
                derived[key] = dict(self._settings_of(fields, profiles))
            settings |= {(port, name): text for name, text in derived[key].items() if text}
        return settings

    def _settings_of(self, fields: Mapping[str, str], profiles: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        yield "mtu", fields.get("mtu", "") if fields.get("mtu", "").strip("0") else ""
        mode = re.match("(?:fec_)?(rs|fc|none|disabled)", fields.get("fec_mode", "").lower())
        yield "fec_mode", _FEC_MODES[mode[1]] if mode else ""
        yield "global_pause", _PAUSE.get(fields.get("global_pause", "").lower(), "")
        if "pfc" in fields:
            yield "pfc", numbers_text(numbers_in(fields["pfc"]).intersection(PRIORITIES))
        if fields.get("dscp_classifier") or fields.get("pcp_classifier"):
            yield "trust", "dscp" if fields.get("dscp_classifier") else "pcp"
        classes = self._classes(_name_in(fields.get("dscp_classifier", "")))
        # Without a map of its own, a class has the priority and the queue of its number.
        if "pfc" in fields and (priorities := self._map("class_priority", fields.get("priority_map"))) is not None:
            mapped = {dscp: priorities.get(each, each) for dscp, each in classes.items()}
            yield "dscp_map", map_text({d: int(each) for d, each in mapped.items() if each in map(str, PRIORITIES)})
        queues = self._map("class_queue", fields.get("queue_map"))
        knows_profiles = self._queue_profiles and all(("profile_ecn", each) in self._maps for each in profiles.values())
        if classes and queues is not None and knows_profiles:
            marking = {
                queue for queue, name in profiles.items() if self._maps["profile_ecn", name][""].lower() in _MARKING
            }
            of_class = {
                each: self._maps.get(("group_queue", each), {}).get("") or queues.get(each, each)
                for each in classes.values()
            }
            yield "ecn_dscps", numbers_text(dscp for dscp, each in classes.items() if of_class[each] in marking)

    def _map(self, field: str, reference: str | None) -> Mapping[str, str] | None:
        """None if the port refers to a map that is not known."""
        return self._maps.get((field, _name_in(reference))) if reference else {}

    def _classes(self, classifier: str) -> dict[int, str]:
        by_text = dict(self._maps.get(("dscp_class", classifier), {}))
        targets = self._maps.get(("term_class", classifier), {})
        for term, dscps in self._maps.get(("term_dscps", classifier), {}).items():
            by_text |= dict.fromkeys(dscps.split(), targets[term]) if term in targets else {}
        return {dscp: by_text[str(dscp)] for dscp in DSCPS if str(dscp) in by_text}


def _name_in(reference: str) -> str:
    """Older releases of SONiC write `[DSCP_TO_TC_MAP|AZURE]`."""
    return reference.removesuffix("]").rpartition("|")[2] if reference.startswith("[") else reference
