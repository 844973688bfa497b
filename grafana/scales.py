"""Units, thresholds and the words for coded values."""

from dataclasses import dataclass, field

from grafana_foundation_sdk.builders.dashboard import ThresholdsConfig
from grafana_foundation_sdk.models.dashboard import (
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMapping,
    ValueMappingResult,
)


@dataclass(frozen=True)
class Scale:
    unit: str
    steps: tuple[tuple[float, str], ...] = ()
    base: str = "green"
    decimals: int | None = None
    logarithmic: bool = False
    words: dict[int, tuple[str, str]] = field(default_factory=dict)  # by value, its text and colour

    def thresholds(self) -> ThresholdsConfig:
        steps = [Threshold(None, self.base if self.steps else "text"), *(Threshold(*step) for step in self.steps)]
        return ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)

    def mappings(self) -> list[ValueMapping]:
        results = {str(value): ValueMappingResult(*word) for value, word in self.words.items()}
        return [ValueMap(results)] if results else []


NUMBER = Scale("short")
CRITICAL_COUNT = Scale("short", ((1, "red"),), decimals=0)
WARNING_COUNT = Scale("short", ((1, "orange"),), decimals=0)
AT_LEAST_ONE = Scale("short", ((1, "green"),), base="red", decimals=0)
# The default threshold of bad_link, and the limit of RS(544,514).
BER = Scale("sci", ((3e-5, "orange"), (2.4e-4, "red")), decimals=1, logarithmic=True)
TINY_RATIO = Scale("sci", decimals=1, logarithmic=True)
RATIO = Scale("percentunit", decimals=1)
PAUSE = Scale("percentunit", ((0.05, "orange"), (0.9, "red")), decimals=1)
LOAD = Scale("percentunit", ((0.85, "orange"),), decimals=1)
TEMPERATURE = Scale("celsius", ((70, "red"),), decimals=1)
POWER = Scale("dBm", decimals=1)
LATENCY = Scale("s", ((1, "orange"), (5, "red")))
PER_SECOND = Scale("cps")
BYTES = Scale("bytes")
BIT_RATE = Scale("bps")
AGE = Scale("dateTimeFromNow")
HEALTH = Scale(
    "none", words={-1: ("unknown", "gray"), 0: ("healthy", "green"), 1: ("warning", "orange"), 2: ("critical", "red")}
)
UP = Scale("none", words={0: ("down", "red"), 1: ("up", "green")})
WORKING = Scale("none", words={0: ("degraded", "red"), 1: ("working", "green")})
