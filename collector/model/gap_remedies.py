"""What closes each gap in coverage: a flag, a privilege, a program or an exporter. Commands are in backticks."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from collector.model.wording import some_of

_MOST_NAMED = 4


class GapRemedy(NamedTuple):
    title: str
    action: str
    manual: str  # a page of the docs
    saved: str = ""  # what closes it for `inspect`. Without this, only a running collector can.
    privilege: str = ""

    def worded(self, for_saved_output: bool) -> "GapRemedy":
        """Remedies that then read alike are equal."""
        if not for_saved_output:
            return self._replace(saved="")
        if not self.saved:
            return WATCH
        return GapRemedy(f"Add {self.saved}", "Then run `fabricwatch inspect` again.", "inspect")

    def to_json(self) -> dict[str, str | None]:
        manual = f"docs/{self.manual}.md"
        return {"remedy": self.title, "action": self.action, "privilege": self.privilege or None, "manual": manual}


def ignored_in_words(ignored: Mapping[str, Any]) -> str:
    """A gap that the config asks for has no remedy."""
    reason = f" ({ignored['reason']})" if ignored["reason"] else ""
    return f"The config ignores {some_of(ignored['devices'], _MOST_NAMED, ignored['count'])}{reason}."


def _granted(capability: str) -> str:
    return f"Add `{capability}` to `AmbientCapabilities=` and `CapabilityBoundingSet=` in the agent's systemd unit."


WATCH = GapRemedy("Watch with a collector", "These faults show only over time, to `fabricwatch serve`.", "deploy")
UNREAD_INPUT = GapRemedy(
    "Get this input again", "It was not read, for the reason that is given. What was denied needs root.", "inspect"
)
REPORT_BUG = GapRemedy("Report a bug", "A detector failed on this input.", "inspect")
RESTORE_HOST = GapRemedy(
    "Find out why these hosts have stopped reporting",
    "Run `systemctl status fabricwatch-agent` on each, or check its exporter. Retire a host that is gone for good.",
    "operations",
)
RESTORE_SWITCH = GapRemedy(
    "Find out why these switches have stopped reporting",
    "`/api/v1/targets` gives each gNMI target's last error, and `/readyz` that of Prometheus or UFM."
    " Retire a switch that is gone for good.",
    "operations",
)
READ_HOST = GapRemedy(
    "Start the agent on these hosts",
    "Run `fabricwatch agent --collector HOST:9471` on each, with `--device` if the plan has another name for it."
    " Or point `prometheus` in the config at a server that scrapes their node_exporter.",
    "hosts",
    "these hosts' output",
)
READ_SWITCH = GapRemedy(
    "Read these switches",
    "List each under `gnmi.targets` in the config, or point `prometheus` at a server that scrapes gNMIc or"
    " snmp_exporter. On InfiniBand, set `ufm`, or run `fabricwatch sweep`.",
    "gnmi",
    "these switches' output",
)
SWITCH_PROFILE = GapRemedy(
    "Read more of these switches",
    "Set each gNMI target's `profile` to its own platform, and check that its user may read these paths."
    " snmp_exporter gives no FEC, PFC, ECN or optics. On InfiniBand, `ufm` gives the BER that a sweep lacks.",
    "gnmi",
    "the switch's port counters, as from `ibqueryerrors` or `ibdiagnet`",
)
SWITCH_SETTINGS = GapRemedy(
    "Read these switches' settings",
    "Read them over gNMI. Only the `sonic` profile gives RoCE's settings whole; elsewhere, compare them by hand.",
    "roce",
    "the switch's config_db.json, if it runs SONiC",
)
SWITCH_NEIGHBORS = GapRemedy(
    "Turn on LLDP on these switches",
    "Read them over gNMI with LLDP on. On InfiniBand, set `ufm`, or run `fabricwatch sweep`.",
    "topology",
    "`iblinkinfo`",
)
HOST_NEIGHBORS = GapRemedy(
    "Let the agent ask lldpd",
    "Install lldpd, and add the group of its socket to `SupplementaryGroups=` in the agent's systemd unit."
    " On InfiniBand, run `fabricwatch sweep`.",
    "deploy",
    "`iblinkinfo`",
)
PLAN = GapRemedy(
    "Give the collector a cabling plan",
    "List these devices' cables in a file, and name it under `topology` in the config.",
    "topology",
    "a cabling plan, with `--topology`",
)
HOST_COUNTERS = GapRemedy(
    "Read these hosts' adapter counters",
    "Run the agent with ethtool installed, and check that `--exclude` leaves the adapters in."
    " Or start node_exporter with `--collector.ethtool`. Some adapters have no such counters.",
    "hosts",
    "`ibstat`, and two readings of `ethtool -S NETDEV` or `perfquery`",
)
HOST_BER = GapRemedy(
    "Read these hosts' FEC counters",
    "On Ethernet, install ethtool for the agent, or start node_exporter with `--collector.ethtool`."
    " On InfiniBand, install mstflint and the unit's drop-in `infiniband-ber.conf`, which runs the agent as root.",
    "deploy",
    "`sudo mlxlink -d ADAPTER -c`",
)
HOST_OPTICS = GapRemedy(
    "Let the agent read the modules",
    f"{_granted('CAP_NET_ADMIN')} On InfiniBand, install mstflint and the drop-in `infiniband-ber.conf`."
    " A passive copper cable has no sensor.",
    "deploy",
    "`sudo ethtool -m NETDEV`",
    "CAP_NET_ADMIN",
)
PROBES = GapRemedy(
    "Turn on probes",
    "Start three agents or more with `--probe`, and open UDP port 9471 between their fabric ports."
    " InfiniBand ports cannot take part.",
    "hosts",
)
KERNEL_LOG = GapRemedy(
    "Let the agent read the kernel's log",
    f"{_granted('CAP_SYSLOG')} With the Helm chart, set `agent.readKernelLog`.",
    "deploy",
    "`sudo dmesg`",
    "CAP_SYSLOG",
)
HOST_SETTINGS = GapRemedy(
    "Let the agent read these hosts' settings",
    "Run `fabricwatch agent` of this release on each, with ethtool installed."
    " In a container, mount the host's /sys and /proc under /host, and pass `--sysfs /host/sys`.",
    "settings",
    "`ibv_devinfo -v`, `ibdev2netdev`, `ip link` and `ethtool -i NETDEV`, or a copy of /sys",
)
PCIE = HOST_SETTINGS._replace(saved="`sudo lspci -vvv`")
BOOT_LINES = HOST_SETTINGS._replace(saved=KERNEL_LOG.saved)
GPU_MODULES = HOST_SETTINGS._replace(saved="`lsmod` and `modinfo nvidia`")
PARTITIONS = HOST_SETTINGS._replace(saved="`sudo smpquery pkeys LID`")
ADAPTER_LISTS = HOST_SETTINGS._replace(saved="`ibstat` from three like hosts or more")
DCB = GapRemedy(
    "Install dcb on these hosts",
    "The agent reads PFC and trust with `dcb`, which comes with iproute2.",
    "roce",
    "`mlnx_qos -i NETDEV`",
)
ECN = GapRemedy(
    "Check ECN on these hosts by hand",
    "The agent reads it in /sys/class/net/NETDEV/ecn, which only NVIDIA's driver has. With Linux's own driver,"
    " congestion control shows only to root, in /sys/kernel/debug/mlx5/ADDRESS/cc_params.",
    "roce",
    "`grep . /sys/class/net/*/ecn/roce_*/enable/*`, where NVIDIA's own driver runs",
)
TRAFFIC_CLASS = GapRemedy(
    "Put the jobs' traffic class where the agent reads it",
    "Set NCCL_IB_TC in /etc/nccl.conf. The agent does not see the environment of a job.",
    "roce",
    "/etc/nccl.conf, or `cma_roce_tos -d ADAPTER`",
)
FEC_MODE = HOST_SETTINGS._replace(saved="`ethtool --show-fec NETDEV`")
ACS = GapRemedy(
    "Let the agent read ACS",
    f"{_granted('CAP_SYS_ADMIN')} That is nearly root, so you may prefer to run"
    " `sudo fabricwatch inspect` after each boot.",
    "pcie",
    PCIE.saved,
    "CAP_SYS_ADMIN",
)
JOB_LIMITS = GapRemedy(
    "Let the agent see the job scheduler's processes",
    "Set `ProtectProc=default` in the agent's systemd unit. The limits of Kubernetes pods cannot be read.",
    "pcie",
    "`srun bash -c 'ulimit -l'`",
    "a view of the job scheduler's processes",
)
NVML = GapRemedy(
    "Let the agent ask the GPUs",
    "Install nvidia-ml-py beside the agent, with `pip install '.[nvlink]'`, and let it open `/dev/nvidia*`.",
    "hosts",
    "`nvidia-smi -q`",
)
SUBNET_MANAGER = GapRemedy(
    "Ask the subnet manager",
    "Run `fabricwatch sweep` on one host of each subnet. Or install infiniband-diags beside an agent,"
    " and let it open `/dev/infiniband/umad*`.",
    "infiniband",
    "`sudo sminfo`",
    "access to /dev/infiniband/umad*",
)
EXPECTATIONS = GapRemedy(
    "Say which settings you expect",
    "Too few like devices agree to show what is right. State it under `detectors.misconfigured.expect` in the config.",
    "settings",
    "the same output from three like hosts or more",
)
SWITCH_ON = GapRemedy(
    "Switch these detectors on",
    "Take `enabled: false` out of their entries and overrides, under `detectors` in the config.",
    "configuration",
    "`enabled: true` to these detectors in the config",
)
