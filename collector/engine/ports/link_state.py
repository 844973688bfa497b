"""Follow each port up and down, and tell its own flaps from an operator's doing."""

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import settle_error_ratios
from collector.engine.ports.signal_names import RETRANSMISSIONS
from collector.engine.ports.state import KEPT, LIVE
from collector.model.arrays import Bools, Floats
from collector.model.lateness import DEFAULT_SILENCE

TRAINING_S = 60.0
WAS_UP, _CHANGED_AT, _DOWN_AT = KEPT.column("was_up"), KEPT.time("changed_at"), KEPT.time("down_at")
_ADMIN_BEFORE, _OPER_BEFORE = LIVE.column("admin_before", np.float32), LIVE.column("oper_before", np.float32)
FLAPS_COUNTED_AT, _ODD_TRANSITION = LIVE.time("flaps_counted_at"), LIVE.column("odd_transition", np.float32)
_LONG_AGO_S = 1e6
_OF_STATE = ("admin_up", "oper_up", "link_downs", "link_transitions")
_OF_TRAFFIC = (
    *("paused_timed", "pausing_timed", "paused_framed", "pausing_framed", "wait_rate", "watchdog_rate"),
    *("discard_rate", "ecn_share", "retransmit_rate", "timeout_rate", *RETRANSMISSIONS),
)


def follow_link_state(samples: Batch, has_booted: Bools, listening_since: float) -> None:
    restarted = has_booted | _is_back_from_silence(samples, listening_since)
    if WAS_UP in samples.state or any(name in samples for name in _OF_STATE):
        _follow_ups_and_downs(samples, restarted)
        return
    # No port has ever told its state, so a restart is all that can be seen.
    samples["operator_changed"] = nowhere = np.zeros(len(restarted), bool)
    samples["enabled_for_s"] = _seconds_since_change(samples, restarted)
    settle_error_ratios(samples, nowhere)


def _is_back_from_silence(samples: Batch, listening_since: float) -> Bools:
    """Such a device has most likely restarted, whether or not it has a boot id.

    The time before this process started is our own absence, and only a link that dropped in it is in doubt.
    """
    limit_s = DEFAULT_SILENCE.silent_after(samples.interval) + samples.interval / 2
    was_silent: Bools = samples.elapsed > limit_s
    if not np.count_nonzero(was_silent):
        return was_silent
    is_first = np.isnan(samples.recall(_OPER_BEFORE)) & (samples.time - listening_since <= limit_s)
    has_dropped = np.fmax(samples["link_downs"], samples["link_transitions"]) > 0
    return np.asarray(was_silent & ~(is_first & (samples["oper_up"] == 1) & ~has_dropped))


def _seconds_since_change(samples: Batch, changed: Bools) -> Floats:
    if np.count_nonzero(changed):
        samples.latest(_CHANGED_AT, np.where(changed, samples.time, np.nan))
    return np.fmin(samples.time - samples.recall(_CHANGED_AT), _LONG_AGO_S)


def _follow_ups_and_downs(samples: Batch, restarted: Bools) -> None:
    admin, oper, time = samples["admin_up"], samples["oper_up"], samples.time
    admin_before, oper_before = samples.recall(_ADMIN_BEFORE), samples.recall(_OPER_BEFORE)
    samples.remember(_ADMIN_BEFORE, admin)
    samples.remember(_OPER_BEFORE, oper)

    samples["operator_changed"] = toggled = admin + admin_before == 1
    # Checkpointed, or each restart of ours would give a dead link its time to train again.
    down_before = samples.recall(_DOWN_AT)
    first_seen_down = (oper == 0) & np.isnan(oper_before) & np.isnan(down_before)
    changed = toggled | restarted | first_seen_down
    samples["enabled_for_s"] = np.where(admin == 0, 0, _seconds_since_change(samples, changed))
    samples["was_up"] = samples.latest(WAS_UP, np.where(oper == 1, 1, np.nan))
    down = (oper == 0) & (admin != 0)
    down_at = np.where(down, np.fmin(down_before, time), np.nan)
    samples.remember(_DOWN_AT, down_at)
    samples["down_for_s"] = time - down_at

    flaps = _count_flaps(samples, went_down=np.where(np.isnan(oper), np.nan, oper < oper_before))
    samples["flaps"] = flaps
    samples["flap_rate"] = flaps / samples.elapsed

    # Losing and regaining lock makes a burst of errors that says nothing of the link's quality.
    unsettled = (oper == 0) | (oper_before == 0) | (flaps > 0) | (samples["link_transitions"] > 0)
    settle_error_ratios(samples, unsettled)
    if not np.count_nonzero(unsettled):
        return
    for name in ("discards", "lossless_discards"):
        if name in samples:
            samples[name] = np.where(unsettled, np.nan, samples[name])
    _disbelieve_traffic(samples, (oper == 0) | (oper_before == 0))


def _disbelieve_traffic(samples: Batch, down: Bools) -> None:
    """A link that is down carries nothing and pauses nobody, though some switches go on counting there."""
    if not down.any():
        return
    for name in _OF_TRAFFIC:
        if name in samples:
            samples[name] = np.where(down, samples[name] * 0, samples[name])
    if "pause_priority" in samples:
        samples["pause_priority"] = np.where(down, np.nan, samples["pause_priority"])


def _count_flaps(samples: Batch, went_down: np.ndarray) -> np.ndarray:
    """From a counter, which also sees flaps shorter than a sample; from the state only where there is none."""
    flaps = samples["link_downs"]
    if "link_transitions" in samples:
        transitions = samples["link_transitions"] + np.fmax(samples.recall(_ODD_TRANSITION), 0)
        samples.latest(_ODD_TRANSITION, transitions % 2)
        flaps = np.fmax(flaps, transitions // 2)
    # The very first reading may have been a stray zero, with nothing before it to show that.
    flaps = np.where(np.isnan(samples.recall(FLAPS_COUNTED_AT)), np.minimum(flaps, 1), flaps)
    counted_at = samples.latest(FLAPS_COUNTED_AT, np.where(np.isnan(flaps), np.nan, samples.time))
    has_counter = samples.time - counted_at <= 3 * samples.interval
    return np.where(has_counter, flaps, went_down)
