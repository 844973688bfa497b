"""What changed between two readings of one port by one tool."""

from collector.model.catalogue import is_counter
from collector.sources.common.readings import PortReading

_LONG_ENOUGH_S = 60.0


def follow(earlier: PortReading, later: PortReading, seconds: float | None) -> None:
    """Bring `earlier` up to date, with the rise of each counter since the first reading of all."""
    before, after = _counters(earlier), _counters(later)
    rises = {name: after[name] - before[name] for name in after if name in before}
    clocks = earlier.values.get("ber_window_s"), later.values.get("ber_window_s")
    if clocks[0] and clocks[1]:
        seconds = clocks[1] - clocks[0]
    if earlier.rises:
        seconds = earlier.seconds_between and seconds and earlier.seconds_between + seconds
    fallen = sorted(name for name, rise in rises.items() if rise < 0)
    if fallen:
        later.unread.append(f"{', '.join(fallen[:4])} fell between two readings: cleared, or of another port")
    if earlier.values.get("oper_up") == 0 and later.values.get("oper_up"):
        later.warnings.append("the link was down in an earlier reading")
    later.rises = {name: earlier.rises.get(name, 0) + rise for name, rise in rises.items() if rise >= 0}
    earlier.absorb(later)
    earlier.seconds_between = seconds if seconds and seconds > 0 and not fallen else None
    # Two pastes may be one reading, or a second apart. Without a time, only traffic shows that they are not.
    has_carried = any(earlier.rises.get(name) for name in ("rx_bytes", "rx_packets"))
    is_telling = seconds >= _LONG_ENOUGH_S if seconds is not None else has_carried
    still = {name for name, rise in earlier.rises.items() if not rise} - earlier.saturated
    earlier.old_totals = still if is_telling and not fallen else set()


def _counters(reading: PortReading) -> dict[str, int]:
    return {name: int(count) for name, count in reading.values.items() if is_counter(name)} | reading.other_errors
