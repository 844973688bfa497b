"""What keeps a host's adapters from reaching its GPUs' memory directly: ACS, the IOMMU, peermem and memlock."""

import re
import shlex
from collections.abc import Iterator, Mapping

import numpy as np

from collector.engine.analysis.comparison import majority
from collector.engine.analysis.like_hosts import like_hosts
from collector.engine.analysis.odd_settings import SettingComparison, Standing
from collector.engine.analysis.wrong_settings import WrongSetting
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats
from collector.model.log_events import IOMMU_FAULT

_DMA_BUF_KERNEL = (5, 12)
_LEAST_MEMLOCK_KIB = 1 << 20  # distributions that allow an eighth of the memory allow enough
_SLOW_WAY = "traffic between a GPU and its adapter then goes through the CPU, which slows or hangs jobs"


def check_gpudirect(scene: Scene, compared: Mapping[str, SettingComparison]) -> Iterator[WrongSetting]:
    """A value that the config expects is right, whatever the platform."""
    for wrong in (*_acs(scene), *_iommu(scene), *_peermem(scene), *_memlock(scene)):
        stated = compared.get(wrong.setting)
        if stated is None or stated.standing[stated.place(wrong.place)] != Standing.RIGHT:
            yield wrong


def _is(scene: Scene, name: str, *texts: str) -> Bools:
    return scene.fabric.setting_column(name).is_any(*texts)


def _places(devices: Bools) -> list[int]:
    return [device_place(each) for each in np.flatnonzero(devices).tolist()]


def _isolates_guests(scene: Scene) -> Bools:
    """Passing a device to a guest takes both ACS and the IOMMU."""
    return _is(scene, "platform", "virtual_machine") | _is(scene, "hosts_guests", "yes")


def _is_plain_metal(scene: Scene) -> Bools:
    """Grace is built to run with both on."""
    return ~_isolates_guests(scene) & ~_is(scene, "architecture", "aarch64")


def _exceeds_like_hosts(scene: Scene, values: Floats) -> tuple[Bools, Floats]:
    """By device: a clear majority has less, and what it has. NaN has no vote."""
    like, exceeds, usual = like_hosts(scene), np.zeros(len(values), bool), np.full(len(values), np.nan)
    if len(at := np.flatnonzero(~np.isnan(values) & (like != NONE))):
        votes = majority(values[at], like[at])
        exceeds[at], usual[at] = votes.is_odd & (values[at] > votes.usual), votes.usual
    return exceeds, usual


def _acs(scene: Scene) -> Iterator[WrongSetting]:
    text, is_plain = scene.fabric.setting_text, _is_plain_metal(scene)
    for place in _places(_is(scene, "acs", "redirecting") & is_plain):
        listed = text(place, "acs_bridges")
        bridges = [each for each in listed.split() if re.fullmatch(r"[0-9a-f:]+\.[0-7]", each)]
        loop = f"for bridge in {shlex.join(bridges)}; do setpci -s $bridge ECAP_ACS+0x6.w=0000; done"
        remedy = f"run `{loop}`" + ", and the same for the bridges that it then names" * listed.endswith("...")
        reason = f"it should be off at the bridges {listed or 'on the way to its GPUs'}; {_SLOW_WAY}"
        yield WrongSetting(
            place, "acs", "redirecting", "direct", reason, remedy * bool(bridges), evidence={"bridges": listed}
        )
    for place in _places(_is(scene, "acs", "unfit_for_data_direct") & ~_isolates_guests(scene)):
        listed = text(place, "acs_bridges")
        reason = f"Data Direct needs it partly on at the bridges {listed}, to reach the GPUs directly"
        remedy = "run `rdma_topo write-grub-acs`, and reboot"
        yield WrongSetting(
            place, "acs", "unfit_for_data_direct", "direct", reason, remedy, evidence={"bridges": listed}
        )
    # Healthy hosts redirect on bridges that lead elsewhere, so a count alone is set against like hosts.
    column = scene.fabric.setting_column("acs_redirecting")
    counts = [int(found[0]) if (found := re.match("[0-9]{1,6}", each)) else np.nan for each in column.texts]
    exceeds, usual = _exceeds_like_hosts(scene, np.where(is_plain, np.array(counts)[column.codes], np.nan))
    for place in _places(exceeds & _is(scene, "acs", "")):
        expected = f"{usual[device_place(place)]:.0f}"
        remedy = "find the bridges with `lspci -vv`, and run `setpci -s BRIDGE ECAP_ACS+0x6.w=0000` for each"
        reason = f"like hosts have it on {expected}; {_SLOW_WAY}"
        yield WrongSetting(place, "acs_redirecting", text(place, "acs_redirecting"), expected, reason, remedy)


