"""Analyses of settings, which take long in a large fleet, and stay true until a setting or a link changes."""

from collections.abc import Callable
from typing import TypeVar

from collector.engine.fabric.scene import Scene

_Analysis = TypeVar("_Analysis")
_STATES = ("oper_up", "admin_up", "speed_gbps", "infiniband")


def remembered(scene: Scene, build: Callable[[Scene], _Analysis]) -> _Analysis:
    """`build` may read settings, cabling, roles and `_STATES`, but no time. Its result is shared: do not change it."""
    analyses = scene.view(_still_true)
    if build not in analyses:
        analyses[build] = build(scene)
    analysis: _Analysis = analyses[build]  # type: ignore[assignment]
    return analysis


def _still_true(scene: Scene) -> dict[object, object]:
    fabric = scene.fabric
    inputs = fabric.version, fabric.settings_version, *(hash(scene.last(each).tobytes()) for each in _STATES)
    if fabric.analyses[0] != inputs:
        fabric.analyses = inputs, {}
    return fabric.analyses[1]
