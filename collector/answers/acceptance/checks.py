"""The tests that each port is put to. A breach fails its cable, and a doubt keeps it from passing."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.evidence import Evidence
from collector.answers.acceptance.wording import exact_duration
from collector.answers.inventory import Inventory
from collector.engine.fabric.cabling import NONE
from collector.engine.limits import LOWEST_SUSPECT_BER, link_limits
from collector.engine.ports import fec
from collector.model.arrays import Bools, Floats, Ints
from collector.model.wording import plural

SIGNALS_READ = (
    *("admin_up", "oper_up", "was_up", "saturated", "pre_fec_ber", "error_rate"),
    *("speed_gbps", "lanes", "infiniband", "fec", "medium", "link_retry"),
)
_CLEAN = "Inspect and clean the connectors at both ends, and reseat. If it fails again, replace the modules or cable."
_RESEAT = "Reseat the cable at both ends, and check the latches. If it drops again, replace the modules or cable."


class Objection(NamedTuple):
    ports: Bools
    text: str  # a format, with {device}, {port} and {figure}
    figure: Callable[[int], str] = lambda _: ""
    action: str | None = None


class Checks:
    """`signals` are each port's latest, and `far` is its far end, or itself where that is not known.

    `bad_ber` is the `ber` setting of `bad_link`, by port.
    """

    def __init__(
        self, criteria: Criteria, evidence: Evidence, signals: dict[str, Floats], far: Ints, bad_ber: Floats
    ) -> None:
        self._criteria, self._evidence, self._signals, self._far = criteria, evidence, signals, far
        speed = signals["speed_gbps"]
        code = np.where(np.isnan(signals["fec"]), fec.implied_code(speed, signals["lanes"]), signals["fec"])
        link = {name: signals[name] for name in ("lanes", "medium", "link_retry", "infiniband")}
        limits = link_limits(code, speed, **link)
        # A port that is down gives some idle speed and no FEC, which say nothing of the link that it had.
        self._bad_ber = np.where(signals["oper_up"] == 0, bad_ber, limits.bad_ber(bad_ber))
        self._most_raw = self._limit(criteria.max_ber, limits.bad_ber(bad_ber))
        self._most_effective = self._limit(criteria.max_effective_ber, limits.effective.bad)
        self._counted_s = np.minimum(evidence["up_s"], evidence["errors_watched_s"])
        bits = speed * 1e9 * np.maximum(self._counted_s, 1)
        self._symbol_ber = np.where(evidence["errors"] > 0, evidence["errors"] / bits, 0)
        # What FEC cannot mend on a link that does not retry costs frames, so those errors tell its effective BER.
        effective = evidence["worst_effective_ber"]
        self._effective = np.where(np.isnan(effective) & ~limits.retries, self._symbol_ber, effective)

    def ber_limits(self, rows: Ints) -> tuple[list[float], list[float]]:
        """Those that these ports are held to, before FEC and after it."""
        raw, effective = (np.unique(limits[rows]) for limits in (self._most_raw, self._most_effective))
        return raw[~np.isnan(raw)].tolist(), effective[~np.isnan(effective)].tolist()

    def breaches(self) -> Iterator[Objection]:
        criteria, flaps, errors = self._criteria, self._evidence["flap"], self._evidence["errors"]
        if criteria.max_flaps is not None:
            yield Objection(
                flaps > criteria.max_flaps,
                "{port} went down {figure}.",
                lambda row: f"{plural(round(flaps[row]), 'time')}; the limit is {criteria.max_flaps}",
                _RESEAT,
            )
        if criteria.max_symbol_ber is not None:
            # Over the least time at least: one early error does not show that a run will end over the limit.
            share_of_run = np.minimum(np.maximum(self._counted_s, 1) / max(criteria.min_watched_s or 0, 1), 1)
            yield Objection(
                self._symbol_ber * share_of_run > criteria.max_symbol_ber,
                "{port} had errors that cost frames: {figure}.",
                lambda row: f"{errors[row]:,.0f}, a BER of {_over(self._symbol_ber[row], criteria.max_symbol_ber)}",
                _CLEAN,
            )
        raw, effective = self._evidence["worst_ber"], self._evidence["worst_effective_ber"]
        yield Objection(
            raw > self._most_raw,
            "{port} reached a BER before FEC of {figure}.",
            lambda row: _over(raw[row], self._most_raw[row]),
            _CLEAN,
        )
        yield Objection(
            (self._effective > self._most_effective) & (~np.isnan(effective) | (self._counted_s >= self._least_s())),
            "{port} reached a BER after FEC of {figure}.",
            lambda row: _over(self._effective[row], self._most_effective[row]),
            _CLEAN,
        )

    def doubts_of_now(self, inventory: Inventory) -> Iterator[Objection]:
        """For a period that runs to the present."""
        signals, reporting = self._signals, inventory.reporting[inventory.owner]
        errors, ber = signals["error_rate"], signals["pre_fec_ber"]
        yield Objection(reporting & (signals["admin_up"] == 0), "{port} is shut.")
        yield Objection(~reporting, "{device} does not report.")
        yield Objection(inventory.position == NONE, "{device} does not report this port.")
        yield Objection(signals["oper_up"] == 0, "{port} is down.")
        yield self._stuck_counters()
        yield Objection(np.isnan(ber) & np.isnan(errors), "{port} has no error or FEC counters.")
        yield Objection(errors > 0, "{port} had errors in its last sample, though it has no alert of its own.")
        yield Objection(ber >= self._bad_ber, "{port} has a high BER, though it has no alert of its own.")

    def doubts_of_the_past(self, stuck_later: Bools) -> Iterator[Objection]:
        stuck = self._stuck_counters()
        yield stuck._replace(ports=stuck.ports & ~stuck_later)
        yield Objection(
            self._evidence["worst_ber"] >= self._bad_ber, "{port} had a high BER, though no alert of its own."
        )

    def doubts_of_the_period(self) -> Iterator[Objection]:
        criteria, evidence, least_s = self._criteria, self._evidence, self._least_s()

        def short(name: str, text: str) -> Objection:
            seconds = evidence[name]
            return Objection(
                (seconds < least_s) | (seconds <= 0),
                text,
                lambda row: f"{exact_duration(seconds[row])} of the {exact_duration(least_s[row])} that it needs",
            )

        yield Objection(evidence["damaged"] > 0, "The history of {port} is damaged for some of that time.")
        yield short("watched_s", "{port} was watched for {figure}.")
        yield short("up_s", "{port} was up for {figure}.")
        yield short("errors_watched_s", "{port} had error or FEC counters for {figure}.")
        if criteria.is_plain:
            return
        yield Objection(self._far == np.arange(len(self._far)), "The far end of {port} is not known.")
        if criteria.max_flaps is not None:
            blind = evidence.stateless & evidence.stateless[self._far]
            yield Objection(blind, "Neither {port} nor its far end reports its link state, so a drop could go unseen.")
        if least_load := criteria.min_load:
            load = np.fmax(evidence["mean_load"], evidence["mean_load"][self._far])
            yield Objection(np.isnan(load), "{port} reports no traffic counters, so its load is not known.")
            yield Objection(
                load < least_load,
                "{port} had a mean load of {figure}.",
                lambda row: f"{np.floor(load[row] * 1000) / 10:g}%, under the {100 * least_load:g}% that it needs",
            )
        raw = evidence["worst_ber"]
        if criteria.preset or criteria.max_ber is not None:
            yield Objection(np.isnan(raw), "{port} reports no BER before FEC.")
        if criteria.preset or criteria.max_effective_ber is not None:
            yield Objection(np.isnan(self._effective), "{port} reports no BER after FEC.")
        no_speed = np.isnan(self._signals["speed_gbps"])
        if criteria.preset or criteria.max_symbol_ber is not None:
            in_question = (raw >= LOWEST_SUSPECT_BER) | (self._effective > 0) if criteria.preset else False
            yield Objection(
                no_speed & (in_question | (evidence["errors"] > 0)),
                "{port} had errors, and reports no speed to judge them by.",
            )

    def _stuck_counters(self) -> Objection:
        """They stay so until they are cleared, and may have been for long."""
        return Objection(self._signals["saturated"] > 0, "A counter of {port} is stuck at its top.")

    def _least_s(self) -> Floats:
        half = (self._evidence.until - self._evidence.since) / 2
        return half if self._criteria.min_watched_s is None else np.full(len(half), self._criteria.min_watched_s)

    def _limit(self, given: float | None, by_link: Floats) -> Floats:
        speed = self._signals["speed_gbps"]
        if given is not None:
            return np.full(len(speed), given)
        return np.where(np.isnan(speed) | (self._criteria.preset is None), np.nan, by_link)


def _over(ber: float, limit: float | None) -> str:
    return f"{ber:.2g}; the limit is {limit:.3g}"
