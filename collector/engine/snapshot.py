"""What one or two saved readings prove. They become one sample of the port stage, in which nothing has to last."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from collector.engine.analysis.fault import Grade, Proof
from collector.engine.detectors.base import Detector
from collector.engine.ports import fec
from collector.engine.ports.baselines import learn_baselines
from collector.engine.ports.batch import Batch, Streak
from collector.engine.ports.counters import Rises
from collector.engine.ports.counts import first_known
from collector.engine.ports.error_ratios import settle_error_ratios
from collector.engine.ports.layout import Layout
from collector.engine.ports.margin import judge_margin
from collector.engine.ports.signals import RiseReader, hold_states, read_levels
from collector.engine.ports.state import DOMAIN, ROLE, PortState, StreakColumns
from collector.engine.tuning import DOMAIN_CODES, ROLE_CODES
from collector.model.arrays import Bools, Floats
from collector.model.catalogue import CATALOGUE, Fec, is_counter
from collector.model.samples import MAX_INTERVAL_S, Column, Declaration
from collector.model.updates import Finding

# Over such a time, counts keep their ratios to each other, and no rate is high enough to prove anything.
_AGES_S = 2.0**70
_CORRECTIONS = ("fec_corrected_bits", "fec_corrected_symbols", "fec_corrected_codewords", "fec_bin_1")
Prover = Callable[[Batch], Iterable[Proof]]  # such as a detector's `prove`


class SavedPort(Protocol):
    values: dict[str, float]  # of its last reading, by catalogue name
    rises: dict[str, int]  # of the counters that were read twice
    seconds_between: float | None
    other_code: str  # an FEC code that the catalogue lacks


class SavedSample(Batch):
    """`counts` are what each port counted in its `seconds`, which are NaN where that time is not known."""

    is_snapshot = True

    def __init__(
        self, ports: Sequence[SavedPort], codes: Floats, counts: Sequence[Mapping[str, float]], seconds: Floats
    ) -> None:
        state, whole, elapsed = PortState(), slice(None), np.nan_to_num(seconds, nan=MAX_INTERVAL_S)
        super().__init__(state, state.add(len(ports)), elapsed, elapsed, np.maximum(elapsed, MAX_INTERVAL_S))
        # With no earlier average to set it against, an average since the last clear stands for the present.
        layout, levels = _table([port.values for port in ports], lambda name: name != "ber_window_s")
        read_levels(self, whole, layout, levels.view(np.uint64), None)
        self["fec"] = codes
        hold_states(self)
        layout, amounts = _table(counts, is_counter)
        never = np.zeros(amounts.shape, bool)
        reader = RiseReader(
            self, whole, layout, Rises(amounts, np.nan_to_num(seconds, nan=_AGES_S)[:, None], never, never)
        )
        reader.speed = np.where(np.isnan(seconds), np.nan, reader.speed)  # only a time turns it into bits
        reader.read()

    def streak(self, streak: StreakColumns, hit: Bools, miss: Bools) -> Streak:
        return Streak(np.where(hit, np.inf, 0), self.time - _AGES_S, self.time)


def examine(
    ports: Sequence[SavedPort], provers: Sequence[Prover], owners: Sequence[Declaration] = ()
) -> tuple[Batch, list[Proof]]:
    """The ports' signals, and what they prove. Where a code is in doubt, a port must pass with the weaker one too.

    `owners` declare the same ports in the same order, for a config whose overrides select some.
    """
    strongest, weakest = np.array([_possible_codes(port) for port in ports], float).T
    with np.errstate(all="ignore"):
        snapshot, weaker = _take(ports, strongest, owners), _take(ports, weakest, owners)
        proofs, doubts = ([proof for prove in provers for proof in prove(each)] for each in (snapshot, weaker))
    for port in {each.port for each in doubts if each.grade} - {each.port for each in proofs if each.grade}:
        named = f"no limits are known for {code}" if (code := ports[port].other_code) else "no FEC code is named"
        proofs.append(
            Proof(port, Grade.UNKNOWN, f"{named}, and these errors are too many for a code weaker than RS544")
        )
    return snapshot, proofs


def findings_behind(
    proofs: Sequence[Proof],
    ports: Sequence[SavedPort],
    detectors: Iterable[Detector[Any]],
    owners: Sequence[Declaration],
) -> list[Finding]:
    """From these the detectors work out the causes and remedies, as they do in the collector."""
    proven = {(each.kind, each.port) for each in proofs if each.is_fault}
    if not proven:
        return []
    with np.errstate(all="ignore"):
        # A new sample, since a detector that has watched one remembers it.
        snapshot = _take(ports, np.array([_possible_codes(port)[0] for port in ports], float), owners)
        found = [finding for detector in detectors for finding in detector.found_in(snapshot)]
    return [each for each in found if (each.detector, each.port) in proven]


def _take(ports: Sequence[SavedPort], codes: Floats, owners: Sequence[Declaration]) -> SavedSample:
    """Rises show the present. Lifetime totals are one long sample, which gives only an average BER and a tail."""
    seconds, nowhere = np.array([port.seconds_between for port in ports], float), np.zeros(len(ports), bool)
    lifetime = SavedSample(ports, codes, [port.values for port in ports], seconds * np.nan)
    judge_margin(lifetime)
    now = SavedSample(ports, codes, [port.rises for port in ports], seconds)
    settle_error_ratios(now, unsettled=nowhere)
    is_stale = (codes == Fec.NONE) & (lifetime["histogram_s"] > 0)  # from a time when the link had FEC
    now["pre_fec_ber"] = first_known(now["pre_fec_ber"], np.where(is_stale, np.nan, lifetime["counted_ber"]))
    now["predicted_flr"] = now["lasting_flr"] = lifetime["predicted_flr"]
    now["flaps"], now["enabled_for_s"], now["operator_changed"] = now["link_downs"], now.time + _AGES_S, nowhere
    learn_baselines(now)
    if owners:
        now.declarations = owners
        now.remember(ROLE, [ROLE_CODES[each.role] for each in owners for _ in each.ports])
        now.remember(DOMAIN, [DOMAIN_CODES[port.domain] for each in owners for port in each.ports])
    return now


def _table(ports: Sequence[Mapping[str, float]], is_wanted: Callable[[str], bool]) -> tuple[Layout, Floats]:
    given = set[str]().union(*ports)
    names = [name for name in CATALOGUE if name in given and is_wanted(name)]
    return Layout(tuple(map(Column, names))), np.array([list(map(port.get, names)) for port in ports], float)


def _possible_codes(port: SavedPort) -> tuple[float, float]:
    """The strongest and the weakest."""
    values = port.values
    if "fec" in values:
        return values["fec"], values["fec"]
    if port.other_code:
        return Fec.RS544, Fec.NONE
    bins = [(CATALOGUE[name].bins or (0, 0), count) for name, count in values.items()]
    if any(low > 7 and count for (low, _), count in bins):
        return Fec.RS544, Fec.RS544
    if "speed_gbps" in values:
        usual = fec.code_that_corrects if any(map(values.get, _CORRECTIONS)) else fec.implied_code
        code = float(usual(values["speed_gbps"], values.get("lanes", math.nan)))
        may_be_pam4 = values["speed_gbps"] == 100 and "lanes" not in values
        return Fec.RS544 if may_be_pam4 else code, code
    # Switches list sixteen bins for any code, but a tail that stops well before bin 7 was not cut off there.
    has_long_histogram = any(high > 7 for (_, high), _ in bins) and not values.get("fec_bin_7")
    return Fec.RS544, Fec.RS544 if has_long_histogram else Fec.RS528