def _iommu_modes(scene: Scene) -> tuple[Bools, Bools]:
    """By device: it translates, and it does not. The kernel names a default even where there is no IOMMU."""
    is_unread, is_off = _is(scene, "iommu", ""), _is(scene, "iommu_option", "off")
    has_no_default, was_asked = _is(scene, "iommu_default", ""), _is(scene, "iommu_option", "translated")
    is_at_work = _is(scene, "iommu_enabled", "yes") | was_asked
    translates = (_is(scene, "iommu_default", "translated") & is_at_work) | (has_no_default & was_asked)
    passes = _is(scene, "iommu_default", "passthrough") | (has_no_default & _is(scene, "iommu_option", "passthrough"))
    return (
        _is(scene, "iommu", "translated") | (is_unread & translates & ~is_off),
        _is(scene, "iommu", "passthrough", "off") | (is_unread & (passes | is_off)),
    )


def _iommu(scene: Scene) -> Iterator[WrongSetting]:
    """Where no GPU or no working IOMMU has been seen, it takes like hosts to show that translation is not meant."""
    fabric, is_plain = scene.fabric, _is_plain_metal(scene) & ~_is(scene, "has_gpu", "no")
    translates, passes = _iommu_modes(scene)
    may_translate = translates | (_is(scene, "iommu_default", "translated") & ~passes)
    is_odd, _ = _exceeds_like_hosts(scene, np.where(is_plain & (may_translate | passes), may_translate, np.nan))
    is_wrong = is_odd | (translates & _is(scene, "has_gpu", "yes"))
    for device in np.flatnonzero(is_plain & may_translate).tolist():
        refused = [each.port for each in fabric.facts[device].events or () if each.kind == IOMMU_FAULT and each.port]
        if is_wrong[device] or refused:
            reason = (
                "like hosts do not translate" if is_odd[device] else "bare metal should have it off or in passthrough"
            )
            reason += f"; {_SLOW_WAY}" + (f". It has refused transfers by {refused[0]}" if refused else "")
            yield WrongSetting(device_place(device), "iommu", "translated", "passthrough", reason)


def _peermem(scene: Scene) -> Iterator[WrongSetting]:
    is_closed = _is(scene, "gpu_driver_kind", "proprietary")
    is_old = _is(scene, "kernel", *filter(_lacks_dma_buf, scene.fabric.setting_column("kernel").texts))
    for place in _places(_is(scene, "peermem", "absent") & (is_closed | is_old)):
        lacking = "the proprietary GPU driver" if is_closed[device_place(place)] else "a kernel before 5.12"
        reason = f"{lacking} has no dma-buf to take its place, so jobs copy through the host's memory"
        yield WrongSetting(place, "peermem", "absent", "loaded", reason)
    # Where the driver's kind was not read, like hosts show whether the site relies on the module.
    is_absent = _is(scene, "peermem", "absent")
    is_odd, _ = _exceeds_like_hosts(scene, np.where(is_absent | _is(scene, "peermem", "loaded"), is_absent, np.nan))
    for place in _places(is_odd & _is(scene, "gpu_driver_kind", "") & ~is_old):
        reason = "like hosts have it loaded. Unless its GPU driver is the open one, jobs copy through the host's memory"
        yield WrongSetting(place, "peermem", "absent", "loaded", reason)


def _lacks_dma_buf(kernel: str) -> bool:
    """Red Hat's version numbers do not say what its kernels have."""
    found = re.match(r"([0-9]{1,3})\.([0-9]{1,3})", kernel)
    return found is not None and (int(found[1]), int(found[2])) < _DMA_BUF_KERNEL and ".el" not in kernel


def _is_low(scene: Scene, name: str) -> Bools:
    limits = (re.fullmatch("([0-9]{1,15}) KiB", each) for each in scene.fabric.setting_column(name).texts)
    return _is(scene, name, *(each[0] for each in limits if each and int(each[1]) < _LEAST_MEMLOCK_KIB))


def _memlock(scene: Scene) -> Iterator[WrongSetting]:
    # A shell's limit need not be a job's, so it counts only where it sets a host apart.
    is_odd, _ = _exceeds_like_hosts(
        scene, np.where(_is(scene, "shell_memlock", ""), np.nan, _is_low(scene, "shell_memlock"))
    )
    for place in _places(is_odd & _is(scene, "memlock", "")):
        reason = "like hosts allow more. That is a shell's limit, which jobs started over ssh inherit"
        remedy = "add `* - memlock unlimited` to /etc/security/limits.conf, and log in again"
        limit = scene.fabric.setting_text(place, "shell_memlock")
        yield WrongSetting(place, "memlock", limit, "unlimited", reason, remedy)
    for place in _places(_is_low(scene, "memlock")):
        reason = "it should be unlimited: a job that registers more memory with its adapter fails"
        yield WrongSetting(place, "memlock", scene.fabric.setting_text(place, "memlock"), "unlimited", reason)
