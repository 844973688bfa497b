"""How one port treats RoCE's packets: their DSCP, its priority, and whether that is paused. And how to change that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from collector.engine.fabric.graph import HOST, Fabric
from collector.model.device_settings import SETTINGS
from collector.model.roce_values import DEFAULT_PRIORITIES, dscp_of, map_in, numbers_in

# A forced class overrules the one that a program asks for.
CLASS_SETTINGS = ("traffic_class", "nccl_traffic_class", "rdma_cm_traffic_class")
_CUSTOMARY_DSCP = 26
_ECN_CAPABLE = 2


@dataclass(frozen=True, slots=True)
class LosslessClass:
    pfc: frozenset[int] | None  # None: not known
    priorities: Mapping[int, int]  # by DSCP, as far as they are known
    is_switch: bool = False
    class_setting: str = ""  # the one that gives a host's packets their DSCP, if that is known
    dscp: int | None = None
    is_map_assumed: bool = False

    @classmethod
    def of_port(cls, fabric: Fabric, row: int, is_used_by_nccl: bool) -> "LosslessClass":
        classes = {name: fabric.setting_text(row, name) for name in CLASS_SETTINGS}
        classes["nccl_traffic_class"] *= is_used_by_nccl
        classes["rdma_cm_traffic_class"] = classes["rdma_cm_traffic_class"].lstrip("0")  # 0 is what nobody has set
        setting = next((name for name, text in classes.items() if dscp_of(text) is not None), "")
        pfc, is_switch = fabric.setting_text(row, "pfc"), bool(fabric.role[fabric.owner[row]] > HOST)
        trust, priorities = fabric.setting_text(row, "trust"), map_in(fabric.setting_text(row, "dscp_map"))
        is_assumed = trust == "dscp" and not (priorities or is_switch)
        priorities = DEFAULT_PRIORITIES if is_assumed else {} if trust == "pcp" else priorities
        dscp = dscp_of(classes.get(setting, ""))
        return cls(numbers_in(pfc) if pfc else None, priorities, is_switch, setting, dscp, is_assumed)

    @classmethod
    def as_announced(cls, fabric: Fabric, row: int) -> "LosslessClass":
        """Of the switch port that the row is cabled to, by LLDP."""
        pfc = fabric.setting_text(row, "peer_pfc")
        return cls(numbers_in(pfc) if pfc else None, map_in(fabric.setting_text(row, "peer_dscp_map")), True)

    @property
    def lossless_dscps(self) -> frozenset[int]:
        return frozenset(dscp for dscp, priority in self.priorities.items() if priority in (self.pfc or ()))

    @property
    def dscps_in_use(self) -> frozenset[int]:
        """The one that is known to be sent, or else any that is lossless."""
        return self.lossless_dscps if self.dscp is None else frozenset([self.dscp])

    def treatment(self, dscp: int) -> str:
        priority = self.priorities[dscp]
        doubt = " (by the default map; its own was not read)" * self.is_map_assumed
        return f"DSCP {dscp} in priority {priority}{doubt}, {'with' if priority in (self.pfc or ()) else 'without'} PFC"

    def steps_to(self, dscp: int, priority: int) -> list[str]:
        """What makes this port send that DSCP, in that priority, without loss."""
        steps = []
        if self.priorities.get(dscp) != priority:
            steps += self.map_steps({dscp: priority})
        if self.pfc is not None and priority not in self.pfc:
            steps += self.pfc_steps(self.pfc | {priority})
        if not self.is_switch and self.dscp != dscp:
            remedy = SETTINGS[self.class_setting or "nccl_traffic_class"].remedy.replace("{value}", class_of(dscp))
            steps.append(remedy if "`" in remedy else f"run `{remedy}`")
        return steps

    def map_steps(self, priorities: Mapping[int, int]) -> list[str]:
        if self.is_switch:
            fields = " ".join(f"{dscp} {priority}" for dscp, priority in priorities.items())
            command = f"sonic-db-cli CONFIG_DB hset 'DSCP_TO_TC_MAP|MAP' {fields}"
            return [f"change the DSCP map of {{port}}, which on SONiC is `{command}` with the map's name"]
        pairs = " ".join(f"{dscp}:{priority}" for dscp, priority in priorities.items())
        return [f"run `dcb app replace dev {{netdev}} dscp-prio {pairs}`"]

    def pfc_steps(self, wanted: frozenset[int]) -> list[str]:
        if not self.is_switch:
            return [
                f"run `dcb pfc set dev {{netdev}} prio-pfc all:off{''.join(f' {each}:on' for each in sorted(wanted))}`"
            ]
        changes = (f"{each} {'on' if each in wanted else 'off'}" for each in sorted(wanted ^ (self.pfc or set())))
        commands = "; ".join(f"config interface pfc priority {{port}} {change}" for change in changes)
        return [f"change the lossless priorities of {{port}}, which on SONiC is `{commands}`"]


def class_of(dscp: int) -> str:
    return str(dscp << 2 | _ECN_CAPABLE)


def likeliest(dscps: Iterable[int]) -> int:
    return min(dscps, key=lambda dscp: (dscp != _CUSTOMARY_DSCP, dscp))


def in_turn(steps: Iterable[str]) -> str:
    return ", then ".join(steps)
