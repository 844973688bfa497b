"""Analyses of settings, which take long in a large fleet, and stay true until a setting or a link changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from collector.engine.fabric.scene import Scene

_Analysis = TypeVar("_Analysis")
_STATES = ("oper_up", "admin_up", "speed_gbps", "infiniband")
_LONGEST_S, _PORTS_PER_S = 150, 256  # for which an analysis outlives a change


def remembered(scene: Scene, build: Callable[[Scene], _Analysis]) -> _Analysis:
    """`build` may read settings, cabling, roles and `_STATES`, but no time. Its result is shared: do not change it."""
    analyses = scene.view(_kept).results
    if build not in analyses:
        analyses[build] = build(scene)
    analysis: _Analysis = analyses[build]  # type: ignore[assignment]
    return analysis


def has_held_for(scene: Scene, since: float, seconds: float) -> bool:
    """For what an analysis has said since then: an old one may have caught a passing state, such as a boot."""
    kept = scene.view(_kept)
    return kept.is_current or kept.made_at - since >= seconds


@dataclass(slots=True)
class _KeptAnalyses:
    layout: object
    inputs: object
    made_at: float
    is_current: bool = True
    results: dict[object, object] = field(default_factory=dict)


def _kept(scene: Scene) -> _KeptAnalyses:
    """A large fleet always has a link that flaps or a host that boots, so there an analysis serves for a while."""
    fabric, kept = scene.fabric, scene.fabric.analyses
    layout = fabric.version, len(fabric.owner), len(fabric.time), len(fabric.facts)
    inputs = fabric.settings_version, *(hash(scene.last(each).tobytes()) for each in _STATES)
    if isinstance(kept, _KeptAnalyses) and kept.layout == layout:
        kept.is_current = kept.inputs == inputs
        if kept.is_current or 0 <= scene.time - kept.made_at < min(_LONGEST_S, len(fabric.owner) // _PORTS_PER_S):
            return kept
    fabric.analyses = kept = _KeptAnalyses(layout, inputs, scene.time)
    return kept
