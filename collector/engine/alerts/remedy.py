"""When an alert's remedy is due, what it costs running jobs, and how to undo it, by its kind and its drain advice."""

from dataclasses import replace
from typing import NamedTuple

from collector.engine.alerts.next_step import DONE
from collector.engine.analysis.fleet_wide import spares_hosts
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.registry import implications
from collector.model.alert import Alert


class Terms(NamedTuple):
    cost: str
    undo: str


_PUT_BACK = "Put back any part that you changed, and enable the port again."
_RESUME = "return the host to the scheduler"

OUTSIDE_THE_FABRIC = Terms(
    "The port is outside the fabric, so jobs lose only what else runs over it, such as logins or storage.", _PUT_BACK
)
_UNKNOWN_LINK = Terms("The link is down while you work. A job that has no other path may fail.", _PUT_BACK)
_HOST_LINK = Terms("Work on the link cuts a host off it, which will most likely end the job on that host.", _PUT_BACK)

_NOT_YET = "Wait until the drain advice allows it. Then: "


def in_turn(alert: Alert) -> Alert:
    """An action is often read alone, so one that would take out a link against the advice begins by saying so."""
    implied, drain = implications(alert.kind).given(alert.cause), alert.drain or {}
    is_work = implied.takes_out_cable or alert.cause in implied.shuts_port_causes
    is_held_back = drain.get("advice") == "keep" and (drain.get("capped") or drain.get("capacity_left") is not None)
    must_wait = is_work and is_held_back and alert.resolved_at is None and not alert.left_to_soak
    return replace(alert, action=_NOT_YET + alert.action) if must_wait else alert


def as_held(stored: Alert) -> Alert:
    """A stored alert as the engine held it, before `in_turn`. Only its action tells that it was left to soak."""
    action = stored.action.removeprefix(_NOT_YET)
    return replace(stored, action=action, left_to_soak=action.startswith(DONE))


def terms_of(alert: Alert) -> Terms:
    implied, drain = implications(alert.kind).given(alert.cause), alert.drain or {}
    if alert.cause in implied.upkeep_causes:
        return Terms("A reboot ends the host's job, so do it between jobs.", "Install the earlier version again.")
    if spares_hosts(alert):
        return Terms(
            "The work can drop a link or need a reboot, so do it between jobs, and on one host first.",
            "Restore what you changed.",
        )
    if implied.harmless:
        return Terms("Nothing: only the plan changes.", "Restore the file, and reload it.")
    if alert.cause in implied.good_cable_causes:
        return Terms(
            "Jobs may pause for a moment while a subnet manager sets routes again.",
            f"Stop the service that you started, or restore its settings. Then {_RESUME}, if it was drained.",
        )
    is_drained = drain.get("advice") == "drain_host"
    if alert.left_to_soak:
        return Terms("Nothing: the work is done.", f"Once it is verified, {_RESUME}." if is_drained else "Nothing.")
    if alert.cause in implied.shuts_port_causes and (drain.get("hosts") or drain.get("over_cap")):
        return Terms(
            "Shutting the port or resetting the adapter ends the job on that host. The jobs that it stalls recover.",
            f"Enable the port again, and {_RESUME}." if is_drained else "Enable the port again.",
        )
    if is_drained:
        return _on_a_drained_host(implied)
    if implied.takes_out_cable:
        return _on_a_cable(drain.get("advice"), drain.get("capacity_left"))
    return _elsewhere(implied)


def _on_a_drained_host(implied: Implications) -> Terms:
    if implied.spreads_pauses:
        return Terms(
            "Draining lets the running job finish. Until then the host slows the jobs that share its paths.",
            f"Restore any setting that you changed, and {_RESUME}.",
        )
    if implied.downs_links:
        return Terms(
            "A job that used these links has most likely failed already. Draining only keeps new jobs away.",
            f"Once its links hold, {_RESUME}.",
        )
    if implied.alert_per_cause and not implied.takes_out_cable:
        return Terms(
            "Draining lets the running job finish. A new setting can drop the link for a moment, or need a reboot.",
            f"Restore the value that was found, if need be, and {_RESUME}.",
        )
    if not implied.fails_cable:
        return Terms(
            "Draining lets the running job finish. A restart, a reset or a power-off ends whatever still runs there.",
            f"Put back any part that you changed, and {_RESUME}.",
        )
    return Terms(
        f"Draining lets the running job finish. {_HOST_LINK.cost}", f"{_PUT_BACK} Once the link holds, {_RESUME}."
    )


def _on_a_cable(advice: str | None, capacity_left: float | None) -> Terms:
    if advice == "already_out":
        return Terms("Nothing more, as long as you disturb no link that is up: this one carries no traffic.", _PUT_BACK)
    if advice not in ("take_out", "keep"):
        return _UNKNOWN_LINK
    if capacity_left is None:
        return _HOST_LINK
    share = f"{capacity_left:.0%} of the capacity"
    if advice == "take_out":
        return Terms(f"Jobs go on. Their flows pause for a moment as they move, and then share {share}.", _PUT_BACK)
    return Terms(f"Taking it out now leaves {share}, which may slow or stall the jobs that cross it.", _PUT_BACK)


def _elsewhere(implied: Implications) -> Terms:
    if implied.blinds:
        return Terms("Nothing: the remedy touches only telemetry.", "Restore any setting that you changed.")
    if implied.spreads_pauses:
        return Terms(
            "Freeing a stalled queue drops what it holds. Jobs send that again, and those stalled too long fail.",
            "Enable any port that you shut, and restore any setting that you changed.",
        )
    if implied.downs_links:
        return Terms(
            "Nothing more: what is down carries no traffic, and flows move back to it by themselves.",
            "Power it off again if it comes back unstable.",
        )
    if implied.fails_cable:
        return Terms(
            "Work on airflow costs nothing. Pulling a module drops its links, and may end the jobs on them.", _PUT_BACK
        )
    if implied.drains_host:
        return Terms(
            "The work can drop a link, or need a reset or a reboot, which ends the jobs there.",
            "Restore what you changed.",
        )
    return Terms(
        "Looking costs nothing. A change to queues or routing can drop packets for a moment; moving a job restarts it.",
        "Note each setting before you change it, and restore it.",
    )
