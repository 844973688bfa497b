"""What a cable must show in order to be accepted."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from collector.answers.acceptance.wording import exact_duration
from collector.answers.periods import period
from collector.parsing.times import parse_duration

Preset = Literal["nvidia"]
_USUAL_PERIOD_S = 7200


@dataclass(frozen=True, slots=True)
class Criteria:
    """None is "not asked". With a preset, a raw or effective BER that is None is the limit for that kind of link."""

    preset: Preset | None = None
    min_watched_s: float | None = None
    min_load: float | None = None
    max_ber: float | None = None
    max_effective_ber: float | None = None
    max_symbol_ber: float | None = None
    max_flaps: int | None = None

    @classmethod
    def of(cls, preset: Preset | None, min_watched: str | None, **given: Any) -> "Criteria":
        """What is given overrides the preset."""
        given["min_watched_s"] = None if min_watched is None else parse_duration(min_watched)
        stated = {name: value for name, value in given.items() if value is not None}
        return replace(_PRESETS[preset] if preset else cls(), **stated)

    def period(self, since: str | None, until: str | None, now: float) -> tuple[float, float]:
        return period(since, until, now, max(_USUAL_PERIOD_S, 1.2 * (self.min_watched_s or 0)))

    @property
    def is_plain(self) -> bool:
        return self == Criteria()

    @property
    def title(self) -> str:
        if not self.preset:
            return "The standing checks only" if self.is_plain else "Criteria set for this run"
        changed = "" if self == _PRESETS[self.preset] else ", with changes"
        return f"Based on NVIDIA's bring-up figures{changed}"

    def in_words(self, raw_limits: list[float], effective_limits: list[float]) -> list[str]:
        """The limits are those that the links at hand were held to."""
        watched = "half of the period" if self.min_watched_s is None else exact_duration(self.min_watched_s)
        words = [
            "No link alert, miswiring or hot module.",
            f"Up, and watched through error or FEC counters, for at least {watched}.",
        ]
        if not self.is_plain:
            words.append("Both ends known and watched.")
        if self.min_load:
            words.append(f"A mean load of at least {100 * self.min_load:g}%.")
        for stage, limit, by_link in (
            ("before", self.max_ber, raw_limits),
            ("after", self.max_effective_ber, effective_limits),
        ):
            if limit is not None:
                words.append(f"A BER {stage} FEC of at most {limit:g}.")
            elif self.preset:
                figures = f": {' or '.join(f'{each:.3g}' for each in by_link)}" if by_link else ""
                words.append(f"A BER {stage} FEC within the limit for its speed, FEC code and medium{figures}.")
        if self.max_symbol_ber is not None:
            words.append(f"Errors that cost frames: at most {self.max_symbol_ber:g} of the bits carried.")
        if self.max_flaps is not None:
            words.append(f"Link drops: at most {self.max_flaps}." if self.max_flaps else "No link drop.")
        return words


_PRESETS = {
    # NVIDIA's InfiniBand bring-up procedure wants 125 minutes of uptime, and its NDR link validation allows that time
    # a symbol BER of 1e-15 and no link drop. It asks for traffic and gives no figure, so the load is our own.
    "nvidia": Criteria("nvidia", min_watched_s=125 * 60, min_load=0.1, max_symbol_ber=1e-15, max_flaps=0),
}
