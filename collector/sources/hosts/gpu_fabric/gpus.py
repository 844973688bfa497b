"""What NVML and nvidia-smi say of each GPU, and the settings that follow from it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from collector.model.by_gpu import by_gpu_text
from collector.model.device_settings.nvlink import HEALTHY, NO_FABRIC, REGISTERED, FabricHealthSign
from collector.sources.common.host_reading import HostReading

_NOT_STATED = ("", "n/a", "[n/a]", "not supported", "[not supported]", "unknown")
_UUID_LENGTH = 36
# By label, the value that is a sign. The first that applies says the most.
_SIGNS = (
    ("gfmstate", "disconnected", FabricHealthSign.NO_MANAGER),
    ("incorrectconfiguration", "insufficient nvlinks", FabricHealthSign.FEW_LINKS),
    ("incorrectconfiguration", "no partition", FabricHealthSign.NO_PARTITION),
    ("incorrectconfiguration", ".{5,}", FabricHealthSign.MISCONFIGURED),
    ("routeunhealthy", "true", FabricHealthSign.BAD_ROUTE),
    ("bandwidth", "degraded", FabricHealthSign.DEGRADED),
    ("routerecoveryinprogress", "true", FabricHealthSign.RECOVERING),
    ("accesstimeoutrecovery", "true", FabricHealthSign.RECOVERING),
    ("summary", "limited capacity", FabricHealthSign.DEGRADED),
    ("summary", "unhealthy", FabricHealthSign.UNHEALTHY),
)


@dataclass(slots=True)
class GpuState:
    model: str = ""
    links_up: int | None = None
    is_partitioned: bool = False  # by MIG, which turns its NVLinks off
    fabric: dict[str, str] = field(default_factory=dict)  # nvidia-smi's Fabric section, by `fabric_label`

    def stated(self, label: str) -> str:
        value = " ".join(self.fabric.get(label, "").lower().replace("_", " ").split())
        return "" if value in _NOT_STATED else value

    @property
    def registration(self) -> str:
        """The status counts only once the state is Completed."""
        state, status = self.stated("state"), self.stated("status")
        is_cut = (given := self.fabric.get("status", "").lower()) != "success" and "success".startswith(given)
        if "state" not in self.fabric or (state == "completed" and is_cut):
            return ""
        if state != "completed":
            return state[:24] or NO_FABRIC
        return NO_FABRIC if not status else REGISTERED if status.endswith("success") else status[:32]

    @property
    def health(self) -> str:
        signs = (sign for label, value, sign in _SIGNS if re.fullmatch(value, self.stated(label)))
        return next(signs, HEALTHY if any(self.stated(label) for label, _, _ in _SIGNS) else "")

    @property
    def cluster(self) -> str:
        """A zero UUID is no cluster."""
        uuid = self.stated("clusteruuid")
        is_whole = len(uuid) == _UUID_LENGTH and self.stated("cliqueid")
        return uuid if is_whole and self.registration == REGISTERED and uuid.strip("0-") else ""


def fabric_label(text: str) -> str:
    """One spelling for the text's labels and the XML's tags."""
    return re.sub("[^a-z]", "", text.lower())


def reading_of(gpus: Mapping[int, GpuState], count: int | None = None, driver: str = "") -> HostReading:
    """`count` is of all the host's GPUs, where that is known."""
    models = Counter(each.model for each in gpus.values() if each.model)
    model = models.most_common(1)[0][0] if models else ""
    alike = {gpu: each for gpu, each in gpus.items() if each.model in ("", model)}
    settings = {
        "gpu_model": model,
        "gpus": str(count or ""),
        "gpu_driver": driver,
        "gpu_mig": by_gpu_text({gpu: "on" for gpu, each in gpus.items() if each.is_partitioned}),
        "nvlinks_up": by_gpu_text({gpu: each.links_up for gpu, each in alike.items() if each.links_up is not None}),
        "nvlink_registration": by_gpu_text({gpu: each.registration for gpu, each in gpus.items()}),
        "nvlink_health": by_gpu_text({gpu: each.health for gpu, each in gpus.items()}),
        "nvlink_cluster": by_gpu_text({gpu: each.cluster for gpu, each in gpus.items()}),
        "nvlink_clique": by_gpu_text({gpu: each.stated("cliqueid") for gpu, each in gpus.items() if each.cluster}),
    }
    return HostReading(settings={("", name): text for name, text in settings.items() if text})
